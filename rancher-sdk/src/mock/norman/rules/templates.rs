//! The RKE1 types: node templates and pools, and the revisions of a cluster template.

use serde_json::{Value, json};

use super::drivers::get_submitted_driver;
use super::{Rules, Write};
use crate::mock::error::{ApiError, ApiResult};
use crate::mock::json::Json;
use crate::mock::message::Response;
use crate::mock::norman::RequestContext;
use crate::mock::rancher::Rancher;
use crate::mock::resources::{CLUSTER_TEMPLATES, NODE_POOLS, NODE_TEMPLATES, SECRETS};
use crate::mock::store::{Key, LOCAL};

pub(in crate::mock::norman) struct NodeTemplates;

impl Rules for NodeTemplates {
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        let driver = get_submitted_driver(write, "Config")?.to_owned();
        if let Some(id) = write.submitted["cloudCredentialId"].as_str().filter(|id| !id.is_empty()) {
            // Remove the keys that the cloud credential supplies from the template.
            for (key, _) in rancher.get(&Key::new_local(SECRETS, id))?["data"].iter_entries() {
                write.object.delete(&[&format!("{driver}Config"), key.rsplit('-').next().unwrap_or_default()]);
            }
        }
        write.object.put(&["driver"], driver);
        Ok(())
    }

    fn check_delete(&self, rancher: &Rancher, _: &RequestContext, key: &Key) -> ApiResult<()> {
        if rancher.store.list(LOCAL, NODE_POOLS).any(|(_, pool)| pool["spec"]["nodeTemplateName"] == key.format_id(':'))
        {
            return Err(ApiError::new(405, "MethodNotAllow", "Template is in use by a node pool."));
        }
        Ok(())
    }
}

pub(in crate::mock::norman) struct NodePools;

impl Rules for NodePools {
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        let template = rancher.get(&Key::new_local(NODE_TEMPLATES, write.object["nodeTemplateId"].get_string()))?;
        write.object.put(&["driver"], template["status"]["driver"].clone());
        Ok(())
    }
}

pub(in crate::mock::norman) struct TemplateRevisions;

fn get_template_key(revision: &Value) -> Key {
    Key::new_local(CLUSTER_TEMPLATES, revision["spec"]["clusterTemplateName"].get_string())
}

impl Rules for TemplateRevisions {
    fn admit_write(&self, rancher: &mut Rancher, _: &RequestContext, write: &mut Write) -> ApiResult<()> {
        if !write.submitted["clusterConfig"].is_object() {
            return Err(ApiError::new(422, "MissingRequired", "a revision's clusterConfig is required"));
        }
        let template = Key::new_local(CLUSTER_TEMPLATES, write.object["clusterTemplateId"].get_string());
        rancher.get(&template)?;
        if write.is_create {
            write.object.put(&["labels"], json!({"io.cattle.field/clusterTemplateId": template.name}));
        }
        Ok(())
    }

    /// A template's first revision becomes its default.
    fn after_create(&self, rancher: &mut Rancher, key: &Key) {
        let Some(template) = rancher.store.get(key).map(get_template_key) else { return };
        rancher.edit(&template, |template| {
            if template["spec"]["defaultRevisionName"].get_string().is_empty() {
                template.put(&["spec", "defaultRevisionName"], key.format_id(':'));
            }
        });
    }

    fn check_delete(&self, rancher: &Rancher, _: &RequestContext, key: &Key) -> ApiResult<()> {
        let template = rancher.store.get(&get_template_key(rancher.get(key)?));
        if template.is_some_and(|template| template["spec"]["defaultRevisionName"] == key.format_id(':')) {
            return Err(ApiError::new(403, "PermissionDenied", "a template's default revision cannot be deleted"));
        }
        Ok(())
    }

    fn list_actions(&self, revision: &Value) -> &'static [&'static str] {
        if revision["enabled"] == false { &["enable"] } else { &["disable"] }
    }

    fn run_action(&self, rancher: &mut Rancher, _: &RequestContext, key: &Key, action: &str) -> ApiResult {
        if !matches!(action, "enable" | "disable") {
            return Err(ApiError::invalid_action(action));
        }
        rancher.edit(key, |revision| revision.put(&["spec", "enabled"], action == "enable"));
        Ok(Response::from_status(204))
    }
}
