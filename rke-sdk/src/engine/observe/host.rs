//! Inspects one host's containers, files, images and health.

use std::collections::{BTreeMap, BTreeSet};

use bollard::models::{ContainerInspectResponse, ImageConfig, SystemInfo};
use futures::future::{join_all, try_join, try_join_all};

use super::files::{CONTAINERS_WITH_FILES, read_files_via_container};
use crate::engine::health::{ProbeSpecs, Prober};
use crate::engine::{Session, lock};
use crate::host_file::HostFile;
use crate::plan::observed::{ContainerStatus, ObservedContainer, ObservedHost};
use crate::remote::connection::HostConnection;
use crate::remote::docker::HELPER_LABEL;
use crate::render::{Component, ContainerSpec, HostFacts};
use crate::{Result, config};

/// Returns the name of the backup container that is kept until its replacement is healthy. rke uses the same name.
pub(crate) fn format_backup_name(component: Component) -> String {
    format!("old-{}", component.name())
}

pub(crate) fn parse_host_facts(info: &SystemInfo) -> HostFacts {
    let defaults = HostFacts::default();
    HostFacts {
        docker_root: info.docker_root_dir.clone().unwrap_or(defaults.docker_root),
        architecture: info.architecture.clone().unwrap_or(defaults.architecture),
        operating_system: info.operating_system.clone().unwrap_or_default(),
        selinux: info.security_options.iter().flatten().any(|option| option.contains("selinux")),
    }
}

pub(crate) fn parse_container(container: ContainerInspectResponse) -> ObservedContainer {
    let (config, host_config) = (container.config.unwrap_or_default(), container.host_config.unwrap_or_default());
    let state = container.state.unwrap_or_default();
    let status = match (state.restarting, state.running) {
        (Some(true), _) => ContainerStatus::Crashing,
        (_, Some(true)) => ContainerStatus::Running,
        _ => ContainerStatus::Stopped,
    };
    let restart_policy = host_config.restart_policy.and_then(|policy| policy.name);
    let spec = ContainerSpec {
        image: config.image.unwrap_or_default(),
        entrypoint: config.entrypoint.unwrap_or_default(),
        cmd: config.cmd.unwrap_or_default(),
        env: config.env.unwrap_or_default(),
        user: config.user.unwrap_or_default(),
        binds: host_config.binds.unwrap_or_default(),
        security_opt: host_config.security_opt.unwrap_or_default(),
        volumes_from: host_config.volumes_from.unwrap_or_default(),
        network_mode: host_config.network_mode.unwrap_or_default(),
        pid_mode: host_config.pid_mode.unwrap_or_default(),
        privileged: host_config.privileged.unwrap_or_default(),
        restart_policy: restart_policy.map(|name| name.to_string()).filter(|name| name != "no").unwrap_or_default(),
        ..ContainerSpec::default()
    };
    ObservedContainer {
        id: container.id.unwrap_or_default(),
        spec,
        status,
        restart_count: container.restart_count.unwrap_or_default(),
    }
}

pub(super) async fn observe_host(
    session: &Session,
    prober: Option<&Prober>,
    host: &config::Host,
) -> Result<ObservedHost> {
    let connection = session.hosts.connect(host).await?;
    let (docker, info) = (connection.docker(), connection.info());
    let summaries = docker.list_containers().await?;
    let names = summaries.iter().flat_map(|container| container.names.iter().flatten());
    let names: BTreeSet<&str> = names.map(|name| name.trim_start_matches('/')).collect();
    if session.is_locked()
        && summaries.iter().flat_map(|container| &container.labels).any(|labels| labels.contains_key(HELPER_LABEL))
    {
        docker.remove_stale_helpers().await?;
    }
    let (containers, backups) = try_join(
        inspect_containers(&connection, &names, |component| component.name().into()),
        inspect_containers(&connection, &names, format_backup_name),
    )
    .await?;
    let mut observed = ObservedHost {
        facts: parse_host_facts(info),
        docker_version: info.server_version.clone().unwrap_or_default(),
        locked: names.contains(lock::NAME),
        containers,
        backup_containers: backups,
        ..ObservedHost::default()
    };
    let (files, images, healthy) = futures::join!(
        read_files(&connection, host, &observed),
        inspect_images(session, &connection, host, &observed),
        probe_components(session, prober, &connection, host, &observed)
    );
    (observed.files, observed.healthy) = (files?, healthy);
    for (name, image) in images? {
        // Docker reports the image's user for a container that sets none.
        let containers = observed.containers.values_mut().chain(observed.backup_containers.values_mut());
        let containers_with_image_user =
            containers.filter(|live| live.spec.image == name && Some(&live.spec.user) == image.user.as_ref());
        containers_with_image_user.for_each(|live| live.spec.user.clear());
        observed.images.insert(name, image.env.unwrap_or_default());
    }
    Ok(observed)
}

async fn inspect_containers(
    connection: &HostConnection,
    names: &BTreeSet<&str>,
    get_name: fn(Component) -> String,
) -> Result<BTreeMap<Component, ObservedContainer>> {
    let present = Component::ALL.into_iter().filter(|&component| names.contains(get_name(component).as_str()));
    let results = present.map(|component| async move {
        Ok(connection
            .docker()
            .inspect_container(&get_name(component))
            .await?
            .map(|container| (component, parse_container(container))))
    });
    let results: Result<Vec<_>> = try_join_all(results.collect::<Vec<_>>()).await;
    Ok(results?.into_iter().flatten().collect())
}

async fn read_files(
    connection: &HostConnection,
    host: &config::Host,
    observed: &ObservedHost,
) -> Result<BTreeMap<String, HostFile>> {
    let Some(container) =
        CONTAINERS_WITH_FILES.into_iter().find_map(|component| observed.get_active_container(component))
    else {
        return Ok(BTreeMap::new());
    };
    Ok(read_files_via_container(connection, host, container)
        .await?
        .into_iter()
        .map(|file| (file.path.clone(), file))
        .collect())
}

async fn inspect_images(
    session: &Session,
    connection: &HostConnection,
    host: &config::Host,
    observed: &ObservedHost,
) -> Result<BTreeMap<String, ImageConfig>> {
    let config = &session.config;
    let mut names: BTreeSet<&str> = observed.containers.values().map(|live| live.spec.image.as_str()).collect();
    names.extend([config.kubernetes_image(), config.tools_image(), config.pause_image()]);
    names.extend(host.etcd.then(|| [config.etcd_image(), config.snapshot_image()]).into_iter().flatten());
    let results = names.into_iter().map(|name| async move {
        let image = connection.docker().inspect_image(name).await?;
        Ok(image.map(|image| (name.to_owned(), image.config.unwrap_or_default())))
    });
    let results: Result<Vec<_>> = try_join_all(results.collect::<Vec<_>>()).await;
    Ok(results?.into_iter().flatten().collect())
}

async fn probe_components(
    session: &Session,
    prober: Option<&Prober>,
    connection: &HostConnection,
    host: &config::Host,
    observed: &ObservedHost,
) -> BTreeSet<Component> {
    let Some(prober) = prober else { return BTreeSet::new() };
    let specs = ProbeSpecs::new(session, host, &observed.facts);
    let probes = Component::ALL.into_iter().filter_map(|component| {
        let live = observed.get_active_container(component).filter(|live| live.status == ContainerStatus::Running)?;
        let spec = specs.select_spec(component, &live.spec);
        Some(async move { prober.probe_component(host, connection, component, spec).await.ok().map(|()| component) })
    });
    join_all(probes.collect::<Vec<_>>()).await.into_iter().flatten().collect()
}
