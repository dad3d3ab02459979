//! Registration tokens and the import manifest.

use serde_json::{Value, json};

use crate::mock::json::{Json, to_base64};
use crate::mock::message::Response;
use crate::mock::rancher::Rancher;
use crate::mock::resources::REGISTRATION_TOKENS;
use crate::mock::store::{Key, LOCAL};

const AGENT: &str = "cattle-cluster-agent";
const NAMESPACE: &str = "cattle-system";

pub(super) fn reconcile(rancher: &mut Rancher, key: &Key, token: &Value) {
    let secret = token["status"]["token"].as_str().map_or_else(|| rancher.generate_random_string(54), str::to_owned);
    let path = format!("/v3/import/{secret}_{}.yaml", key.namespace);
    rancher.edit(key, |token| token.merge(&json!({"status": {"token": secret, "manifestUrl": path}})));
}

/// Serves the manifest `<token>_<cluster>.yaml`. The manifest is valid, but its agent image does not exist.
pub(in crate::mock) fn serve_import_manifest(rancher: &Rancher, file: &str) -> Response {
    let (secret, cluster) = file.trim_end_matches(".yaml").split_once('_').unwrap_or_default();
    let mut tokens = rancher.store.list(LOCAL, REGISTRATION_TOKENS);
    if !tokens.any(|(key, token)| key.namespace == cluster && token["status"]["token"] == secret) {
        return Response::route_not_found();
    }
    let documents = build_agent_objects(rancher.get_setting("server-url"), secret, cluster);
    let documents =
        documents.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap_or_default()));
    Response::new(200, "text/plain", documents.collect::<String>())
}

fn build_agent_objects(server: &str, secret: &str, cluster: &str) -> [Value; 4] {
    let credentials = format!("cattle-credentials-{cluster}");
    let build_metadata = |name: &str| json!({"name": name, "namespace": NAMESPACE});
    let pod = json!({
        "serviceAccountName": "cattle",
        "containers": [{
            "name": "cluster-register", "image": "mock.invalid/rancher-agent:none",
            "env": [{"name": "CATTLE_SERVER", "value": server}, {"name": "CATTLE_CREDENTIAL_NAME", "value": credentials}],
            "volumeMounts": [{"name": "cattle-credentials", "mountPath": "/cattle-credentials", "readOnly": true}],
        }],
        "volumes": [{"name": "cattle-credentials", "secret": {"secretName": credentials}}],
    });
    let labels = json!({"app": AGENT});
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": build_metadata("cattle")}),
        json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": build_metadata(&credentials), "type": "Opaque",
            "data": {"url": to_base64(server), "token": to_base64(secret), "namespace": ""},
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": build_metadata(AGENT),
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }),
    ]
}
