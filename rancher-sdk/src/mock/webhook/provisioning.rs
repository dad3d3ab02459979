//! Admission of `provisioning.cattle.io` clusters.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::create_bad_request_denial;
use crate::mock::error::ApiResult;
use crate::mock::json::{Json, to_base64};
use crate::mock::rancher::{Rancher, is_being_deleted};
use crate::mock::resources::ADMISSION_TEMPLATES;
use crate::mock::store::Key;

const API_SERVER_ARGUMENTS: [&str; 4] = ["spec", "rkeConfig", "machineGlobalConfig", "kube-apiserver-arg"];
const SELECTOR_FILES: [&str; 3] = ["spec", "rkeConfig", "machineSelectorFiles"];

/// Adds the API server argument and the file that the cluster's pod security template needs, or removes them if it has
/// no template.
pub(super) fn mutate_cluster(rancher: &Rancher, key: &Key, cluster: &mut Value) -> ApiResult<()> {
    if !cluster["spec"]["rkeConfig"].is_object() || is_being_deleted(cluster) {
        return Ok(());
    }
    let runtime = if cluster["spec"]["kubernetesVersion"].get_string().contains("k3s") { "k3s" } else { "rke2" };
    let path = format!("/etc/rancher/{runtime}/config/rancher-psact.yaml");
    let argument = json!(format!("admission-control-config-file={path}"));
    let secret_name = format!("{}-admission-configuration-psact", key.name);

    let mut arguments = cluster.get_path(&API_SERVER_ARGUMENTS).as_slice().to_vec();
    let mut files = cluster.get_path(&SELECTOR_FILES).as_slice().to_vec();
    files.retain(|file| file["fileSources"][0]["secret"]["name"] != secret_name);
    match cluster["spec"]["defaultPodSecurityAdmissionConfigurationTemplateName"].get_string() {
        "" => arguments.retain(|other| *other != argument),
        name => {
            let template = rancher.get_cached(&Key::new_local(ADMISSION_TEMPLATES, name)).ok_or_else(|| {
                let resource = ADMISSION_TEMPLATES.append_group(ADMISSION_TEMPLATES.plural);
                create_bad_request_denial(key, &format!("{resource} {name:?} not found"))
            })?;
            if !arguments.contains(&argument) {
                arguments.insert(0, argument);
            }
            let item = json!({"key": "admission-config-psact", "path": path, "hash": hash_template(template)});
            files.push(json!({
                "machineLabelSelector": {"matchLabels": {"rke.cattle.io/control-plane-role": "true"}},
                "fileSources": [{"configMap": {"name": ""}, "secret": {"name": secret_name, "items": [item]}}],
            }));
        }
    }
    put_list(cluster, &API_SERVER_ARGUMENTS, arguments);
    put_list(cluster, &SELECTOR_FILES, files);
    Ok(())
}

/// Stores `items` at `path`. An empty list removes the key.
fn put_list(cluster: &mut Value, path: &[&str], items: Vec<Value>) {
    if !items.is_empty() {
        cluster.put(path, items);
    } else if cluster.get_path(path).is_array() {
        cluster.delete(path);
    }
}

/// Returns a hash of the template's configuration, which simulates the SHA-256 of the real admission file.
fn hash_template(template: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    template["configuration"].hash(&mut hasher);
    to_base64(&hasher.finish().to_string())
}
