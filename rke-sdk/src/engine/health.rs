//! Health probes for the components.

use std::collections::BTreeMap;

use super::Session;
use crate::config::{self, CheckedConfig};
use crate::pki::{self, Bundle};
use crate::remote::connection::{HostConnection, Probe};
use crate::remote::etcd::Etcd;
use crate::remote::transport::Tls;
use crate::render::{self, Component, ContainerSpec, HostFacts};
use crate::{Result, ports};

/// Sends health probes, with the client certificates that etcd and the API server require.
#[derive(Clone)]
pub(crate) struct Prober {
    admin: Tls,
    node: Tls,
    api_path: &'static str,
}

impl Prober {
    pub(crate) fn new(config: &CheckedConfig, certificates: &Bundle) -> Result<Self> {
        // `/readyz` was added in 1.16, and a running server may be one minor version older than the config.
        let api_path = if config.version().is_at_least(17) { "/readyz" } else { "/healthz" };
        Ok(Self {
            admin: Tls::from_bundle(certificates, pki::ADMIN)?,
            node: Tls::from_bundle(certificates, pki::NODE)?,
            api_path,
        })
    }

    pub(crate) fn admin(&self) -> &Tls {
        &self.admin
    }

    pub(crate) fn create_etcd_client(&self, host: &config::Host, connection: &HostConnection) -> Etcd {
        Etcd::new(connection, &host.internal_address, &self.node)
    }

    /// Probes the API server: directly on a control-plane host, and through nginx-proxy on any other host.
    pub(crate) async fn probe_api_server(&self, connection: &HostConnection) -> Result<()> {
        connection.check_health(&Probe::new_https(ports::API_SERVER, self.api_path, &self.admin)).await
    }

    /// Probes `component` once. Succeeds if the component has no health endpoint.
    pub(crate) async fn probe_component(
        &self,
        host: &config::Host,
        connection: &HostConnection,
        component: Component,
        spec: &ContainerSpec,
    ) -> Result<()> {
        match (component, &spec.health) {
            (Component::Etcd, _) => self.create_etcd_client(host, connection).check_health().await,
            (Component::KubeApiserver, _) => self.probe_api_server(connection).await,
            (_, Some(probe)) if probe.tls => {
                connection.check_health(&Probe::new_https_self_signed(probe.port, probe.path)).await
            }
            (_, Some(probe)) => connection.check_health(&Probe::new_http(probe.port, probe.path)).await,
            (_, None) => Ok(()),
        }
    }
}

/// The containers of one host in the config and in the state, which define the health endpoints.
pub(crate) struct ProbeSpecs(Vec<BTreeMap<Component, ContainerSpec>>);

impl ProbeSpecs {
    pub(crate) fn new(session: &Session, host: &config::Host, facts: &HostFacts) -> Self {
        let configs = [&session.config].into_iter().chain(session.history.get_baseline());
        let render =
            |config: &CheckedConfig| Some(render::render_host(config, config.host(&host.address)?, facts).containers);
        Self(configs.filter_map(render).collect())
    }

    /// A component's health endpoint depends on its version, so this prefers the spec that has the `live` image.
    pub(crate) fn select_spec<'a>(&'a self, component: Component, live: &'a ContainerSpec) -> &'a ContainerSpec {
        let specs = self.0.iter().filter_map(|containers| containers.get(&component));
        specs.min_by_key(|spec| spec.image != live.image).unwrap_or(live)
    }
}
