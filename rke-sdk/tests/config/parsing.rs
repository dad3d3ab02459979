use rke_sdk::config::ConfigFile;
use rke_sdk::models::ClusterConfig;
use serde_json::{Value, json};

use crate::{ONE_NODE, parse_config, to_state_json};

fn parse_to_json(text: &str) -> Value {
    serde_json::to_value(parse_config(text).config).unwrap()
}

fn get_parse_error(content: impl AsRef<[u8]>) -> String {
    format!("{:#}", ConfigFile::parse(content.as_ref()).unwrap_err())
}

fn list_warnings(text: &str) -> Vec<String> {
    parse_config(text).warnings.iter().map(ToString::to_string).collect()
}

#[test]
fn string_fields_keep_source_text() {
    let config = parse_to_json("ingress: {options: {a: yes, b: 022, c: 1.10, d: 1e3, e: ~, 0x1F: True}}");
    let options = json!({"a": "yes", "b": "022", "c": "1.10", "d": "1e3", "e": "", "0x1F": "True"});
    assert_eq!(config["ingress"]["options"], options);
}

#[test]
fn custom_encryption_config_normalizes_whole_file() {
    let config = parse_to_json(
        "ingress: {options: {z: 1}}\ningress: {options: {a: yes, b: 022, c: 1.10, d: '1.10'}}\n\
         services: {kube-api: {secrets_encryption_config: {custom_config: {}}}}",
    );
    assert_eq!(config["ingress"]["options"], json!({"a": "true", "b": "18", "c": "1.1", "d": "1.10"}));
}

#[test]
fn numbers_and_booleans_follow_yaml_1_1() {
    for (text, seconds) in
        [("0x3C", 60), ("0o17", 15), ("017", 15), ("0b11", 3), ("1_000", 1000), ("7.9", 7), ("09", 9)]
    {
        assert_eq!(parse_to_json(&format!("addon_job_timeout: {text}"))["addonJobTimeout"], seconds, "{text}");
    }
    for (text, value) in [("y", true), ("On", true), ("NO", false)] {
        assert_eq!(parse_to_json(&format!("ssh_agent_auth: {text}"))["sshAgentAuth"], value);
    }
}

#[test]
fn duplicate_blocks_merge_and_merge_key_applies_at_its_position() {
    let config = parse_to_json(
        "x-a: &a {user: a, port: 1}\nx-b: &b {user: b, port: 2, address: b}\n\
         nodes: [{user: above, <<: [*a, *b], port: below}]\n\
         dns: {options: {one: 1}, reversecidrs: [a]}\ndns: {options: {two: 2}, reversecidrs: [b]}",
    );
    assert_eq!(config["nodes"][0], json!({"user": "a", "port": "below", "address": "b"}));
    assert_eq!(config["dns"], json!({"options": {"one": "1", "two": "2"}, "reversecidrs": ["b"]}));
}

#[test]
fn kubernetes_types_drop_empty_and_unknown_fields() {
    let file = parse_config("ingress: {extra_volumes: [{Name: a, emptyDir: {medium: '', sizeLimit: 1024Mi}, x: 1}]}");
    assert_eq!(
        to_state_json(&file.config)["ingress"]["extraVolumes"],
        json!([{"name": "a", "emptyDir": {"sizeLimit": "1Gi"}}])
    );
}

#[test]
fn parse_ignores_encoding_line_endings_and_document_markers() {
    let clean = format!("{ONE_NODE}addons: |\n  kind: A\n  x: 1\ncluster_name: one\n");
    let utf16 = |to_bytes: fn(u16) -> [u8; 2]| format!("\u{FEFF}{clean}").encode_utf16().flat_map(to_bytes).collect();
    let variants: [Vec<u8>; 6] = [
        clean.replace('\n', "\r\n").into(),
        format!("\u{FEFF}{clean}").into(),
        clean.trim_end().into(),
        format!("# comment\n---\n{}  \n\n...\n", clean.trim_end()).into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for variant in variants {
        let file = ConfigFile::parse(&variant).unwrap();
        assert_eq!((file.config, file.warnings), (parse_config(&clean).config, vec![]));
    }
}

#[test]
fn type_errors_have_line_and_key_but_no_value() {
    assert_eq!(
        get_parse_error("nodes:\n- role: worker\nssh_agent_auth: 'true'\naddon_job_timeout: marker\n"),
        "line 2: nodes[0].role: expected a list, found a single value; put it in brackets: `[value]`\n\
         line 3: ssh_agent_auth: expected true or false, found a string; remove the quotes\n\
         line 4: addon_job_timeout: expected an integer, found a string"
    );
}

#[test]
fn unknown_keys_have_line_and_suggested_fix() {
    const UNKNOWN: &str = "unknown key, which has no effect";
    for (text, expected) in [
        (
            "services:\n  kubelet:\n    extra_arg: {}",
            format!("line 3: services.kubelet.extra_arg: {UNKNOWN}; did you mean `extra_args`?"),
        ),
        ("services: {kube_api: {}}", format!("line 1: services.kube_api: {UNKNOWN}; did you mean `kube-api`?")),
        ("sshKeyPath: a", format!("line 1: sshKeyPath: {UNKNOWN}; did you mean `ssh_key_path`?")),
        (
            "services: {audit_log: {}}",
            format!("line 1: services.audit_log: {UNKNOWN}; it belongs under `services.kube-api`"),
        ),
        ("network: {ingress: {}}", format!("line 1: network.ingress: {UNKNOWN}; it belongs at the top level")),
        (
            "private_registries: [{password:marker}]",
            format!("line 1: private_registries[0].password: {UNKNOWN}; a key ends in a colon and a space"),
        ),
        (
            "addons: a\naddons: b",
            "line 2: addons: is a duplicate key, and replaces the value on line 1; remove one of them".to_owned(),
        ),
        (
            "addons: a\n---\naddons: b",
            "line 3: only the first YAML document has any effect; remove the `---` above".to_owned(),
        ),
    ] {
        assert_eq!(list_warnings(text), [expected]);
    }
    assert_eq!(parse_config("sshKeyPath: a").config.ssh_key_path, None);
    assert_eq!(list_warnings("common: &common {user: a}\nnodes: [*common]"), [""; 0]);
}

#[test]
fn parse_rejects_input_over_limits() {
    let bomb: String = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    let deep: String = (1..100).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    for (content, cause) in [
        (format!("a0: &a0 x\n{bomb}"), "more than 1000000 values"),
        (format!("a0: &a0 {}\n{bomb}", "x".repeat(10_000)), "more than 64 MiB of text"),
        (format!("a0: &a0 x\n{deep}"), "nested more than 64 deep"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "nested more than 64 deep"),
        ("a: &a [*a]".to_owned(), "inside its own anchor"),
        (" ".repeat(17 << 20), "larger than the limit of 16 MiB"),
    ] {
        assert!(get_parse_error(&content).contains(cause), "{}", get_parse_error(&content));
    }
    assert!(get_parse_error(b"a: 1\nb: \xE9").starts_with("line 2: the text is not valid UTF-8"));
}

#[test]
fn parse_rejects_empty_or_pasted_file_with_cause() {
    assert!(get_parse_error("```yaml\naddons: a\n```").ends_with("remove the Markdown code fence"));
    assert_eq!(get_parse_error("# nothing\n"), "the config is empty");
    assert!(get_parse_error("cluster_name:\u{A0}a\naddons: b").ends_with("replace the non-breaking space on line 1"));
}

#[test]
fn modified_file_serializes_with_unknown_keys_and_references() {
    let directory = tempfile::tempdir().unwrap();
    let secret = directory.path().join("password");
    std::fs::write(&secret, "marker\r\n").unwrap();
    let text = format!(
        "services:\n  kubelet:\n    extra_args:\n      v: \"4\"\n    future_key:\n    - 1\n\
         private_registries:\n- password:\n    from_file: {}\n",
        secret.display()
    );
    assert!(ClusterConfig::from_yaml(&text).unwrap_err().to_string().contains("parse_trusted"));

    let mut file = ConfigFile::parse_trusted(text.as_bytes()).unwrap();
    assert_eq!(file.config.private_registries_mut()[0].password, Some("marker".into()));
    file.config = file.config.with_cluster_name("yes");
    assert_eq!(file.to_yaml(), text + "cluster_name: \"yes\"\n");
}
