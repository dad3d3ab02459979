//! RKE1's node templates and cluster templates.

use std::pin::pin;

use crate::error::build_response_error;
use crate::models::{ClusterTemplate, ClusterTemplateRevision, NodeTemplate};
use crate::{Api, Check, Result, StatusCode, Wait};

impl Api<NodeTemplate> {
    /// Deletes a template once no pool or node uses it, and waits until the deletion finishes.
    pub async fn delete_when_unused(&self, id: &str, wait: impl Into<Wait>) -> Result<()> {
        let wait = wait.into().with_shared_deadline();
        let attempt = || async {
            match self.delete(id).await {
                Err(error) if error.status() == Some(StatusCode::METHOD_NOT_ALLOWED) => {
                    Ok(Check::pending(error.message()))
                }
                result => result.map(|_| Check::Done(())),
            }
        };
        wait.poll_until(&format!("nodeTemplate {id} to be unused"), attempt).await?;
        self.wait_gone(id, wait).await
    }
}

impl Api<ClusterTemplateRevision> {
    /// Makes a revision the default of its template, and returns the template.
    ///
    /// A template's first revision is its initial default. The default revision cannot be deleted.
    #[doc(alias = "default_revision_id")]
    pub async fn make_default(&self, id: &str) -> Result<ClusterTemplate> {
        let call = async {
            let template_id = self.get(id).await?.cluster_template_id;
            let template_id =
                template_id.ok_or_else(|| build_response_error(format!("revision {id} has no clusterTemplateId")))?;
            let patch = ClusterTemplate::default().with_default_revision_id(id);
            self.client().api::<ClusterTemplate>().update(&template_id, &patch).await
        };
        self.run_with_deadline(pin!(call)).await
    }
}
