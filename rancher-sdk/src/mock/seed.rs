//! The initial objects of a Rancher installation.

use serde_json::{Value, json};

use super::authentication::{TokenKind, issue_token};
use super::controllers::connect_agent;
use super::norman::schemas;
use super::rancher::{Options, Rancher};
use super::resources::*;
use super::store::{Key, LOCAL};

pub(super) const ADMIN_PASSWORD: &str = "mock-admin-password";

const LOCAL_NAMESPACES: &[&str] =
    &[GLOBAL_DATA, "cattle-global-nt", "cattle-oidc-client-secrets", "fleet-default", "fleet-local"];
const SYSTEM_NAMESPACES: &str = "\
    kube-system,kube-public,cattle-system,cattle-alerting,cattle-logging,cattle-prometheus,ingress-nginx,\
    cattle-global-data,cattle-istio,kube-node-lease,cert-manager,cattle-global-nt,security-scan,\
    cattle-fleet-system,cattle-fleet-local-system,calico-system,tigera-operator,cattle-impersonation-system,\
    rancher-operator-system,cattle-csp-adapter-system,calico-apiserver,cattle-elemental-system,\
    cattle-scc-system,cattle-telemetry-system,cattle-local-user-passwords,cattle-tokens,cattle-oidc-codes,\
    cattle-oidc-client-secrets,cattle-turtles-system,cattle-capi-system";
const SETTING_DEFAULTS: &[(&str, &str)] = &[
    ("auth-token-max-ttl-minutes", "129600"),
    ("auth-user-session-ttl-minutes", "960"),
    ("cacerts", ""),
    ("first-login", "true"),
    ("imported-cluster-version-management", "true"),
    ("kubeconfig-default-token-ttl-minutes", "43200"),
    ("password-min-length", "12"),
    ("server-url", ""),
    ("system-default-registry", ""),
    ("system-namespaces", SYSTEM_NAMESPACES),
    ("ui-brand", ""),
    ("ui-default-landing", "vue"),
    ("ui-pl", "rancher"),
];
/// Name, default, and whether a change takes effect without a restart.
const FEATURE_FLAGS: &[(&str, bool, bool)] = &[
    ("cluster-agent-scheduling-customization", false, true),
    ("fleet", true, false),
    ("harvester", true, true),
    ("unsupported-storage-drivers", false, true),
];
/// A feature that only Rancher Prime can enable.
const PRIME_FEATURE: &str = "cluster-autoscaling";
const GLOBAL_ROLE_NAMES: &[&str] = &["admin", "clusters-create", "user", "user-base", "users-manage"];
const ROLE_TEMPLATE_NAMES: &[(&str, &str)] = &[
    ("cluster-admin", "cluster"),
    ("cluster-member", "cluster"),
    ("cluster-owner", "cluster"),
    ("nodes-view", "cluster"),
    ("project-member", "project"),
    ("project-owner", "project"),
    ("read-only", "project"),
];
const ACTIVE_DRIVERS: &[&str] = &["amazonec2", "azure", "digitalocean", "harvester", "vmwarevsphere"];
const INACTIVE_DRIVERS: &[&str] = &["google", "linode", "nutanix", "openstack", "outscale"];
const CLUSTER_DRIVERS_OF_2_11: &[&str] =
    &["amazonelasticcontainerservice", "azurekubernetesservice", "googlekubernetesengine"];

/// Returns a server with its initial objects, and an API token of its administrator.
pub(super) fn create_seeded_server(options: Options, url: String) -> (Rancher, String) {
    let mut rancher = Rancher::new(options, url);
    let objects = [build_settings(&rancher), build_roles(), build_drivers(&rancher), build_auth_configs(&rancher)];
    for (resource, name, object) in objects.into_iter().flatten() {
        rancher.create_if_absent(&Key::new_local(resource, &name), object);
    }
    for name in LOCAL_NAMESPACES {
        rancher.create_if_absent(&Key::new_local(NAMESPACES, name), json!({}));
    }
    let local = json!({"spec": {"displayName": LOCAL, "internal": true, "fleetWorkspaceName": "fleet-local"}});
    rancher.create_if_absent(&Key::new_local(CLUSTERS, LOCAL), local);
    connect_agent(&mut rancher, LOCAL);
    let admin = add_admin(&mut rancher);
    let (_, token) = issue_token(&mut rancher, &admin, TokenKind::Api, &Value::Null);
    rancher.run_until_idle();
    (rancher, token)
}

fn add_admin(rancher: &mut Rancher) -> String {
    let key = rancher.generate_name(Key::new_local(USERS, ""), "user-");
    let user = json!({
        "username": "admin", "displayName": "Default Admin", "principalIds": [format!("local://{}", key.name)],
        "mustChangePassword": rancher.options.fresh_install,
    });
    rancher.create_if_absent(&key, user);
    rancher.create_if_absent(
        &Key::new_local(GLOBAL_BINDINGS, "grb-admin"),
        json!({"userName": key.name, "globalRoleName": "admin"}),
    );
    rancher.passwords.insert(key.name.clone(), ADMIN_PASSWORD.to_owned());
    key.name
}

type Objects = Vec<(Resource, String, Value)>;

fn build_settings(rancher: &Rancher) -> Objects {
    let release = [("server-version", rancher.options.version.as_str())];
    let settings = SETTING_DEFAULTS.iter().chain(&release).map(|(name, default)| {
        let value = match *name {
            _ if rancher.options.fresh_install => "",
            "server-url" => &rancher.url,
            "first-login" => "false",
            _ => "",
        };
        (SETTINGS, name.to_string(), json!({"default": default, "value": value}))
    });
    let sql_cache = [("ui-sql-cache", rancher.has_sql_cache(), false)];
    let features = FEATURE_FLAGS.iter().chain(&sql_cache).map(|(name, default, dynamic)| {
        let status = json!({"default": default, "dynamic": dynamic, "description": name});
        (FEATURES, name.to_string(), json!({"spec": {}, "status": status}))
    });
    let prime_status = json!({"default": true, "dynamic": false, "description": PRIME_FEATURE, "prime": true});
    let prime_feature = (FEATURES, PRIME_FEATURE.to_owned(), json!({"spec": {}, "status": prime_status}));
    settings.chain(features).chain((!rancher.is_2_11()).then_some(prime_feature)).collect()
}

fn build_roles() -> Objects {
    let role = |name: &str| json!({"displayName": name, "builtin": true, "newUserDefault": name == "user"});
    let global = GLOBAL_ROLE_NAMES.iter().map(|name| (GLOBAL_ROLES, name.to_string(), role(name)));
    let templates = ROLE_TEMPLATE_NAMES.iter().map(|(name, context)| {
        (ROLE_TEMPLATES, name.to_string(), json!({"displayName": name, "context": context, "builtin": true}))
    });
    let admission = ["privileged", "restricted"].map(|level| {
        (ADMISSION_TEMPLATES, format!("rancher-{level}"), json!({"configuration": {"defaults": {"enforce": level}}}))
    });
    global.chain(templates).chain(admission).collect()
}

fn build_drivers(rancher: &Rancher) -> Objects {
    let node = ACTIVE_DRIVERS.iter().chain(INACTIVE_DRIVERS).map(|name| {
        let spec = json!({
            "displayName": name, "url": "local://", "active": ACTIVE_DRIVERS.contains(name),
            "builtin": !matches!(*name, "linode" | "nutanix" | "outscale"),
            "addCloudCredential": matches!(*name, "amazonec2" | "azure" | "google"),
        });
        (NODE_DRIVERS, name.to_string(), json!({"spec": spec}))
    });
    let built_in = CLUSTER_DRIVERS_OF_2_11.iter().filter(|_| rancher.is_2_11()).map(|name| (*name, true));
    let cluster = built_in.chain([("oraclecontainerengine", false)]).map(|(name, is_built_in)| {
        let url = if is_built_in { String::new() } else { format!("https://drivers.invalid/{name}") };
        let spec = json!({"url": url, "active": is_built_in, "builtIn": is_built_in});
        (CLUSTER_DRIVERS, name.to_owned(), json!({"spec": spec, "status": {"displayName": name}}))
    });
    node.chain(cluster).collect()
}

fn build_auth_configs(rancher: &Rancher) -> Objects {
    let providers =
        schemas::list_served_schemas(rancher.options.version).filter(|schema| schema.resource == AUTH_CONFIGS);
    let config = |kind: &str| {
        let name = kind.trim_end_matches("Config").to_lowercase();
        (AUTH_CONFIGS, name, json!({"type": kind, "enabled": kind == "localConfig"}))
    };
    providers.filter_map(|schema| schema.stored_type).chain(["localConfig"]).map(config).collect()
}
