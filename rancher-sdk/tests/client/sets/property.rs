//! Random sequences of declarations, foreign edits, clones and failures.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proptest::{array, collection, option, sample};
use rancher_sdk::Plan;

use super::*;

const NAMESPACES: &str = "/v1/namespaces";
const CONFIG_MAPS: &str = "/v1/configmaps";
const PROJECTS: &str = "/v1/management.cattle.io.projects";
const COLLECTIONS: [&str; 5] = [
    NAMESPACES,
    CONFIG_MAPS,
    PROJECTS,
    "/v1/management.cattle.io.users",
    "/v1/management.cattle.io.projectroletemplatebindings",
];
const LABEL_KEYS: [&str; 2] = ["first", "example.com/second"];
const FAULT_PREFIXES: [&str; 6] = ["/", "/v1/", "/v3/projects", "/v3/users", "/v3/cluster/local/", "/v1/counts"];

/// Bit `n` says whether `LABEL_KEYS[n]` is declared.
type LabelMask = u8;

#[derive(Clone, Debug)]
struct Declaration {
    projects: [Option<LabelMask>; 2],
    /// The index of the project, and the labels.
    namespaces: [Option<(usize, LabelMask)>; 3],
    /// One in each namespace, or in `default` if that is not declared.
    config_maps: [Option<LabelMask>; 3],
    /// The version of the password, and the index of the project that the user is bound in.
    user: Option<(u8, usize)>,
}

#[derive(Clone, Debug)]
enum ForeignEdit {
    AddLabel(sample::Index),
    CreateNamespace { project: sample::Index, name_index: usize },
    CreateConfigMap { namespace: sample::Index, name_index: usize },
    Clone(sample::Index),
}

#[derive(Clone, Debug)]
enum Failure {
    MistypedCluster,
    Request { status: u16, method: &'static str, prefix: &'static str, skipped_count: u64, is_handled: bool },
}

#[derive(Clone, Debug)]
struct Round {
    edits: Vec<ForeignEdit>,
    declaration: Declaration,
    failure: Option<Failure>,
    is_destroy: bool,
}

fn generate_round() -> impl Strategy<Value = Round> {
    let index = any::<sample::Index>;
    let edit = prop_oneof![
        index().prop_map(ForeignEdit::AddLabel),
        (index(), 0..5_usize).prop_map(|(project, name_index)| ForeignEdit::CreateNamespace { project, name_index }),
        (index(), 0..5_usize)
            .prop_map(|(namespace, name_index)| ForeignEdit::CreateConfigMap { namespace, name_index }),
        index().prop_map(ForeignEdit::Clone),
    ];
    let declaration = (
        array::uniform(option::weighted(0.7, 0..4_u8)),
        array::uniform(option::weighted(0.6, (0..2_usize, 0..4_u8))),
        array::uniform(option::of(0..4_u8)),
        option::of((0..2_u8, 0..2_usize)),
    )
        .prop_map(|(projects, namespaces, config_maps, user)| Declaration {
            projects,
            namespaces,
            config_maps,
            user,
        });
    let (statuses, methods) =
        (sample::select(&[422, 500, 503][..]), sample::select(&["GET", "POST", "PUT", "DELETE"][..]));
    let request = (statuses, methods, sample::select(&FAULT_PREFIXES[..]), 0..3_u64, any::<bool>()).prop_map(
        |(status, method, prefix, skipped_count, is_handled)| Failure::Request {
            status,
            method,
            prefix,
            skipped_count,
            is_handled,
        },
    );
    let failure = option::weighted(0.4, prop_oneof![1 => Just(Failure::MistypedCluster), 4 => request]);
    (collection::vec(edit, 0..3), declaration, failure, proptest::bool::weighted(0.15))
        .prop_map(|(edits, declaration, failure, is_destroy)| Round { edits, declaration, failure, is_destroy })
}

fn create_labels(mask: LabelMask) -> Vec<(&'static str, &'static str)> {
    (0..).zip(LABEL_KEYS).filter(|(bit, _)| mask & (1 << bit) != 0).map(|(_, key)| (key, "declared")).collect()
}

/// The set, and the label mask of each member.
fn create_set(client: &Client, declaration: &Declaration, cluster_id: &str) -> (ObjectSet, Vec<LabelMask>) {
    // A namespace that is moved out of its project loses the project's quota and network isolation, which needs approval.
    let mut set = create_pruning_set(client).with_approval(parse_approval("security-setting"));
    let mut masks = Vec::new();
    let mut project_ids = [None, None];
    for (index, mask) in declaration.projects.iter().enumerate().filter_map(|(index, mask)| Some((index, (*mask)?))) {
        let project = Project::builder().cluster_id(cluster_id).name(format!("project-{index}")).build();
        project_ids[index] = Some(set.add(&client.api(), &project.with_labels(create_labels(mask))).id().to_owned());
        masks.push(mask);
    }
    for (index, (namespace, config_map_mask)) in declaration.namespaces.iter().zip(declaration.config_maps).enumerate()
    {
        let name = if namespace.is_some() { format!("namespace-{index}") } else { "default".to_owned() };
        if let Some((project_index, mask)) = *namespace {
            let mut namespace = Namespace::default().with_name(&name).with_labels(create_labels(mask));
            namespace.project_id = project_ids[project_index].clone();
            set.add(&client.cluster_api(cluster_id), &namespace);
            masks.push(mask);
        }
        if let Some(mask) = config_map_mask {
            let map = build_config_map(&format!("map-{index}"), &[("key", "value")]).with_namespace(name);
            set.add(&client.cluster_api(cluster_id), &map.with_labels(create_labels(mask)));
            masks.push(mask);
        }
    }
    if let Some((version, project_index)) = declaration.user {
        let user = set
            .add(&client.api(), &User::builder().username("ann").password(format!("long-password-{version}")).build());
        if let Some(project_id) = &project_ids[project_index] {
            let binding =
                ProjectRoleTemplateBinding::builder().project_id(project_id).role_template_id("read-only").build();
            set.add(&client.api(), &binding.with_user_id(user.id()));
        }
    }
    (set, masks)
}

/// The stored objects with their collections, by UID, without the backing namespaces of projects.
fn take_snapshot(mock: &MockRancher) -> BTreeMap<String, (&'static str, Value)> {
    mock.settle();
    let mut snapshot = BTreeMap::new();
    for collection in COLLECTIONS {
        for object in get_stored(mock, collection)["data"].as_array().unwrap() {
            let name = object["metadata"]["name"].as_str().unwrap();
            if collection != NAMESPACES || !(name.starts_with("p-") || name.starts_with("local-p-")) {
                snapshot.insert(object["metadata"]["uid"].as_str().unwrap().to_owned(), (collection, object.clone()));
            }
        }
    }
    snapshot
}

fn list_planned_deletions(plan: &Plan) -> BTreeSet<String> {
    let deletions = plan.entries.iter().filter(|entry| entry.action == Action::Delete && entry.error.is_none());
    deletions.flat_map(|entry| entry.cascade.iter().map(|object| &object.uid).chain(&entry.uid)).cloned().collect()
}

/// The objects and labels that other writers have stored.
#[derive(Default)]
struct ForeignState {
    object_uids: BTreeSet<String>,
    labelled_uids: BTreeSet<String>,
    clone_count: usize,
}

impl ForeignState {
    fn apply_edit(&mut self, mock: &MockRancher, edit: &ForeignEdit) {
        let snapshot = take_snapshot(mock);
        let pick = |collections: &[&str], index: &sample::Index| {
            let is_candidate = |(collection, object): &&(&str, Value)| {
                let is_annotated = object["metadata"]["annotations"]["rancher-sdk/set"].is_string();
                collections.contains(collection)
                    && (is_annotated || object["id"] == "default" || object["spec"]["displayName"] == "Default")
            };
            let candidates: Vec<_> = snapshot.values().filter(is_candidate).collect();
            (*index.get(&candidates)).clone()
        };
        let post = |collection: &str, body: Value| mock.call("POST", collection, Some(body)).json();
        let created = match edit {
            ForeignEdit::AddLabel(index) => {
                let (collection, mut object) = pick(&[NAMESPACES, CONFIG_MAPS, PROJECTS], index);
                object["metadata"]["labels"]["foreign"] = "yes".into();
                self.labelled_uids.insert(object["metadata"]["uid"].as_str().unwrap().to_owned());
                call_mock(mock, "PUT", &format!("{collection}/{}", object["id"].as_str().unwrap()), object.clone());
                return;
            }
            // The name can be one that the set declares later, and then adopts.
            ForeignEdit::CreateNamespace { project, name_index } => {
                let project_id = pick(&[PROJECTS], project).1["id"].as_str().unwrap().replace('/', ":");
                post(
                    "/v3/cluster/local/namespaces",
                    json!({"name": format!("namespace-{name_index}"), "projectId": project_id}),
                )
            }
            ForeignEdit::CreateConfigMap { namespace, name_index } => {
                let metadata =
                    json!({"name": format!("map-{name_index}"), "namespace": pick(&[NAMESPACES], namespace).1["id"]});
                post(CONFIG_MAPS, json!({"metadata": metadata}))
            }
            ForeignEdit::Clone(index) => {
                let (collection, mut object) = pick(&[NAMESPACES, CONFIG_MAPS, PROJECTS], index);
                self.clone_count += 1;
                let (name, metadata) = (format!("clone-{}", self.clone_count), object["metadata"].take());
                let mut clone = json!({"metadata": {"name": name, "namespace": metadata["namespace"], "annotations": metadata["annotations"]}});
                if collection == PROJECTS {
                    clone["spec"] = json!({"displayName": name, "clusterName": "local"});
                }
                post(collection, clone)
            }
        };
        self.object_uids.extend(created["uuid"].as_str().or(created["metadata"]["uid"].as_str()).map(str::to_owned));
    }
}

async fn run_rounds(rounds: Vec<Round>) {
    let (mock, client) = start_mock().await;
    let mut foreign =
        ForeignState { object_uids: take_snapshot(&mock).into_keys().collect(), ..ForeignState::default() };
    for Round { edits, declaration, failure, is_destroy } in rounds {
        edits.iter().for_each(|edit| foreign.apply_edit(&mock, edit));
        let is_mistyped = matches!(failure, Some(Failure::MistypedCluster));
        let (set, masks) = create_set(&client, &declaration, if is_mistyped { "locl" } else { "local" });
        let create_plan = async || if is_destroy { set.plan_destroy().await } else { set.plan().await };
        let before = take_snapshot(&mock);
        let reviewed = create_plan().await;
        if let Some(Failure::Request { status, method, prefix, skipped_count, is_handled }) = failure {
            let fault = Fault::status(status).on(method, prefix).after(skipped_count);
            mock.inject(if is_handled { fault.once_handled() } else { fault });
        }
        let report = if is_destroy { set.destroy(build_wait()).await } else { set.apply().await };
        mock.clear_faults();
        let after = take_snapshot(&mock);
        let context = format!("plan:\n{reviewed}report:\n{report}");

        let deleted: BTreeSet<_> = before.into_keys().filter(|uid| !after.contains_key(uid)).collect();
        assert!(deleted.is_disjoint(&foreign.object_uids), "a foreign object was deleted\n{context}");
        for (_, object) in foreign.labelled_uids.iter().filter_map(|uid| after.get(uid)) {
            assert_eq!(object["metadata"]["labels"]["foreign"], "yes", "{context}");
        }
        assert!(deleted.is_subset(&list_planned_deletions(&reviewed)), "an unplanned object was deleted\n{context}");
        let member_count = masks.len();
        let has_failed_member = report.entries()[..member_count].iter().any(|entry| entry.result.is_err());
        assert!(is_destroy || !has_failed_member || deleted.is_empty(), "pruned after a failure\n{context}");
        if failure.is_some() {
            continue;
        }
        assert_eq!(deleted, list_planned_deletions(&reviewed), "{context}");
        let next = create_plan().await;
        assert!(next.is_empty(), "next plan:\n{next}{context}");
        assert!(is_destroy || !has_failed_member, "{context}");
        for (entry, mask) in next.entries.iter().zip(masks).filter(|_| !is_destroy) {
            // An adopted object can have the labels that it was once released with.
            if entry.uid.as_ref().is_some_and(|uid| foreign.object_uids.contains(uid)) {
                continue;
            }
            let labels = &after[entry.uid.as_ref().unwrap()].1["metadata"]["labels"];
            let stored_labels: Vec<_> =
                LABEL_KEYS.iter().filter_map(|&key| Some((key, labels[key].as_str()?))).collect();
            assert_eq!(stored_labels, create_labels(mask), "{context}");
        }
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        cases: std::env::var("PROPTEST_CASES").map_or(12, |cases| cases.parse().unwrap()),
        max_shrink_iters: 10,
        ..Config::default()
    })]

    #[test]
    fn apply_converges_and_deletes_only_planned_own_objects(rounds in collection::vec(generate_round(), 4..8)) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run_rounds(rounds));
    }
}
