//! A team's set-up on the cluster `local`, as one set of 86 objects: 5 projects, 20 namespaces with
//! a secret each, 10 users, their 30 bindings, and a setting.
//!
//!     cargo run --example platform -- [--diff] [--prune] [--destroy]
//!
//! A second run writes nothing. `--diff` only shows what a run would do, `--prune` also removes what
//! a previous run created and this one no longer declares, and `--destroy` removes it all and waits.

use std::process::ExitCode;

use rancher_sdk::models::{GlobalRoleBinding, Namespace, Project, ProjectRoleTemplateBinding, SecretV2, Setting, User};
use rancher_sdk::{Client, ObjectSet, Report, Wait};
use rancher_sdk_examples::{Arguments, Outcome, Rancher, exit};

const CLUSTER: &str = "local";

#[tokio::main]
async fn main() -> ExitCode {
    exit(run_example().await)
}

async fn run_example() -> Outcome {
    let arguments = Arguments::read("[--diff] [--prune] [--destroy]")?;
    if arguments.has("--destroy") && arguments.has("--diff") {
        return Err("--diff cannot be combined with --destroy".into());
    }
    let rancher = Rancher::connect().await?;
    let mut set = build_platform_set(&rancher.client);
    if arguments.has("--prune") {
        set = set.with_pruning(Wait::default());
    }

    if arguments.has("--diff") {
        return print_report(set.diff().await);
    }
    if rancher.mock.is_some() {
        print_report(set.apply().await)?;
        println!("The mock starts empty each time, so here is the second run:");
    }
    print_report(if arguments.has("--destroy") { set.destroy(Wait::default()).await } else { set.apply().await })
}

fn build_platform_set(client: &Client) -> ObjectSet {
    let mut set = ObjectSet::new(client, "platform");
    let projects: Vec<_> = (0..5)
        .map(|n| set.add(&client.api(), &Project::builder().cluster_id(CLUSTER).name(format!("team-{n}")).build()))
        .collect();

    let mut users = Vec::new();
    for n in 0..10 {
        let user = User::builder().username(format!("member-{n}")).password(format!("example-password-{n}")).build();
        let user = set.add(&client.api(), &user);
        set.add(&client.api(), &GlobalRoleBinding::builder().global_role_id("user").user_id(user.id()).build());
        users.push(user);
    }

    for n in 0..20 {
        let (project, user) = (&projects[n % 5], &users[n % 10]);
        let namespace = Namespace::builder().name(format!("app-{n}")).project_id(project.id()).build();
        let namespace = set.add(&client.cluster_api(CLUSTER), &namespace);

        let login = SecretV2::builder()
            .namespace(namespace.id())
            .name("login")
            .string_data([("password", format!("example-{n}"))])
            .build();
        set.add(&client.cluster_api(CLUSTER), &login);

        let role = if n < 10 { "project-member" } else { "read-only" };
        let binding = ProjectRoleTemplateBinding::builder()
            .name(format!("member-{n}"))
            .project_id(project.id())
            .role_template_id(role)
            .user_id(user.id())
            .build();
        set.add(&client.api(), &binding);
    }

    set.add(&client.api(), &Setting::builder().name("ui-pl").value("Example").build());
    set
}

fn print_report(report: Report) -> Outcome {
    print!("{report}");
    Ok(report.check()?)
}
