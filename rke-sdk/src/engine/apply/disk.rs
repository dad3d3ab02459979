//! Changes to a host's file system. Files are written through Docker's archive API, and the rest uses shell scripts.

use futures::future::try_join_all;

use super::{ConnectedHost, Run};
use crate::Result;
use crate::engine::Session;
use crate::engine::host_access::{build_bind, build_kubernetes_dir_access, ensure_tools_image};
use crate::engine::observe::parse_host_facts;
use crate::engine::verify::{create_host_mismatch_error, is_state_ca};
use crate::host_file::HostFile;
use crate::plan::paths::{CA_PATH, KUBERNETES_DIR};
use crate::render::{self, Component, ContainerSpec};

const LOG_LINKS_DIR: &str = "/var/lib/rancher/rke/log";

/// `$1` is a file to delete. The remaining arguments are pairs of a log path and a symlink name.
const LINK_LOGS: &str = r#"[ -z "$1" ] || rm -f "$1"; shift
while [ $# -gt 0 ]; do ln -sf "$1" "/links/$2"; keep="$keep $2 "; shift 2; done
for link in /links/*.log; do case "$keep" in *" ${link##*/} "*) ;; *) [ ! -L "$link" ] || rm -f "$link" ;; esac; done"#;

/// Runs `script` in a container with `binds`. Values are passed only as `arguments`, so the shell never interprets
/// them.
pub(super) async fn run_script(
    session: &Session,
    target: &ConnectedHost<'_>,
    purpose: &str,
    binds: Vec<String>,
    script: &str,
    arguments: &[&str],
) -> Result<()> {
    let (docker, command) = (target.connection.docker(), [&["sh", "-c", script, "sh"], arguments].concat());
    // `docker exec` in a running container takes less than half as long as starting a new container.
    if let Some(lock) = session.find_lock_container(target.host, &binds) {
        return docker.exec_command(lock, &command).await?.into_result(purpose, &target.host.address).map(drop);
    }
    let spec = ContainerSpec {
        image: ensure_tools_image(session, &target.connection).await?,
        entrypoint: command.iter().map(ToString::to_string).collect(),
        binds,
        network_mode: "host".into(),
        security_opt: vec!["label=disable".into()],
        ..ContainerSpec::default()
    };
    docker.run_temporary_container(purpose, &spec).await.map(drop)
}

impl Run<'_> {
    pub(super) async fn install_files(
        &self,
        target: &ConnectedHost<'_>,
        files: &[HostFile],
        new_certificates: bool,
    ) -> Result<()> {
        let certificates =
            new_certificates.then(|| self.get_certificates().list_host_files(&self.session.config, target.host));
        self.write_files(target, &[&certificates.unwrap_or_default(), files].concat()).await
    }

    pub(super) async fn write_files(&self, target: &ConnectedHost<'_>, files: &[HostFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let access = build_kubernetes_dir_access(self.session, target.host, &target.connection).await?;
        target.connection.docker().write_files(&access, KUBERNETES_DIR, files).await
    }

    pub(super) async fn inspect_disk(&self, target: &ConnectedHost<'_>) -> Result<()> {
        let (session, docker) = (self.session, target.connection.docker());
        let is_new = session.state.desired.certificates.is_empty();
        let access = build_kubernetes_dir_access(session, target.host, &target.connection).await?;
        let has_data = async {
            if !(is_new && target.host.etcd) {
                return Ok(false);
            }
            let desired =
                render::render_host(&session.config, target.host, &parse_host_facts(target.connection.info()));
            self.has_etcd_data(target, &desired.containers[&Component::Etcd]).await
        };
        let (files, has_data) = futures::try_join!(docker.read_files(&access, CA_PATH), has_data)?;
        let other_ca = files.iter().any(|file| file.path == CA_PATH && !is_state_ca(&session.state, &file.content));
        let describe_mismatch =
            |problem| create_host_mismatch_error(session, target.host, problem, &self.planned_run.observed);
        match (other_ca, has_data) {
            (true, _) => Err(describe_mismatch("the host has the keys of a cluster with another CA")),
            (_, true) => Err(describe_mismatch("the host has existing etcd data")),
            _ => Ok(()),
        }
    }

    /// Links the container logs and deletes `unused_file`. No step depends on this, so a failure is only a warning.
    pub(super) async fn link_logs(&self, target: &ConnectedHost<'_>, unused_file: Option<&str>) -> Result<()> {
        let link_logs = async {
            let containers = try_join_all(
                Component::ALL.map(|component| target.connection.docker().inspect_container(component.name())),
            )
            .await?;
            let links = Component::ALL.into_iter().zip(containers).filter_map(|(component, container)| {
                let (id, log) = container.and_then(|container| container.id.zip(container.log_path))?;
                (!log.is_empty()).then(|| [log, format!("{}_{id}.log", component.name())])
            });
            let links: Vec<String> = links.flatten().collect();
            let arguments: Vec<&str> =
                [unused_file.unwrap_or_default()].into_iter().chain(links.iter().map(String::as_str)).collect();
            let binds = vec![
                format!("{LOG_LINKS_DIR}:/links"),
                build_bind(self.session, target.host, &target.connection, KUBERNETES_DIR, KUBERNETES_DIR),
            ];
            run_script(self.session, target, "link-logs", binds, LINK_LOGS, &arguments).await
        };
        if let Err(error) = link_logs.await {
            self.session.context.warn(format!("cannot link the logs: {error:#}"));
        }
        Ok(())
    }
}
