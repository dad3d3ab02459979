//! Offline validation.

use rancher_sdk::manifests::build_json_schema;

use super::*;

const PROJECT: &str = "kind: Project\ncluster: local\nname: shop\n";

#[track_caller]
fn assert_error(documents: &str, expected: &str) {
    assert_eq!(format_errors(Manifests::parse("m.yaml", format!("{SET}{documents}"))), format!("m.yaml:{expected}"));
}

#[test]
fn unknown_key_has_line_and_fix() {
    for (key, expected) in [
        ("descripton: a", "7: descripton: unknown key; did you mean `description`?"),
        ("resource_quota: {}", "7: resource_quota: unknown key; did you mean `resourceQuota`?"),
        ("limit: {}", "7: limit: unknown key; it belongs under `namespaceDefaultResourceQuota`"),
        ("state: active", "7: state: unknown key; remove it: the server sets it"),
        ("clusterId: local", "7: clusterId: unknown key; did you mean `cluster`, which takes a name?"),
        (
            "resourceQuota:\n  limit:\n    limitCpu: 1",
            "9: resourceQuota.limit.limitCpu: unknown key; did you mean `limitsCpu`?",
        ),
        ("options: {protected: true}", "7: options.protected: unknown key; did you mean `protect`?"),
        ("name: again", "7: name: duplicate of the key on line 6; remove one of them"),
    ] {
        assert_error(&format!("{PROJECT}{key}\n"), expected);
    }
    parse_manifests(&format!("{PROJECT}futureKey: 1\noptions: {{allowUnknownKeys: true}}\n"));
}

#[test]
fn unknown_kind_suggests_model() {
    for (kind, expected) in [("Projekt", "Project"), ("Secret", "SecretV2"), ("rancher2_app_v2", "HelmRelease")] {
        assert_error(
            &format!("kind: {kind}\n"),
            &format!("4: kind: unknown kind \"{kind}\"; did you mean `{expected}`?"),
        );
    }
}

#[test]
fn wrong_type_names_expected_type() {
    let user = "kind: User\nusername: ann\n";
    assert_error(&format!("{user}enabled: maybe\n"), "6: enabled: expected true or false, found a string");
    assert_error(
        &format!("{user}labels: [a]\n"),
        "6: labels: expected a mapping, found a list; write `key: value` with no dash",
    );
    assert_error(
        "kind: OidcClient\nname: a\ntokenExpirationSeconds: 0600\n",
        "6: tokenExpirationSeconds: expected an integer, found a number that YAML reads as octal; remove the leading zero",
    );
}

#[test]
fn missing_required_key_is_reported() {
    assert_error(
        "kind: Project\nname: shop\n",
        "4: cluster: the required key is missing; add it; Rancher's own cluster is `local`",
    );
    assert_error(
        "kind: SecretV2\ncluster: local\nmetadata: {name: a}\n",
        "4: metadata.namespace: the required key is missing",
    );
    assert_error(
        "kind: GlobalRoleBinding\nglobalRole: user\n",
        "4: user: the required key is missing; set `user`, `userPrincipalId` or `groupPrincipalId`",
    );
    assert_contains(&format_errors(Manifests::parse("m.yaml", PROJECT)), "no manifest names the set");
}

#[test]
fn dangling_reference_suggests_declared_name() {
    let namespace = format!("{SET}{PROJECT}---\nkind: Namespace\ncluster: local\nname: web\nproject: shpo\n");
    let expected =
        "m.yaml:11: project: no manifest declares the Project \"shpo\" in cluster \"local\"; did you mean \"shop\"?";
    assert_contains(&format_errors(Manifests::parse("m.yaml", namespace)), expected);
    let cluster = std::fs::read_to_string(get_example_path("rke2-cluster/cluster.yaml")).unwrap();
    let errors = format_errors(Manifests::parse("m.yaml", cluster.replace("Amazonec2Config,", "AzureConfig,")));
    assert_contains(&errors, "machinePools[0].machineConfigRef: no manifest declares the machine config");
    assert_contains(&errors, "set `kind` to Amazonec2Config");
}

#[test]
fn duplicates_and_cycles_are_rejected() {
    assert_error(
        &format!("{PROJECT}---\n{PROJECT}"),
        "8: duplicate of the Project at m.yaml:4; remove or rename one of them",
    );
    assert_error(
        &format!("{PROJECT}{PROJECT}"),
        "7: kind: duplicate of the key on line 4; separate manifests with a line `---`",
    );
    assert_error(
        "kind: RoleTemplate\nname: a\nroleTemplates: [a]\n",
        "4: RoleTemplate \"a\" is part of, or depends on, a dependency cycle",
    );
}

#[test]
fn errors_do_not_quote_secrets() {
    for documents in [
        "{kind: User, username: ann, password: abc,hunter2}",
        "{kind: User, username: ann, password:hunter2}",
        "kind: User\nusername: ann\npassword: [hunter2]",
        "kind: User\nusername: ann\npassword: {from_env: A, hunter2}",
    ] {
        let errors = format_errors(Manifests::parse("m.yaml", format!("{SET}{documents}")));
        assert!(!errors.contains("hunter2"), "{errors}");
    }
}

#[test]
fn limits_reject_oversized_input() {
    let nested = format!("{SET}x-a: {}{}", "[".repeat(100), "]".repeat(100));
    assert_contains(&format_errors(Manifests::parse("m.yaml", nested)), "64");
    let mut aliases = "x-0: &a0 [a, a, a, a, a, a, a, a, a, a]\n".to_owned();
    (1..9).for_each(|level| {
        aliases += &format!("x-{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 10].join(", "))
    });
    assert_contains(&format_errors(Manifests::parse("m.yaml", aliases)), "1000000");
    assert_contains(&format_errors(Manifests::parse("m.yaml", vec![b' '; 17 << 20])), "16 MiB");
}

#[test]
fn directory_is_read_recursively_without_included_files() {
    let directory = tempfile::tempdir().unwrap();
    let release = "kind: HelmRelease\ncluster: local\nnamespace: a\nname: a\nrepository: r\nchart: c\nvalues: {from_file: values.yaml}\n";
    for (path, content) in [
        ("set.yml", SET),
        ("a/b.YAML", release),
        ("a/values.yaml", "replicas: 2"),
        (".git/x.yaml", "["),
        ("README.md", "["),
    ] {
        let path = directory.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    assert_eq!(Manifests::load([directory.path(), &directory.path().join("a")]).unwrap().count_objects(), 1);
    assert_contains(&format_errors(Manifests::load([directory.path().join("absent")])), "absent: cannot read it");
}

#[test]
fn json_schema_has_manifest_keys_and_no_dangling_definition() {
    let schema = build_json_schema();
    let cases = schema["else"]["allOf"].as_array().unwrap();
    let case = cases.iter().find(|case| case["if"]["properties"]["kind"]["const"] == "Namespace").unwrap();
    assert_eq!(case["then"]["else"]["required"], json!(["cluster", "name"]));
    let properties = case["then"]["properties"].as_object().unwrap();
    assert!(
        properties.contains_key("project")
            && !properties.contains_key("projectId")
            && !properties.contains_key("state")
    );
    for reference in schema.to_string().split("\"$ref\":\"#").skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(schema.pointer(pointer).is_some_and(Value::is_object), "{pointer}");
    }
}
