//! Accessors that read the models as Go does: an unset field yields its zero value.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rancher_sdk_core::model::Secret;

use crate::models::{self, ClusterConfig, NetworkPlugin, TaintEffect};

pub(crate) trait AsStr {
    fn as_str_or_empty(&self) -> &str;
}

impl<T: AsStr> AsStr for Option<T> {
    fn as_str_or_empty(&self) -> &str {
        self.as_ref().map_or("", T::as_str_or_empty)
    }
}

impl<T: AsStr> AsStr for &T {
    fn as_str_or_empty(&self) -> &str {
        T::as_str_or_empty(self)
    }
}

impl AsStr for String {
    fn as_str_or_empty(&self) -> &str {
        self
    }
}

impl AsStr for Secret {
    fn as_str_or_empty(&self) -> &str {
        self.expose()
    }
}

impl AsStr for NetworkPlugin {
    fn as_str_or_empty(&self) -> &str {
        self.as_str()
    }
}

impl AsStr for TaintEffect {
    fn as_str_or_empty(&self) -> &str {
        self.as_str()
    }
}

pub(crate) fn as_slice_or_empty<T>(field: &Option<Vec<T>>) -> &[T] {
    field.as_deref().unwrap_or_default()
}

pub(crate) fn iter_entries<T>(field: &Option<BTreeMap<String, T>>) -> impl Iterator<Item = (&String, &T)> {
    field.iter().flatten()
}

pub(crate) fn get_map_value<'a, T>(field: &'a Option<BTreeMap<String, T>>, key: &str) -> Option<&'a T> {
    field.as_ref()?.get(key)
}

pub(crate) fn get_non_empty(field: &impl AsStr) -> Option<&str> {
    Some(field.as_str_or_empty()).filter(|text| !text.is_empty())
}

macro_rules! define_block_accessors {
    ($($name:ident: $kind:ident = $($field:ident).+;)*) => {
        impl ClusterConfig {$(
            pub(crate) fn $name(&self) -> &models::$kind {
                static EMPTY: LazyLock<models::$kind> = LazyLock::new(Default::default);
                Some(self)$(.and_then(|block| block.$field.as_ref()))+.unwrap_or_else(|| &EMPTY)
            }
        )*}
    };
}

define_block_accessors! {
    etcd: EtcdService = services.etcd;
    kube_api: KubeApiService = services.kube_api;
    controller: KubeControllerService = services.kube_controller;
    scheduler: SchedulerService = services.scheduler;
    kubelet: KubeletService = services.kubelet;
    kubeproxy: KubeproxyService = services.kubeproxy;
    network: NetworkConfig = network;
    ingress: IngressConfig = ingress;
    dns: DnsConfig = dns;
    nodelocal: Nodelocal = dns.nodelocal;
    monitoring: MonitoringConfig = monitoring;
    authentication: AuthnConfig = authentication;
    authorization: AuthzConfig = authorization;
    cloud: CloudProvider = cloud_provider;
    upgrades: NodeUpgradeStrategy = upgrade_strategy;
}

impl ClusterConfig {
    pub(crate) fn has_api_flag(&self, flag: &str) -> bool {
        get_map_value(&self.kube_api().extra_args, flag).is_some()
    }

    pub(crate) fn list_authentication_strategies(&self) -> impl Iterator<Item = String> {
        self.authentication().strategy.as_str_or_empty().split('|').map(|strategy| strategy.trim().to_lowercase())
    }
}
