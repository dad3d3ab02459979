//! Pruning finds a project's objects by the annotations on their Secrets, which only a real server can confirm.

use rancher_sdk::models::*;
use rancher_sdk::{Check, Client, Error, ObjectSet, Outcome};

use crate::suite::{NAMESPACE, Suite, TestResult, create_wait, require};

pub async fn run_cases(suite: &Suite) {
    suite.run_case("pruning in a project", check_project_pruning(&suite.client, &suite.project, NAMESPACE)).await;
}

pub async fn check_project_pruning(client: &Client, project: &str, namespace: &str) -> TestResult {
    let generated = rcgen::generate_simple_self_signed(["example.com".to_owned()])?;
    let (certs, key) = (generated.cert.pem(), generated.signing_key.serialize_pem());
    let (data, credentials) = ([("a", "MQ==")], [("example.com", RegistryCredential::default().with_username("me"))]);

    let mut set = ObjectSet::new(client, "live-pruned");
    let secret = ProjectSecret::builder().data(data).name("pruned-1").project_id(project);
    set.add(&client.project_api(project), &secret.build());
    let secret = NamespacedSecret::builder().data(data).name("pruned-2").namespace_id(namespace).project_id(project);
    set.add(&client.project_api(project), &secret.build());
    let tls = Certificate::builder().certs(&certs).key(&key).name("pruned-3").project_id(project);
    set.add(&client.project_api(project), &tls.build());
    let tls = NamespacedCertificate::builder().certs(certs).key(key).name("pruned-4").namespace_id(namespace);
    set.add(&client.project_api(project), &tls.project_id(project).build());
    let registry = Registry::builder().name("pruned-5").project_id(project).registries(credentials.clone());
    set.add(&client.project_api(project), &registry.build());
    let registry = NamespacedRegistry::builder().name("pruned-6").namespace_id(namespace).project_id(project);
    set.add(&client.project_api(project), &registry.registries(credentials).build());
    set.apply().await.check()?;

    let emptied = ObjectSet::new(client, "live-pruned").with_pruning(create_wait());
    // A list can lag behind a write.
    let poll_deletion_count = || async {
        let report = emptied.diff().await;
        report.check()?;
        Ok::<_, Error>(if report.count(Outcome::Deleted) == 6 {
            Check::Done(())
        } else {
            Check::Pending(report.to_string())
        })
    };
    create_wait().poll_until("the plan to delete six objects", poll_deletion_count).await?;
    emptied.apply().await.check()?;
    let report = set.diff().await;
    require(report.count(Outcome::Created) == 6, format!("expected all six objects to be pruned:\n{report}"))
}
