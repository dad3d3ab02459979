//! Sets every secret field to a marker, which must not appear in any error, diff, report, `Debug` output or log.

use std::fmt::Write as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rancher_sdk::mock::wiremock::{Mock, Request, ResponseTemplate};
use rancher_sdk::models::*;
use rancher_sdk::{ApplyOptions, Login, ObjectSet, Resource};
use rancher_sdk_core::model::{Flags, Kind};

use crate::*;

const MARKER: &str = "secret-marker";
/// The marker in base64, as in a Secret's `data`, without the last characters, which depend on the following bytes.
const ENCODED_MARKER: &str = "c2VjcmV0LW1hcmtl";

static SHOULD_ECHO_BODY: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Default)]
struct LogBuffer(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for LogBuffer {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Builds a value with the marker in each secret field of `kind`. Returns `None` if it has no secret field.
fn build_marked_value(kind: Kind, is_secret: bool, depth: usize) -> Option<Value> {
    match kind {
        Kind::String | Kind::Any if is_secret => Some(MARKER.into()),
        Kind::List(item) => Some(json!([build_marked_value(*item, is_secret, depth)?])),
        Kind::Map(item) => Some(json!({"key": build_marked_value(*item, is_secret, depth)?})),
        Kind::Struct(shape) if depth < 8 => {
            let entry = |field: &rancher_sdk_core::model::Field| {
                Some((
                    field.key.to_owned(),
                    build_marked_value(
                        field.kind,
                        is_secret || field.has_flags(Flags::SECRET) || field.has_flags(Flags::FREE_FORM),
                        depth + 1,
                    )?,
                ))
            };
            let entries: serde_json::Map<_, _> = shape.fields.iter().filter_map(entry).collect();
            (!entries.is_empty()).then(|| entries.into())
        }
        _ => None,
    }
}

/// Runs each operation on an object with markers, against a normal server and one that echoes the request body.
async fn run_all_operations<K: Resource>(api: Api<K>, output: &mut String) {
    let mut object = build_marked_value(Kind::Struct(K::shape()), false, 0).unwrap();
    let identity = json!({"name": "example", "username": "example", "metadata": {"name": "example", "namespace": "fleet-default"}});
    for (key, value) in identity.as_object().unwrap().iter().filter(|(key, _)| K::shape().find_field(key).is_some()) {
        object[key] = value.clone();
    }
    let object: K = serde_json::from_value(object).unwrap();
    let options = ApplyOptions::default().send_write_only();
    let mut set = ObjectSet::new(api.client(), "secrets").with_options(options);
    set.add(&api, &object);
    for should_echo in [true, false, true] {
        SHOULD_ECHO_BODY.store(should_echo, Ordering::Relaxed);
        let diff = api.diff_with(&object, options).await;
        let (applied, report) = (api.apply_with(&object, options).await, set.apply().await);
        writeln!(output, "{object:?} {api:?} {set:?} {diff:?} {applied:?} {report} {report:?}").unwrap();
    }
    SHOULD_ECHO_BODY.store(false, Ordering::Relaxed);
}

async fn mount_echo_responder(mock: &MockRancher) {
    let should_echo = |request: &Request| SHOULD_ECHO_BODY.load(Ordering::Relaxed) && request.method != "GET";
    let echo_body = |request: &Request| {
        ResponseTemplate::new(422).set_body_json(json!({"message": String::from_utf8_lossy(&request.body)}))
    };
    Mock::given(should_echo).respond_with(echo_body).mount(mock.server()).await;
}

#[tokio::test]
async fn all_output_redacts_secrets() {
    let log = LogBuffer::default();
    let sink = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(move || sink.clone());
    // Global, because a thread-local subscriber can miss events while other tests run without one.
    tracing::subscriber::set_global_default(subscriber.finish()).unwrap();
    let (mock, client) = start_mock_version(ServerVersion::V2_11).await;
    let project = client.api().create(&build_local_project("shop")).await.unwrap().id.unwrap();
    let mut output = String::new();
    mount_echo_responder(&mock).await;
    run_all_operations(client.api::<Cluster>(), &mut output).await;
    run_all_operations(client.api::<User>(), &mut output).await;
    run_all_operations(client.api::<CloudCredential>(), &mut output).await;
    run_all_operations(client.api::<NodeTemplate>(), &mut output).await;
    run_all_operations(client.api::<Amazonec2MachineConfig>(), &mut output).await;
    run_all_operations(client.api::<AuthConfigGithub>(), &mut output).await;
    run_all_operations(client.api::<AuthConfigOpenLdap>(), &mut output).await;
    run_all_operations(client.cluster_api::<SecretV2>("local"), &mut output).await;
    run_all_operations(client.project_api::<Certificate>(&project), &mut output).await;
    run_all_operations(client.project_api::<Registry>(&project), &mut output).await;
    run_all_operations(client.project_api::<ProjectSecret>(&project), &mut output).await;

    let clusters = client.api::<Cluster>();
    let imported = clusters.import(&build_named_cluster("edge"), build_wait()).await.unwrap();
    let kubeconfig = clusters.kubeconfig(&imported.id, None).await.unwrap();
    let (login, unauthorized_client) = (Login::local("admin", MARKER), client.with_token(format!("token-x:{MARKER}")));
    let failures = (client.log_in(&login).await, unauthorized_client.api::<Cluster>().watch().try_next().await);
    let secrets = client.cluster_api::<SecretV2>("local").watch().try_next().await;
    write!(
        output,
        "{imported:?} {kubeconfig:?} {login:?} {unauthorized_client:?} {failures:?} {secrets:?} {:?}",
        create_client_builder(&mock).token(MARKER)
    )
    .unwrap();

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(log.contains("request{method=POST url=http"), "the log has no request span");
    assert!(output.contains(r#""password":"<redacted>""#), "no error contains the echoed request body");
    let registration = imported.registration.token.unwrap().into_exposed();
    let kubeconfig_secret =
        kubeconfig.expose().split(&kubeconfig.get_token_id().unwrap()).nth(1).unwrap()[..20].to_owned();
    for secret in [MARKER, ENCODED_MARKER, mock.token(), &registration, &kubeconfig_secret] {
        assert_eq!(log.lines().chain(output.lines()).find(|line| line.contains(secret)), None);
    }
}

/// Lists the fields by name, whereas the previous test relies on the models' flags.
#[tokio::test]
async fn free_form_values_are_redacted() {
    async fn collect_output<K: Resource>(api: Api<K>, object: Value) -> String {
        let object: K = serde_json::from_value(object).unwrap();
        let (diff, error) = (api.diff(&object).await.unwrap(), api.create(&object).await.unwrap_err());
        assert!(error.message().contains("<redacted>"), "the error does not contain the echoed request body: {error}");
        format!("{object:?} {diff} {diff:?} {} {error} {error:?}\n", serde_json::to_string(&diff).unwrap())
    }
    let (mock, client) = start_mock().await;
    let echo_body = |request: &Request| {
        ResponseTemplate::new(422).set_body_json(json!({"message": String::from_utf8_lossy(&request.body)}))
    };
    let is_post = |request: &Request| request.method == "POST";
    Mock::given(is_post).respond_with(echo_body).mount(mock.server()).await;

    let document = format!("#cloud-config\npassword: \"{MARKER}\"\n");
    let (url, metadata) = (format!("https://ann:{MARKER}@git.example/charts"), json!({"name": "edge"}));
    let config = json!({
        "additionalManifest": document,
        "chartValues": {"vsphere-cpi": {"vCenter": {"pin": MARKER}}},
        "machineGlobalConfig": {"datastore-endpoint": MARKER},
        "machineSelectorConfig": [{"config": {"cloud-provider-config": document}}],
        "machinePools": [{"name": "a", "userdata": {"inlineUserdata": document}}],
    });
    let variables = json!([{"name": "HTTPS_PROXY", "value": MARKER}]);
    let spec = json!({"agentEnvVars": variables, "rkeConfig": config});
    let last_applied = json!({"metadata": metadata, "stringData": {"a": MARKER}}).to_string();
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": last_applied});
    let secret = json!({"metadata": {"name": "edge", "namespace": "default", "annotations": annotations}});
    let groups = json!([{"nodegroupName": "a", "userData": document}]);
    let deployment = json!({"metadata": {"name": "edge", "namespace": "default"}, "spec": {"env": variables}});
    let app: AppV2 = serde_json::from_value(json!({"spec": {"info": {"notes": document}}})).unwrap();
    let output = [
        collect_output(client.api::<ClusterV2>(), json!({"metadata": metadata, "spec": spec})).await,
        collect_output(client.api::<Cluster>(), json!({"name": "edge", "eksConfig": {"nodeGroups": groups}})).await,
        collect_output(client.api::<Amazonec2MachineConfig>(), json!({"metadata": metadata, "userdata": document}))
            .await,
        collect_output(client.api::<AzureMachineConfig>(), json!({"metadata": metadata, "customData": document})).await,
        collect_output(client.api::<VsphereMachineConfig>(), json!({"metadata": metadata, "cloudConfig": document}))
            .await,
        collect_output(
            client.cluster_api::<CatalogV2>("local"),
            json!({"metadata": metadata, "spec": {"gitRepo": url}}),
        )
        .await,
        collect_output(client.cluster_api::<SecretV2>("local"), secret).await,
        collect_output(client.dynamic(rancher_sdk::ResourceType::steve("serviceaccount")), deployment).await,
        format!("{app:?}"),
    ]
    .concat();
    assert_eq!(output.lines().find(|line| line.contains(MARKER)), None);
    for expected in ["HTTPS_PROXY", "datastore-endpoint", "https://<redacted>@git.example/charts"] {
        assert!(output.contains(expected), "{expected} is missing");
    }
}
