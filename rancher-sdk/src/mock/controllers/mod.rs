//! Simulates Rancher's controllers.
//!
//! A controller reconciles one object by one step. A step that changes the object enqueues the object again.

mod catalogs;
mod clusters;
mod drivers;
mod hosted;
mod projects;
mod provisioning;
mod registration;

use serde_json::{Value, json};

pub(super) use self::catalogs::{handle_chart_action, handle_chart_link};
pub(super) use self::clusters::{connect_agent, disconnect_agent};
pub(super) use self::projects::PROJECT_ID;
pub(super) use self::registration::serve_import_manifest;
use super::conditions::{self, TRUE};
use super::json::{Json, to_base64};
use super::rancher::{Rancher, has_blocking_finalizer, is_being_deleted};
use super::resources::*;
use super::store::{Key, LOCAL};

const CREATOR_ID: &str = "field.cattle.io/creatorId";

type Controller = fn(&mut Rancher, &Key, &Value);

const CONTROLLERS: &[(Resource, Controller)] = &[
    (CLUSTERS, clusters::reconcile),
    (CLUSTERS_V2, provisioning::reconcile),
    (REGISTRATION_TOKENS, registration::reconcile),
    (PROJECTS, projects::reconcile_project),
    (NAMESPACES, projects::reconcile_namespace),
    (GLOBAL_BINDINGS, reconcile_binding),
    (CLUSTER_BINDINGS, reconcile_binding),
    (PROJECT_BINDINGS, reconcile_binding),
    (NODE_POOLS, |rancher, key, _| rancher.edit(key, |pool| conditions::set_all(pool, &["Updated"], TRUE))),
    (OIDC_CLIENTS, reconcile_oidc_client),
    (NODE_DRIVERS, drivers::reconcile),
    (CLUSTER_DRIVERS, drivers::reconcile),
    (REPOSITORIES, catalogs::reconcile_repository),
    (OPERATIONS, catalogs::reconcile_operation),
];

/// The cleanup functions that run before an object with a deletion timestamp is removed.
const FINALIZERS: &[(Resource, Controller)] = &[
    (CLUSTERS, clusters::finalize),
    (CLUSTERS_V2, provisioning::finalize),
    (PROJECTS, projects::finalize_project),
    (NAMESPACES, projects::finalize_namespace),
    (USERS, finalize_user),
    (GLOBAL_ROLES, finalize_global_role),
    (EKS_CONFIGS, hosted::finalize_config),
    (AKS_CONFIGS, hosted::finalize_config),
    (GKE_CONFIGS, hosted::finalize_config),
];

impl Rancher {
    /// Reconciles the objects that are due, and advances the clock. Each request is one tick.
    pub fn tick(&mut self) {
        while let Some((_, key)) = self.work_queue.pop_front_if(|(due, _)| *due <= self.ticks) {
            reconcile(self, &key);
        }
        self.uncached.retain(|(last_tick, _)| *last_tick > self.ticks);
        self.ticks += 1;
    }

    /// Reconciles each enqueued object once. Returns `false` if the queue was empty.
    pub fn step(&mut self) -> bool {
        let queued = std::mem::take(&mut self.work_queue);
        for (_, key) in &queued {
            reconcile(self, key);
        }
        !queued.is_empty()
    }

    pub fn run_until_idle(&mut self) {
        while self.step() {}
        self.uncached.clear();
    }
}

fn reconcile(rancher: &mut Rancher, key: &Key) {
    let Some(object) = rancher.store.get(key).cloned() else { return };
    let table = if is_being_deleted(&object) { FINALIZERS } else { CONTROLLERS };
    if let Some((_, controller)) = table.iter().find(|(resource, _)| *resource == key.resource) {
        controller(rancher, key, &object);
    }
    if is_being_deleted(&object) && !is_deletion_blocked(rancher, key, &object) {
        rancher.store.remove(key);
        let namespace = Key::new(&key.cluster, NAMESPACES, "", &key.namespace);
        if rancher.store.get(&namespace).is_some_and(is_being_deleted) {
            rancher.enqueue(&namespace);
        }
    }
}

/// Whether a finalizer blocks the deletion of `object` or, for a namespace, of an object in it.
fn is_deletion_blocked(rancher: &Rancher, key: &Key, object: &Value) -> bool {
    let mut cluster_objects = ALL.iter().flat_map(|resource| rancher.store.list(&key.cluster, *resource));
    let blocks_namespace =
        |(member, object): (Key, &Value)| member.namespace == key.name && has_blocking_finalizer(object);
    has_blocking_finalizer(object) || (key.resource == NAMESPACES && cluster_objects.any(blocks_namespace))
}

/// Binds the creator of a new cluster or project to `role`. `binding` has the field that names that object.
fn bind_creator(
    rancher: &mut Rancher,
    resource: Resource,
    namespace: &str,
    object: &Value,
    role: &str,
    mut binding: Value,
) {
    let creator = &object["metadata"]["annotations"][CREATOR_ID];
    if creator.is_string() {
        binding.merge(&json!({"userName": creator, "roleTemplateName": role}));
        rancher.create_if_absent(&Key::new(LOCAL, resource, namespace, &format!("creator-{role}")), binding);
    }
}

/// The webhook makes a global role the owner of its bindings, so they are garbage-collected with it.
fn finalize_global_role(rancher: &mut Rancher, role: &Key, _: &Value) {
    if rancher.options.webhook {
        delete_where(rancher, LOCAL, GLOBAL_BINDINGS, |_, binding| binding["globalRoleName"] == *role.name);
    }
}

fn delete_where(rancher: &mut Rancher, cluster: &str, resource: Resource, is_selected: impl Fn(&Key, &Value) -> bool) {
    let selected = rancher.store.list(cluster, resource).filter(|(key, object)| is_selected(key, object));
    for key in selected.map(|(key, _)| key).collect::<Vec<_>>() {
        rancher.delete(&key);
    }
}

/// Sets both `userName` and `userPrincipalName` on the binding of a local user.
fn reconcile_binding(rancher: &mut Rancher, key: &Key, binding: &Value) {
    let by_principal = binding["userPrincipalName"].get_string().strip_prefix("local://");
    let Some(user) = by_principal.or(binding["userName"].as_str()).filter(|user| !user.is_empty()) else { return };
    rancher
        .edit(key, |binding| binding.merge(&json!({"userName": user, "userPrincipalName": format!("local://{user}")})));
}

fn finalize_user(rancher: &mut Rancher, user: &Key, _: &Value) {
    rancher.passwords.remove(&user.name);
    for resource in [TOKENS, GLOBAL_BINDINGS, CLUSTER_BINDINGS, PROJECT_BINDINGS] {
        delete_where(rancher, LOCAL, resource, |_, owned| {
            owned["userId"] == *user.name || owned["userName"] == *user.name
        });
    }
}

fn reconcile_oidc_client(rancher: &mut Rancher, key: &Key, client: &Value) {
    if client["status"]["clientID"].is_string() {
        return;
    }
    let (id, secret) = (format!("client-{}", rancher.generate_random_string(10)), rancher.generate_random_string(56));
    let secret_key = Key::new(LOCAL, SECRETS, "cattle-oidc-client-secrets", &id);
    rancher.create_if_absent(&secret_key, json!({"type": "Opaque", "data": {"client-secret-1": to_base64(&secret)}}));
    let status = json!({"clientID": id, "clientSecrets": {"client-secret-1": {"lastFiveCharacters": secret[51..]}}});
    rancher.edit(key, |client| client.put(&["status"], status));
}
