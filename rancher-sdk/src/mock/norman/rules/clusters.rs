//! Clusters, their registration tokens and their projects.

use serde_json::{Value, json};

use super::{Rules, Write};
use crate::mock::authentication::{TokenKind, issue_token};
use crate::mock::conditions::{self, TRUE, UNKNOWN};
use crate::mock::controllers::connect_agent;
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::message::Response;
use crate::mock::norman::{RequestContext, View, check_name};
use crate::mock::rancher::Rancher;
use crate::mock::resources::CLUSTERS;
use crate::mock::store::{Key, LOCAL};

pub(in crate::mock::norman) struct Clusters;

impl Rules for Clusters {
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        write.require_field("name", "Cluster name")?;
        let name = write.submitted["name"].get_string();
        check_name(name, false)?;
        let mut others = rancher.store.list(LOCAL, CLUSTERS).filter(|(key, _)| key != write.key);
        if others.any(|(_, other)| other["spec"]["displayName"].get_string().eq_ignore_ascii_case(name)) {
            return Err(ApiError::from_field("NotUnique", "Cluster name", ""));
        }
        let has_distribution = ["k3sConfig", "rke2Config"].iter().any(|key| write.submitted[key].is_object());
        let has_reported = rancher.store.get(write.key).is_some_and(|stored| stored["status"]["version"].is_object());
        if has_distribution && !write.is_create && !has_reported {
            return Err(ApiError::new(409, "Conflict", "the cluster has not reported its Kubernetes version yet"));
        }
        if write.is_create && !rancher.is_2_11() && write.submitted["localClusterAuthEndpoint"]["enabled"] == true {
            let message = "the authorized cluster endpoint cannot be enabled on creation";
            return Err(ApiError::from_field("InvalidState", "LocalClusterAuthEndpoint.Enabled", message));
        }
        Ok(())
    }

    /// 2.15 sets no condition on create, so the state of a new cluster is `active` at first.
    fn after_create(&self, rancher: &mut Rancher, key: &Key) {
        if rancher.is_2_11() {
            rancher.edit(key, |cluster| {
                conditions::set_all(cluster, &["Pending"], TRUE);
                conditions::set_all(cluster, &["Provisioned", "Waiting"], UNKNOWN);
            });
        }
    }

    fn list_actions(&self, _: &Value) -> &'static [&'static str] {
        &["generateKubeconfig"]
    }

    fn run_action(&self, rancher: &mut Rancher, call: &RequestContext, key: &Key, action: &str) -> ApiResult {
        if action != "generateKubeconfig" {
            return Err(ApiError::invalid_action(action));
        }
        let spec = &rancher.get(key)?["spec"];
        let name = spec["displayName"].clone();
        let scope = (spec["localClusterAuthEndpoint"]["enabled"] == true).then_some(&key.name);
        let token_spec = json!({"description": "Kubeconfig token", "clusterId": scope});
        let token = json!(issue_token(rancher, &call.caller.user, TokenKind::Kubeconfig, &token_spec).1);
        let server = json!(format!("{}/k8s/clusters/{}", rancher.get_setting("server-url"), key.name));
        // JSON strings are YAML scalars too.
        let config = format!(
            "apiVersion: v1\nkind: Config\n\
             clusters:\n- name: {name}\n  cluster:\n    server: {server}\n\
             users:\n- name: {name}\n  user:\n    token: {token}\n\
             contexts:\n- name: {name}\n  context:\n    user: {name}\n    cluster: {name}\n\
             current-context: {name}\n"
        );
        let kind = "generateKubeConfigOutput";
        Ok(Response::from_json(200, json!({"type": kind, "baseType": kind, "config": config})))
    }
}

pub(in crate::mock::norman) struct RegistrationTokens;

impl Rules for RegistrationTokens {
    fn after_create(&self, rancher: &mut Rancher, key: &Key) {
        if rancher.is_2_11() {
            let secret = rancher.generate_random_string(54);
            rancher.edit(key, |token| token.put(&["status", "token"], secret));
        }
    }

    fn after_read(&self, rancher: &mut Rancher, key: &Key) {
        let is_filled = rancher.store.get(key).is_some_and(|token| token["status"]["manifestUrl"].is_string());
        if is_filled && rancher.options.auto_connect {
            connect_agent(rancher, &key.namespace);
        }
    }

    /// The commands contain the setting `server-url`, and are empty if it is not set.
    fn adjust_response(&self, view: &View, stored: &Value, object: &mut Value) {
        let (server, secret) = (view.rancher.get_setting("server-url"), stored["status"]["token"].get_string());
        let path = stored["status"]["manifestUrl"].get_string();
        let url = format!("{server}{path}");
        let format_join_command =
            |shell| format!("{shell} {server}/system-agent-install.sh | sh -s - --server {server} --token {secret}");
        let commands = [
            ("command", format!("kubectl apply -f {url}")),
            ("insecureCommand", format!("curl --insecure -sfL {url} | kubectl apply -f -")),
            ("nodeCommand", format_join_command("curl -fL")),
            ("insecureNodeCommand", format_join_command("curl --insecure -fL")),
            ("windowsNodeCommand", format_join_command("curl.exe -fL")),
            ("insecureWindowsNodeCommand", format_join_command("curl.exe --insecure -fL")),
            ("manifestUrl", url),
        ];
        for (key, command) in commands {
            object.put(&[key], if server.is_empty() || path.is_empty() { "" } else { &command });
        }
        object.put(&["token"], secret);
    }
}

pub(in crate::mock::norman) struct Projects;

impl Rules for Projects {
    fn admit_write(&self, _: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        let quotas = ["resourceQuota", "namespaceDefaultResourceQuota"];
        match quotas.map(|key| write.submitted[key].is_object()) {
            [true, false] => Err(ApiError::from_field("MissingRequired", quotas[1], "")),
            [false, true] => Err(ApiError::from_field("MissingRequired", quotas[0], "")),
            _ => Ok(()),
        }
    }

    fn check_delete(&self, rancher: &Rancher, _: &RequestContext, key: &Key) -> ApiResult<()> {
        if rancher.get(key)?["metadata"]["labels"]["authz.management.cattle.io/system-project"] == "true" {
            return Err(ApiError::new(405, "MethodNotAllow", "System Project cannot be deleted"));
        }
        Ok(())
    }
}
