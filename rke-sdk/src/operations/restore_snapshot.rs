//! Restores a snapshot. Every check and preparation that can fail runs before the cluster is stopped.

mod losses;

use std::path::PathBuf;

use bollard::models::ContainerCreateBody;
use futures::future::try_join_all;

use self::losses::{RestoreAction, RestoreInputs, find_demoted_hosts, plan_restore};
use crate::engine::cleanup::{delete_orphaned_nodes, restart_system_pods};
use crate::engine::converge::converge;
use crate::engine::host_access::{build_bind, build_etcd_binds};
use crate::engine::observe::format_backup_name;
use crate::engine::running_state::{read_certificate_directory, read_running_state};
use crate::engine::snapshot_search::{Location, find_snapshot, unpack_file};
use crate::engine::snapshot_store::{generate_safety_snapshot_name, save_snapshot_on_hosts};
use crate::engine::stale_state::mark_restoring;
use crate::engine::verify::is_state_ca;
use crate::engine::waiting::run_concurrently;
use crate::engine::{ClusterContext, Outputs, Session, UpOptions};
use crate::models::S3BackupConfig;
use crate::pki::{self, SSL_DIRECTORY, rotation};
use crate::plan::Approved;
use crate::plan::encryption::Encryption;
use crate::plan::paths::{CA_PATH, EtcdStorage, HOST_ETCD_DIR, KUBERNETES_DIR};
use crate::random::generate_random_u64;
use crate::remote::connection::HostConnection;
use crate::render::{self, Component};
use crate::snapshot::on_host::{build_helper_container, build_tar_stream};
use crate::snapshot::spool::Spool;
use crate::snapshot::{open_bucket, reject_external_etcd, validate_name};
use crate::state::history::History;
use crate::state::{ClusterState, State};
use crate::storage::{Item, certificate_directory};
use crate::{Error, ErrorKind, Hint, Result, config};

/// `$1` is the data directory, `$2` the separate WAL directory or empty, `$3` the staged data relative to `$1`, and
/// `$4` is non-empty if the previous data may be deleted.
const REPLACE_DATA_SCRIPT: &str = r#"set -e; cd "$1"; [ -d "$3/member" ]; now=$(date +%s)
if [ -n "$4" ]; then rm -rf member; elif [ -e member ]; then mv member "former-member-$now"; fi
if [ -n "$2" ]; then
  if [ -n "$4" ]; then rm -rf "$2"; elif [ -e "$2" ]; then mv "$2" "$2.former-$now"; fi
  mkdir -p "$(dirname "$2")"; mv "$3/member/wal" "$2"
fi
mv "$3/member" member; rm -rf restore-*; sync member member/*/* ${2:+"$2" "$2"/*} || sync"#;
const DELETE_STAGED_DATA_SCRIPT: &str = r#"rm -rf "$1"/restore-*"#;

/// Options for [`Cluster::restore_snapshot`](crate::Cluster::restore_snapshot).
#[derive(Clone, Debug, Default)]
pub struct RestoreOptions {
    s3: Option<S3BackupConfig>,
    file: Option<PathBuf>,
    use_local_state: bool,
    up: UpOptions,
}

impl RestoreOptions {
    /// Downloads the snapshot from `bucket` instead of the config's bucket.
    #[must_use]
    pub fn with_s3(self, bucket: S3BackupConfig) -> Self {
        Self { s3: Some(bucket), ..self }
    }

    /// Restores the local file `archive` instead of searching S3 and the etcd hosts.
    #[must_use]
    pub fn with_file(self, archive: impl Into<PathBuf>) -> Self {
        Self { file: Some(archive.into()), ..self }
    }

    /// Uses the certificates and keys in the stored state, even if the archive includes a state.
    #[must_use]
    pub fn with_local_state(self, use_local_state: bool) -> Self {
        Self { use_local_state, ..self }
    }

    /// Sets the options of the final `up`. Their [approvals](UpOptions::allow) apply to the whole restore.
    #[must_use]
    pub fn with_up_options(self, up: UpOptions) -> Self {
        Self { up, ..self }
    }
}

pub(crate) async fn restore_snapshot(
    context: ClusterContext,
    name: String,
    options: RestoreOptions,
) -> Result<Outputs> {
    let name = if options.file.is_some() { &name } else { validate_name(&name)? };
    let original_session = Session::open_leniently(&context).await?;
    reject_external_etcd(&original_session.config)?;
    let fetch = async {
        if let Some(path) = &options.file {
            return unpack_file(path).await;
        }
        let bucket = open_bucket(options.s3.as_ref(), &original_session.config).await?;
        let hosts = original_session.config.etcd_hosts().map(Location::Host);
        let locations: Vec<_> = bucket.iter().map(Location::Bucket).chain(hosts).collect();
        find_snapshot(&original_session, name, &locations).await
    };
    let contents = context.run_activity(None, format!("fetch and verify {name}"), fetch).await?;
    let archived_state = contents.state.clone();
    let state = match contents.state.filter(|state| !options.use_local_state && !state.desired.certificates.is_empty())
    {
        Some(state) => state,
        None => load_state_with_keys(&context).await?,
    };
    let snapshot = Snapshot { name, state: archived_state.unwrap_or(state.clone()), database: &contents.database };
    let mut session = Session::with_state(&context, build_initial_state(&context, state).await?).await?;
    session.lock().await?;
    let result = run_restore(&mut session, &original_session, &snapshot, options.up).await;
    session.close(result).await?;
    Outputs::new(&session.config, &session.state)
}

async fn load_state_with_keys(context: &ClusterContext) -> Result<State> {
    let state = State::load(context.storage()).await?.filter(|state| !state.desired.certificates.is_empty());
    state.ok_or_else(|| {
        let location = context.storage().location(Item::State);
        Error::new(ErrorKind::State, format!("the cluster's keys must come from {location}, which is missing"))
    })
}

/// A verified snapshot.
struct Snapshot<'a> {
    name: &'a str,
    /// The state in the archive, or the stored state if the archive has none.
    state: State,
    database: &'a Spool,
}

/// Builds a state with the snapshot's keys and version, and the config's hosts. The snapshot's hosts are omitted,
/// because they may still run the original cluster.
async fn build_initial_state(context: &ClusterContext, snapshot: State) -> Result<State> {
    let config = Session::with_state(context, snapshot.clone()).await?.config;
    // All add-ons are reapplied, as in a new cluster, so check now that they render.
    render::render_addons(&config)?;
    let State { desired, current } = snapshot;
    let location = context.storage().location(Item::Kubeconfig);
    let certificates = rotation::renew_expired(&config, &desired.certificates, &location).await?;
    let encryption_config = current.encryption_config.or(desired.encryption_config.clone());
    Ok(State {
        desired: ClusterState { config: Some(mark_restoring(config.config())?), certificates, ..desired },
        current: ClusterState { encryption_config, ..ClusterState::default() },
    })
}

async fn run_restore(
    session: &mut Session,
    original_session: &Session,
    snapshot: &Snapshot<'_>,
    up: UpOptions,
) -> Result<()> {
    let up = UpOptions { trust_state: true, update_only: false, skip_port_check: true, ..up };
    let running = check_restorable(session, original_session, &up).await?;
    let actions = plan_actions(session, original_session, snapshot, running.as_ref()).await?;
    execute_restore(session, &up.approvals.check_actions(&actions)?, original_session, snapshot.database, running, &up)
        .await
}

async fn plan_actions(
    session: &Session,
    original_session: &Session,
    snapshot: &Snapshot<'_>,
    running: Option<&State>,
) -> Result<Vec<RestoreAction>> {
    let snapshot_history = History::from_state(&snapshot.state, &session.metadata)?;
    let running_history =
        running.map(|state| History::from_state(state, &session.metadata)).transpose()?.unwrap_or_default();
    let (snapshot_config, running_config) = (snapshot_history.get_baseline(), running_history.get_baseline());
    let demoted = running_config.map_or(vec![], |running| find_demoted_hosts(running, &session.config));
    let reachable: Vec<_> =
        original_session.hosts.connect_reachable(demoted).await.into_iter().map(|(host, _)| host).collect();
    plan_restore(&RestoreInputs {
        snapshot_name: snapshot.name,
        config: &session.config,
        declared: &session.context.file.config,
        snapshot_config,
        running_config,
        snapshot_encryption: &Encryption::from_stored(session.state.current.encryption_config.as_ref())?,
        target_encryption: &Encryption::resolve_desired(&session.config, &session.state)?,
        reachable_demoted_hosts: &reachable,
    })
}

async fn execute_restore(
    session: &mut Session,
    actions: &Approved<'_, RestoreAction>,
    original_session: &Session,
    database: &Spool,
    mut running: Option<State>,
    up: &UpOptions,
) -> Result<()> {
    // A new token gives the restored cluster a new ID, so that a member with the previous data can never join it.
    let staging = format!("restore-{:016x}", generate_random_u64()?);
    let (mut is_data_kept, mut result) = (false, Ok(()));
    for action in actions.iter() {
        match action {
            RestoreAction::Stage => {
                is_data_kept = prepare_restore(session, original_session, running.take(), database, &staging).await?;
            }
            RestoreAction::StopContainers => stop_hosts(session).await?,
            RestoreAction::ReplaceData(_) => {
                let arguments = [&format!("{staging}/data")[..], if is_data_kept { "kept" } else { "" }];
                run_on_etcd_hosts(session, "replace etcd's data with the snapshot", REPLACE_DATA_SCRIPT, &arguments)
                    .await?;
            }
            RestoreAction::Converge(_) => match converge(session, session.state.clone(), up).await {
                // A failed add-on has one of these kinds. The network plugin's pods must still be restarted.
                Err(error) if matches!(error.kind(), ErrorKind::Kubernetes | ErrorKind::Timeout) => {
                    let restart =
                        session.context.run_activity(None, "restart the system pods", restart_system_pods(session));
                    return Error::join([error].into_iter().chain(restart.await.err()));
                }
                Err(error) if error.kind() != ErrorKind::Incomplete => return Err(error),
                converged => result = converged,
            },
            RestoreAction::DeleteNodes(_) => {
                let description = "delete the nodes that the config does not have";
                session.context.run_activity(None, description, delete_orphaned_nodes(session)).await?;
            }
            RestoreAction::RestartSystemPods => {
                session.context.run_activity(None, "restart the system pods", restart_system_pods(session)).await?;
            }
        }
    }
    result
}

/// Stages the snapshot while the cluster still runs. Returns whether the current data was saved in a snapshot.
async fn prepare_restore(
    session: &Session,
    original_session: &Session,
    running: Option<State>,
    database: &Spool,
    staging: &str,
) -> Result<bool> {
    let (staged, is_data_kept) =
        futures::join!(stage_snapshot(session, database, staging), back_up_running_data(original_session, running));
    let ready = async {
        staged.and(session.check_not_cancelled())?;
        save_initial_state(session).await
    };
    if let Err(error) = ready.await {
        let unstage = run_on_etcd_hosts(session, "discard the unpacked snapshot", DELETE_STAGED_DATA_SCRIPT, &[]).await;
        Error::join([error].into_iter().chain(unstage.err()))?;
    }
    Ok(is_data_kept)
}

/// The control plane stops last, because a retry uses its keys to verify that the other hosts belong to this cluster.
async fn stop_hosts(session: &Session) -> Result<()> {
    for control_plane in [false, true] {
        let hosts = session.config.hosts().iter().filter(|host| host.control_plane == control_plane);
        let stops = run_concurrently(session.context.concurrency, hosts.map(|host| stop_host(session, host)));
        Error::join(stops.await.into_iter().filter_map(Result::err))?;
    }
    Ok(())
}

/// Checks the preconditions of a restore. Returns the state of the cluster that the hosts run, if any.
async fn check_restorable(session: &Session, original_session: &Session, up: &UpOptions) -> Result<Option<State>> {
    let required_hosts: Vec<_> = session.config.hosts().iter().filter(|host| host.etcd || host.control_plane).collect();
    let connected =
        try_join_all(required_hosts.into_iter().map(|host| session.hosts.connect(host)).collect::<Vec<_>>()).await;
    connected.map_err(|error| error.context("a restore requires every etcd and control-plane host to be reachable"))?;
    if session.config.config().etcd().extra_args.as_ref().is_some_and(|flags| flags.contains_key("name")) {
        return Err(Error::new(ErrorKind::Refused, "cannot restore while services.etcd.extra_args overrides `name`"));
    }
    if let Some(directory) = &up.custom_certificates {
        certificate_directory::load_custom_certificates(
            directory,
            &session.config,
            &session.state.desired.certificates,
            "",
        )
        .await?;
    }
    let running = read_running_state(original_session).await?;
    // The service account key is the only key that is never rotated, so it identifies the cluster.
    let identity =
        |state: &State| state.desired.certificates.get(pki::SERVICE_ACCOUNT).map(|entry| entry.key_pem.clone());
    if running.as_ref().is_some_and(|running| identity(running) != identity(&session.state)) {
        let message = "the hosts run a different cluster than the snapshot's; nothing was changed";
        return Err(Error::new(ErrorKind::Refused, message).with_hint(Hint::RemoveCluster));
    }
    let cluster_states: Vec<_> = running.iter().chain([&session.state, &original_session.state]).collect();
    let other_hosts = session.config.hosts().iter().filter(|host| !host.control_plane);
    let checks = run_concurrently(
        session.context.concurrency,
        other_hosts.map(|host| reject_foreign_host(session, host, &cluster_states)),
    );
    Error::join(checks.await.into_iter().filter_map(Result::err))?;
    Ok(running)
}

/// Rejects a host of another cluster, so that a mistyped address does not reset that host.
async fn reject_foreign_host(session: &Session, host: &config::Host, cluster_states: &[&State]) -> Result<()> {
    match session.hosts.connect(host).await {
        // The final `up` would fail on these errors, after the cluster has been stopped.
        Err(error) if matches!(error.kind(), ErrorKind::HostKey | ErrorKind::Config) => return Err(error),
        Err(_) => return Ok(()),
        Ok(_) => {}
    }
    let files = read_certificate_directory(session, host).await?;
    let Some(ca_file) = files.iter().find(|file| file.path == CA_PATH) else { return Ok(()) };
    if cluster_states.iter().any(|state| is_state_ca(state, &ca_file.content)) {
        return Ok(());
    }
    let message = "the host belongs to a cluster with another CA; nothing was changed";
    Err(Error::new(ErrorKind::Refused, message).with_host(&host.address))
}

/// Saves a snapshot of the running cluster, and returns whether that succeeded.
async fn back_up_running_data(session: &Session, running: Option<State>) -> bool {
    let Some(state) = running else { return false };
    let name = generate_safety_snapshot_name("restore");
    let saved = save_snapshot_on_hosts(session, &state, &name).await;
    if let Err(error) = &saved {
        session.context.warn(format!("etcd's previous data is kept in {HOST_ETCD_DIR}, because {error:#}"));
    }
    saved.is_ok()
}

async fn save_initial_state(session: &Session) -> Result<()> {
    if let Some(copy) = session.context.storage().back_up(Item::State).await? {
        session.context.warn(format!("the previous state is kept in {copy}"));
    }
    session.state.save(session.context.storage()).await.map(drop)
}

/// Returns a helper container that mounts etcd's directories at the same paths as the member on `host`.
fn build_data_helper(
    session: &Session,
    host: &config::Host,
    connection: &HostConnection,
    image: &str,
    command: &[&str],
) -> ContainerCreateBody {
    let binds = build_etcd_binds(session, host, connection, &EtcdStorage::from_config(&session.config, host));
    let mut container = build_helper_container(image, String::new(), command);
    container.host_config.get_or_insert_default().binds = Some(binds);
    container
}

async fn stage_snapshot(session: &Session, database: &Spool, staging: &str) -> Result<()> {
    let stagings = session.config.etcd_hosts().map(|host| {
        session.context.run_activity(
            Some(&host.address),
            "unpack the snapshot",
            stage_snapshot_on_host(session, host, database, staging),
        )
    });
    let pulls = session.config.hosts().iter().map(|host| async move {
        let Ok(connection) = session.hosts.connect(host).await else { return Ok(()) };
        let images = [session.config.kubernetes_image(), session.config.tools_image()];
        try_join_all(images.map(|image| connection.docker().ensure_image(image, &session.config))).await.map(drop)
    });
    let limit = session.context.concurrency;
    let (staged, pulled) = futures::join!(run_concurrently(limit, stagings), run_concurrently(limit, pulls));
    Error::join(staged.into_iter().chain(pulled).filter_map(Result::err))
}

async fn stage_snapshot_on_host(session: &Session, host: &config::Host, database: &Spool, staging: &str) -> Result<()> {
    let connection = session.hosts.connect(host).await?;
    let (docker, image) = (connection.docker(), session.config.etcd_image());
    docker.ensure_image(image, &session.config).await?;
    let storage = EtcdStorage::from_config(&session.config, host);
    let data_directory = &storage.data_directory;
    let command = [
        "/usr/local/bin/etcdctl",
        "snapshot",
        "restore",
        &format!("{data_directory}/{staging}/snapshot"),
        &format!("--data-dir={data_directory}/{staging}/data"),
        &format!("--name={}", host.get_etcd_member_name()),
        &format!("--initial-advertise-peer-urls={}", host.get_peer_url()),
        &format!("--initial-cluster={}", render::format_initial_cluster(session.config.etcd_hosts())),
        &format!("--initial-cluster-token={staging}"),
    ];
    let mut container = build_data_helper(session, host, &connection, image, &command);
    container.env = Some(vec!["ETCDCTL_API=3".into()]);
    // etcdctl resolves the peer URLs.
    container.host_config.get_or_insert_default().network_mode = Some("host".into());
    let container = docker.create_helper("restore", container).await?;
    let result = async {
        // The data directory may not exist yet, and an upload creates only the directories below its target.
        let path = format!("{}/{staging}/snapshot", data_directory.trim_start_matches(&storage.data_bind_target));
        docker
            .upload_archive(
                &container,
                &storage.data_bind_target,
                build_tar_stream(path.trim_start_matches('/'), database)?,
            )
            .await?;
        docker.run_helper(&container).await.map(drop)
    };
    docker.remove_helper(&container, result.await).await
}

/// Removes all component containers, because their caches are newer than the snapshot. Pods keep running.
async fn stop_host(session: &Session, host: &config::Host) -> Result<()> {
    // The final `up` reports an unreachable worker.
    let Ok(connection) = session.hosts.connect(host).await else { return Ok(()) };
    let work = async {
        let names: Vec<_> = Component::ALL
            .into_iter()
            .flat_map(|component| [component.name().to_owned(), format_backup_name(component)])
            .collect();
        try_join_all(names.iter().map(|name| connection.docker().remove_container(name)).collect::<Vec<_>>()).await?;
        let bind = build_bind(session, host, &connection, KUBERNETES_DIR, KUBERNETES_DIR);
        let command = ["rm", "-rf", SSL_DIRECTORY];
        connection
            .docker()
            .run_temporary_container("restore", build_helper_container(session.config.tools_image(), bind, &command))
            .await
            .map(drop)
    };
    session.context.run_activity(Some(&host.address), "stop the cluster's containers", work).await
}

async fn run_on_etcd_hosts(session: &Session, description: &str, script: &str, arguments: &[&str]) -> Result<()> {
    let runs = session.config.etcd_hosts().map(|host| {
        session.context.run_activity(Some(&host.address), description, async move {
            let connection = session.hosts.connect(host).await?;
            let storage = EtcdStorage::from_config(&session.config, host);
            let command = [&["sh", "-c", script, "sh"], &storage.to_script_arguments()[..], arguments].concat();
            let container = build_data_helper(session, host, &connection, session.config.tools_image(), &command);
            connection.docker().run_temporary_container("restore", container).await
        })
    });
    Error::join(run_concurrently(session.context.concurrency, runs).await.into_iter().filter_map(Result::err))
}
