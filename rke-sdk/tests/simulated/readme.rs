//! The output of `rke plan` that the manual shows.

use crate::{open_cluster, start_cluster};

#[tokio::test]
async fn plan_output_matches_readme_and_manual() {
    let roles = ["etcd, controlplane, worker"];
    let simulation = start_cluster(&roles).await;
    let settings = "services: {kubelet: {extra_args: {max-pods: 200}}}";
    let plan = open_cluster(&simulation, &roles, settings).plan().await.unwrap();

    let expected = format!("$ rke plan\n{plan}\n```");
    for page in [include_str!("../../../README.md"), include_str!("../../../docs/plan.md")] {
        assert!(page.replace("\r\n", "\n").contains(&expected), "the page must contain:\n{expected}");
    }
}
