//! Chart repositories, and the Helm operations that install from them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::PROJECT_ID;
use crate::mock::conditions::{self, FALSE, TRUE};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::helm::Job;
use crate::mock::json::{Json, to_base64};
use crate::mock::message::{Request, Response};
use crate::mock::rancher::{Rancher, format_current_time};
use crate::mock::resources::{APPS, NAMESPACES, OPERATIONS, PODS, REPOSITORIES, SECRETS};
use crate::mock::store::Key;

/// The values, if a chart declares them, into which Rancher injects the default pull secrets of `rancher-charts`.
const PULL_SECRET_PATHS: [&[&str]; 3] =
    [&["global", "cattle", "imagePullSecrets"], &["global", "imagePullSecrets"], &["imagePullSecrets"]];

fn build_pod_key(operation: &Key) -> Key {
    Key::new(&operation.cluster, PODS, "cattle-system", &operation.name)
}

fn get_source_url(repository: &Value) -> &str {
    repository["spec"]["gitRepo"]
        .as_str()
        .filter(|url| !url.is_empty())
        .unwrap_or(repository["spec"]["url"].get_string())
}

pub(super) fn reconcile_repository(rancher: &mut Rancher, key: &Key, repository: &Value) {
    let url = get_source_url(repository);
    let condition = if url.starts_with("oci://") { "OCIDownloaded" } else { "Downloaded" };
    if rancher.is_2_11() && repository["status"].is_null() {
        return rancher.edit(key, |repository| repository.put(&["status", "observedGeneration"], 0));
    }
    let is_published = rancher.helm.charts.contains_key(url);
    rancher.edit(key, |repository| {
        repository.merge(&json!({"status": {"url": url, "observedGeneration": repository["metadata"]["generation"]}}));
        if !is_published {
            return conditions::set(repository, condition, FALSE, &format!("the mock has no repository at {url}"));
        }
        conditions::set_all(repository, &[condition], TRUE);
        if repository["status"]["downloadTime"].is_null() {
            repository.put(&["status", "downloadTime"], format_current_time());
        }
    });
}

fn list_charts<'a>(rancher: &'a Rancher, repository: &Key) -> ApiResult<&'a [Value]> {
    let repository = rancher.get(repository)?;
    let charts = rancher
        .helm
        .charts
        .get(get_source_url(repository))
        .filter(|_| repository["status"]["downloadTime"].is_string());
    charts.map(Vec::as_slice).ok_or_else(|| ApiError::new(500, "ServerError", "the repository is not downloaded"))
}

/// Returns the chart with `name` and `version`. An empty `version` selects the most recently published one.
fn find_chart<'a>(rancher: &'a Rancher, repository: &Key, name: &str, version: &str) -> ApiResult<&'a Value> {
    let is_match = |chart: &Value| chart["name"] == name && (version.is_empty() || chart["version"] == version);
    let chart = list_charts(rancher, repository)?.iter().rfind(|published| is_match(&published["chart"]));
    chart.ok_or_else(|| ApiError::new(404, "NotFound", format!("no chart {name} {version} found")))
}

pub(in crate::mock) fn handle_chart_link(rancher: &Rancher, request: &Request, key: &Key, link: &str) -> ApiResult {
    let parameter = |name| request.get_parameter(name).unwrap_or_default();
    match (link, rancher.helm.logs.get(&key.name)) {
        ("logs", Some(log)) if key.resource == OPERATIONS => {
            rancher.get(&build_pod_key(key)).map(|_| Response::from_text(200, log))
        }
        ("info", _) if key.resource == REPOSITORIES => {
            Ok(Response::from_json(200, find_chart(rancher, key, &parameter("chartName"), &parameter("version"))?))
        }
        ("index", _) if key.resource == REPOSITORIES => {
            let mut entries = BTreeMap::<&str, Vec<&Value>>::new();
            for published in list_charts(rancher, key)?.iter().rev() {
                entries.entry(published["chart"]["name"].get_string()).or_default().push(&published["chart"]);
            }
            Ok(Response::from_json(
                200,
                json!({"apiVersion": "v1", "generated": format_current_time(), "entries": entries}),
            ))
        }
        _ => Err(ApiError::new(404, "NotFound", format!("no link {link}"))),
    }
}

pub(in crate::mock) fn handle_chart_action(
    rancher: &mut Rancher,
    request: &Request,
    key: &Key,
    action: &str,
) -> ApiResult {
    let body = request.parse_json_object()?;
    let (namespace, releases) = match action {
        "install" | "upgrade" if key.resource == REPOSITORIES => {
            let namespace = body["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or("default");
            let releases = body["charts"].as_slice().iter().map(|chart| build_release(rancher, key, namespace, chart));
            (namespace, releases.collect::<ApiResult<Vec<_>>>()?)
        }
        "uninstall" if key.resource == APPS => {
            (key.namespace.as_str(), vec![(key.name.clone(), rancher.get(key)?["spec"].clone())])
        }
        _ => return Err(ApiError::invalid_action(action)),
    };
    let mut namespace_object = json!({});
    if let Some(project) = body["projectId"].as_str() {
        namespace_object.put(&["metadata", "annotations", PROJECT_ID], project.replace('/', ":"));
    }
    rancher.create_if_absent(&Key::new(&key.cluster, NAMESPACES, "", namespace), namespace_object);
    let operation = rancher.generate_name(Key::new(&key.cluster, OPERATIONS, namespace, ""), "helm-operation-");
    let status = json!({
        "action": action, "namespace": namespace, "releaseName": releases.last().map(|(name, _)| name),
        "podName": operation.name, "podNamespace": "cattle-system", "observedGeneration": 0,
    });
    rancher.create_if_absent(&operation, json!({"status": status}));
    rancher.create_if_absent(&build_pod_key(&operation), json!({}));
    let job = Job { action: action.to_owned(), releases };
    rancher.helm.jobs.insert(operation.name.clone(), job);
    let output = json!({"type": "chartActionOutput", "links": {}, "operationName": operation.name, "operationNamespace": namespace});
    Ok(Response::from_json(201, output))
}

fn build_release(
    rancher: &Rancher,
    repository: &Key,
    namespace: &str,
    requested: &Value,
) -> ApiResult<(String, Value)> {
    let published =
        find_chart(rancher, repository, requested["chartName"].get_string(), requested["version"].get_string())?;
    let name = requested["releaseName"].get_string();
    let mut spec = json!({"name": name, "namespace": namespace, "helmVersion": 3});
    spec.merge(&json!({"chart": {"metadata": published["chart"]}, "values": requested["values"]}));
    let pull_secrets = rancher.get(repository)?["spec"]["defaultImagePullSecrets"].as_slice();
    for path in
        PULL_SECRET_PATHS.into_iter().filter(|_| repository.name == "rancher-charts" && !pull_secrets.is_empty())
    {
        if published["values"].get_path(path).is_array() && spec["values"].get_path(path).as_slice().is_empty() {
            let copies =
                pull_secrets.iter().map(|source| json!({"name": format!("{name}-{}", source["name"].get_string())}));
            spec["values"].put(path, copies.collect::<Value>());
        }
    }
    if requested["annotations"].is_object() {
        spec.merge(&json!({"chart": {"metadata": {"annotations": requested["annotations"]}}}));
    }
    Ok((name.to_owned(), spec))
}

pub(super) fn reconcile_operation(rancher: &mut Rancher, key: &Key, _: &Value) {
    let Some(job) = rancher.helm.jobs.remove(&key.name) else { return };
    // An operation whose pod was deleted has no effect, and gets the state of a successful one.
    let has_pod = rancher.store.get(&build_pod_key(key)).is_some();
    let result = job.releases.iter().filter(|_| has_pod).try_for_each(|(name, spec)| {
        run_helm(rancher, &job, &Key::new(&key.cluster, APPS, &key.namespace, name), spec)
    });
    rancher.helm.logs.insert(
        key.name.clone(),
        format!("helm {}\n{}\n", job.action, result.as_ref().err().map_or("SUCCESS", String::as_str)),
    );
    rancher.edit(key, |operation| {
        operation.merge(&json!({"status": {"podCreated": true, "observedGeneration": 1}}));
        conditions::set_all(operation, &["Reconciling", "Stalled"], FALSE);
        if result.is_err() {
            conditions::set(operation, "Stalled", TRUE, "exit code: 1");
        }
    });
}

/// Simulates a Helm command. An upgrade, or an install of several charts, accepts both new and existing releases.
fn run_helm(rancher: &mut Rancher, job: &Job, app: &Key, spec: &Value) -> Result<(), String> {
    let revision = rancher.store.get(app).and_then(|app| app["spec"]["version"].as_i64()).unwrap_or(0);
    let build_record_key = |revision| Key {
        resource: SECRETS,
        name: format!("sh.helm.release.v1.{}.v{revision}", app.name),
        ..app.clone()
    };
    if job.action == "uninstall" {
        (1..=revision).for_each(|revision| rancher.delete(&build_record_key(revision)));
        rancher.delete(app);
        return Ok(());
    }
    if job.action == "install" && job.releases.len() == 1 && revision > 0 {
        return Err("Error: the release name is in use".to_owned());
    }
    let mut spec = spec.clone();
    // The values are stored only in Helm's release Secret.
    let values = spec.delete(&["values"]).unwrap_or_default();
    // Helm also records a revision that fails.
    let failure = values["mockFailure"].as_str();
    let status = if failure.is_some() { "failed" } else { "deployed" };
    spec.put(&["info", "status"], status);
    spec.put(&["version"], revision + 1);
    spec.put(&["info", "lastDeployed"], format_current_time());
    let data = json!({"release": to_base64(&to_base64(&json!({"config": values}).to_string()))});
    let secret = json!({"metadata": {"labels": {"owner": "helm", "name": app.name}}, "type": "helm.sh/release.v1", "data": data});
    rancher.create_if_absent(&build_record_key(revision + 1), secret);
    rancher.create_if_absent(app, json!({}));
    rancher.edit(app, |app| {
        app.put(&["spec"], spec);
        app.put(&["status", "summary", "state"], status);
    });
    failure.map_or(Ok(()), |message| Err(format!("Error: {message}")))
}
