//! Finds the objects that a deletion cascades to, and the objects that use the deleted object.

use std::collections::HashSet;

use futures::future::try_join_all;
use serde_json::Value;

use super::inventory::{Inventory, has_never_connected};
use crate::api::{ApiScope, Endpoint};
use crate::resource::Cascade;
use crate::resource::cascade::is_deleted_with_project;
use crate::resource::kind::{ResourceKind, format_machine_config_type};
use crate::set::step::{StoredObject, get_uid};
use crate::set::usage::{UsageKey, list_used_keys};
use crate::{ErrorKind, ResourceType, Result, object};

/// A type with at most this many objects in a cluster is listed once for all namespaces, in one page.
const MAX_CLUSTER_WIDE_COUNT: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::set) enum Relation {
    /// The deletion cascades to the dependent, which has its own data or workload.
    Content,
    /// The deletion cascades to the dependent, which has no use without the object, such as the binding of a user.
    Attachment,
    /// The dependent remains and requires the object, as a cluster requires its cloud credential.
    Consumer,
}

pub(in crate::set) struct Dependent {
    pub object: StoredObject,
    pub relation: Relation,
}

pub(in crate::set) struct DependentSearch<'a> {
    pub inventory: &'a Inventory,
    /// The UIDs of the objects that the plan deletes itself. They are not returned.
    pub deleted_uids: &'a HashSet<String>,
    pub includes_attachments: bool,
}

impl DependentSearch<'_> {
    pub async fn find_dependents(&self, endpoint: &Endpoint, stored: &Value) -> Result<Vec<Dependent>> {
        let id = object::get_id(stored).unwrap_or_default().replace('/', ":");
        let cluster_bindings = ["clusterRoleTemplateBinding"];
        let role_bindings = ["clusterRoleTemplateBinding", "projectRoleTemplateBinding"];
        let mut dependents = match endpoint.resource.rules.cascade {
            Cascade::ProjectNamespaces => self.find_project_contents(&id).await?,
            Cascade::NamespaceContents => self.find_namespace_contents(endpoint, &id).await?,
            Cascade::ClusterContents | Cascade::ProvisionedCluster => {
                let id = object::get_string(stored, "/status/clusterName").unwrap_or(&id);
                let mut projects = self.find_referrers(&["project"], "clusterId", id, Relation::Content).await?;
                for Dependent { object, relation } in &mut projects {
                    if (object.endpoint.resource.rules.is_built_in)(&object.value) {
                        *relation = Relation::Attachment;
                    }
                }
                projects.extend(self.find_referrers(&cluster_bindings, "clusterId", id, Relation::Attachment).await?);
                projects
            }
            Cascade::UserResources => {
                let types = ["globalRoleBinding", role_bindings[0], role_bindings[1]];
                self.find_referrers(&types, "userId", &id, Relation::Attachment).await?
            }
            Cascade::RoleTemplateBindings => {
                self.find_referrers(&role_bindings, "roleTemplateId", &id, Relation::Content).await?
            }
            Cascade::GlobalRoleBindings => {
                self.find_referrers(&["globalRoleBinding"], "globalRoleId", &id, Relation::Content).await?
            }
            Cascade::TemplateRevisions => {
                self.find_referrers(&["clusterTemplateRevision"], "clusterTemplateId", &id, Relation::Content).await?
            }
            Cascade::DriverObjects => {
                let type_name = format_machine_config_type(object::get_name(stored).unwrap_or_default());
                self.select_dependents(&create_steve_endpoint(endpoint, type_name), Relation::Content, |_| true).await?
            }
            Cascade::CustomResources => {
                let [group, kind] = ["/spec/group", "/spec/names/kind"].map(|key| object::get_string(stored, key));
                let type_name = format!("{}.{}", group.unwrap_or_default(), kind.unwrap_or_default().to_lowercase());
                self.select_dependents(&create_steve_endpoint(endpoint, type_name), Relation::Content, |_| true).await?
            }
            // Copies and owned objects are derived from the object. Machines and volumes are its own losses.
            Cascade::None | Cascade::SecretCopies | Cascade::OwnedObjects | Cascade::Machines | Cascade::Volume => {
                Vec::new()
            }
        };
        dependents.extend(self.find_consuming_clusters(endpoint, stored).await?);
        dependents.sort_by_cached_key(|Dependent { object, .. }| {
            (object.get_name().to_string(), get_uid(&object.value).to_owned())
        });
        Ok(dependents)
    }

    async fn find_project_contents(&self, project_id: &str) -> Result<Vec<Dependent>> {
        let create_endpoint =
            |name, place| Endpoint::new(self.inventory.client.clone(), ResourceType::norman(name), place);
        let secrets_endpoint = create_endpoint("secret", ApiScope::Project(project_id.to_owned()));
        let cluster_id = secrets_endpoint.scope.get_cluster_id().unwrap_or_default();
        let namespaces_endpoint = create_endpoint("namespace", ApiScope::Cluster(cluster_id.to_owned()));
        let find_bindings =
            self.find_referrers(&["projectRoleTemplateBinding"], "projectId", project_id, Relation::Attachment);
        if let Err(error) = self.inventory.check_is_online(&namespaces_endpoint).await {
            // Until a cluster has connected, `/v3` serves neither its namespaces nor its projects' secrets.
            let cluster = self.inventory.get_cluster(cluster_id).await?;
            return if has_never_connected(&cluster) { find_bindings.await } else { Err(error) };
        }
        let find_namespaces = async {
            let is_in_project = |namespace: &Value| is_deleted_with_project(namespace, project_id);
            let mut dependents = self.select_dependents(&namespaces_endpoint, Relation::Content, is_in_project).await?;
            let names = dependents.iter().filter_map(|namespace| object::get_id(&namespace.object.value));
            let searches: Vec<_> = names.map(|name| self.find_namespace_contents(&namespaces_endpoint, name)).collect();
            let contents = try_join_all(searches).await?;
            dependents.extend(contents.into_iter().flatten());
            Ok(dependents)
        };
        let (namespaces, secrets, bindings) = futures::try_join!(
            find_namespaces,
            self.select_dependents(&secrets_endpoint, Relation::Content, |_| true),
            find_bindings,
        )?;
        Ok([namespaces, secrets, bindings].into_iter().flatten().collect())
    }

    /// Steve's `count` object reports which types, including custom ones, have objects in each namespace.
    async fn find_namespace_contents(&self, endpoint: &Endpoint, namespace: &str) -> Result<Vec<Dependent>> {
        let counts = self.inventory.get(&create_steve_endpoint(endpoint, "counts".to_owned()), "count").await?;
        let mut collections = Vec::new();
        for (type_name, counts) in counts["counts"].as_object().into_iter().flatten() {
            let is_present = counts["namespaces"][namespace]["count"].as_u64().is_some_and(|count| count > 0);
            let collection = is_present.then(|| create_steve_endpoint(endpoint, type_name.clone()));
            if let Some(collection) =
                collection.filter(|collection| collection.resource.get_kind() != ResourceKind::Auxiliary)
            {
                let is_large = counts["summary"]["count"].as_u64().is_none_or(|count| count > MAX_CLUSTER_WIDE_COUNT);
                let namespace = is_large.then(|| namespace.to_owned());
                collections.push(Endpoint { namespace, ..collection });
            }
        }
        let uninstalled_ids = &self.list_uninstalled_releases(&collections).await?;
        let mut searches = Vec::new();
        for collection in &collections {
            let is_volume = matches!(collection.resource.rules.cascade, Cascade::Volume);
            // A volume counts as content even if it is derived from another object.
            let is_content = move |value: &Value| {
                object::get_namespace(value) == Some(namespace)
                    && (is_volume || !(is_derived_object(value) || is_part_of_release(value, uninstalled_ids)))
            };
            searches.push(self.select_dependents(collection, Relation::Content, is_content));
        }
        Ok(try_join_all(searches).await?.into_iter().flatten().collect())
    }

    /// Returns the IDs of the Helm releases in `collections` that the plan uninstalls.
    async fn list_uninstalled_releases(&self, collections: &[Endpoint]) -> Result<HashSet<String>> {
        let Some(endpoint) =
            collections.iter().find(|endpoint| endpoint.resource.get_kind() == ResourceKind::HelmRelease)
        else {
            return Ok(HashSet::new());
        };
        let apps = self.inventory.list(endpoint).await?;
        let apps = apps.get_objects().iter().filter(|app| self.deleted_uids.contains(get_uid(app)));
        Ok(apps.filter_map(object::get_id).map(str::to_owned).collect())
    }

    async fn find_consuming_clusters(&self, endpoint: &Endpoint, stored: &Value) -> Result<Vec<Dependent>> {
        let provisioned = || create_steve_endpoint(endpoint, "provisioning.cattle.io.cluster".to_owned());
        let collections = match endpoint.resource.get_kind() {
            ResourceKind::CloudCredential => vec![provisioned(), self.inventory.get_norman_endpoint("cluster")],
            ResourceKind::MachineConfig => vec![provisioned()],
            _ => return Ok(Vec::new()),
        };
        let (key, mut consumers) = (UsageKey::from_object(endpoint, stored), Vec::new());
        for clusters in &collections {
            let is_consumer =
                |cluster: &Value| key.as_ref().is_some_and(|key| list_used_keys(clusters, cluster).contains(key));
            consumers.extend(self.select_dependents(clusters, Relation::Consumer, is_consumer).await?);
        }
        Ok(consumers)
    }

    /// Returns the objects of the `/v3` types `type_names` that have `id` under `key`.
    async fn find_referrers(
        &self,
        type_names: &[&'static str],
        key: &str,
        id: &str,
        relation: Relation,
    ) -> Result<Vec<Dependent>> {
        let endpoints: Vec<_> = type_names.iter().map(|name| self.inventory.get_norman_endpoint(name)).collect();
        let mut searches = Vec::new();
        for endpoint in &endpoints {
            searches.push(self.select_dependents(endpoint, relation, move |value| value[key] == id));
        }
        Ok(try_join_all(searches).await?.into_iter().flatten().collect())
    }

    async fn select_dependents(
        &self,
        endpoint: &Endpoint,
        relation: Relation,
        is_selected: impl Fn(&Value) -> bool,
    ) -> Result<Vec<Dependent>> {
        if relation == Relation::Attachment && !self.includes_attachments {
            return Ok(Vec::new());
        }
        let index = match self.inventory.list(endpoint).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(Vec::new()),
            Err(error) if error.is_forbidden() && relation == Relation::Attachment => return Ok(Vec::new()),
            result => result?,
        };
        // A cluster needs its credential and machine configs until its deletion has finished.
        let is_remaining = |value: &Value| {
            !self.deleted_uids.contains(get_uid(value))
                && (relation == Relation::Consumer || !object::is_being_deleted(value))
        };
        let selected = index.get_objects().iter().filter(|value| is_selected(value) && is_remaining(value));
        let create_object = |value: &Value| StoredObject { endpoint: endpoint.clone(), value: value.clone() };
        Ok(selected.map(|value| Dependent { object: create_object(value), relation }).collect())
    }
}

/// Creates the endpoint of a `/v1` type in the cluster of `endpoint`.
fn create_steve_endpoint(endpoint: &Endpoint, type_name: String) -> Endpoint {
    Endpoint::new(endpoint.client.clone(), ResourceType::steve(type_name), endpoint.scope.clone())
}

/// Whether `stored` is an object, or a record, of one of the Helm releases with these `app_ids`.
fn is_part_of_release(stored: &Value, app_ids: &HashSet<String>) -> bool {
    let get_annotation = |key| object::get_annotation(stored, key);
    let record_name = object::get_label(stored, "name").filter(|_| object::get_label(stored, "owner") == Some("helm"));
    let release = (get_annotation("meta.helm.sh/release-namespace").zip(get_annotation("meta.helm.sh/release-name")))
        .or_else(|| object::get_namespace(stored).zip(record_name));
    release.is_some_and(|(namespace, name)| app_ids.contains(&format!("{namespace}/{name}")))
}

/// Whether a controller generated `stored` from another object.
pub(crate) fn is_derived_object(stored: &Value) -> bool {
    let has_owner = stored["metadata"]["ownerReferences"].as_array().is_some_and(|owners| !owners.is_empty());
    has_owner
        || object::get_name(stored) == Some("kube-root-ca.crt")
        || stored["_type"] == "kubernetes.io/service-account-token"
        || object::get_annotation(stored, "secret.user.cattle.io/secret") == Some("true")
}
