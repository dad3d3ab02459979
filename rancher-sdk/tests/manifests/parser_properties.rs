//! Seeded property tests of the manifest parser.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use rancher_sdk::manifests::SavedPlan;

use super::*;

const EXAMPLE: &str = include_str!("../../../examples/manifests/rke2-cluster/cluster.yaml");
const SECRET: &str = "hunter2";

/// Returns a value that is equal for two texts exactly if they declare the same objects.
fn compute_fingerprint(content: impl AsRef<[u8]>) -> SavedPlan {
    let plan = json!({"set": "", "server": "", "mode": "apply", "entries": [], "unsearched": [], "display_names": {}});
    let manifests = Manifests::parse("m.yaml", content).unwrap_or_else(|error| panic!("{error}"));
    SavedPlan::new(&manifests, serde_json::from_value(plan).unwrap())
}

#[derive(Clone, Debug)]
enum Edit {
    DeleteLine(Index),
    RepeatLine(Index),
    IndentLine(Index),
    UnindentLine(Index),
    DeleteCharacter(Index),
    InsertText(Index, &'static str),
}

fn generate_edit() -> impl Strategy<Value = Edit> {
    let insertions =
        select(vec![":", ",", "- ", "{", "]", "&", "*", "\"", "\t", "\u{A0}", "\n---\n", "<<: ", "#", "é"]);
    prop_oneof![
        any::<Index>().prop_map(Edit::DeleteLine),
        any::<Index>().prop_map(Edit::RepeatLine),
        any::<Index>().prop_map(Edit::IndentLine),
        any::<Index>().prop_map(Edit::UnindentLine),
        any::<Index>().prop_map(Edit::DeleteCharacter),
        (any::<Index>(), insertions).prop_map(|(index, text)| Edit::InsertText(index, text)),
    ]
}

fn apply_edit(text: String, edit: &Edit) -> String {
    let edit_line = |index: &Index, change: &dyn Fn(&str) -> String| {
        let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
        let line = index.get_mut(&mut lines);
        *line = change(line);
        lines.concat()
    };
    let get_offset = |index: &Index| text.floor_char_boundary(index.index(text.len()));
    let mut edited = text.clone();
    match edit {
        Edit::DeleteLine(index) => return edit_line(index, &|_| String::new()),
        Edit::RepeatLine(index) => return edit_line(index, &|line| line.repeat(2)),
        Edit::IndentLine(index) => return edit_line(index, &|line| format!("  {line}")),
        Edit::UnindentLine(index) => {
            return edit_line(index, &|line| line.strip_prefix("  ").unwrap_or(line).to_owned());
        }
        Edit::DeleteCharacter(index) => _ = edited.remove(get_offset(index)),
        Edit::InsertText(index, insertion) => edited.insert_str(get_offset(index), insertion),
    }
    edited
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn edited_file_is_accepted_or_has_located_errors(edits in prop::collection::vec(generate_edit(), 1..4)) {
        let text = edits.iter().fold(EXAMPLE.replace("{from_env: REGISTRY_PASSWORD}", SECRET), apply_edit);
        if let Err(error) = Manifests::parse("m.yaml", &text) {
            prop_assert!(!error.to_string().contains(SECRET), "{error}");
            let ManifestError::Invalid(errors) = error else { panic!("{error}") };
            for error in errors {
                let is_located = error.diagnostic.line.is_some_and(|line| (1..=text.lines().count() + 1).contains(&line));
                prop_assert!(is_located || error.diagnostic.message.contains("names the set"), "{error}");
            }
        }
    }

    #[test]
    fn encoding_does_not_change_objects(uses_crlf: bool, has_bom: bool, is_utf16: bool, suffix in select(vec!["", "---\n", "...\n", "\n# end"])) {
        let text = format!("{}---\n{EXAMPLE}{suffix}", if has_bom || is_utf16 { "\u{FEFF}" } else { "" });
        let text = if uses_crlf { text.replace('\n', "\r\n") } else { text };
        let bytes = if is_utf16 { text.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { text.into_bytes() };
        prop_assert_eq!(compute_fingerprint(bytes), compute_fingerprint(EXAMPLE));
    }

    #[test]
    fn unquoted_scalar_in_string_field_keeps_its_text(text in "[0-9][0-9._ex]{0,6}|yes|no|on|True|010|1:30") {
        let format_setting = |value: &str| format!("{SET}kind: Setting\nname: a\nvalue: {value}\n");
        prop_assert_eq!(compute_fingerprint(format_setting(&text)), compute_fingerprint(format_setting(&format!("{text:?}"))));
        prop_assert_ne!(compute_fingerprint(format_setting(&text)), compute_fingerprint(format_setting("other")));
    }
}

#[test]
fn explicit_key_overrides_merged_key_in_any_order() {
    let format_user =
        |labels: &str| format!("{SET}kind: User\nusername: ann\nx-base: &base {{a: 1, b: 2}}\nlabels: {labels}\n");
    let expected = compute_fingerprint(format_user("{a: 3, b: 2}"));
    assert_eq!(compute_fingerprint(format_user("{<<: *base, a: 3}")), expected);
    assert_eq!(compute_fingerprint(format_user("{a: 3, <<: *base}")), expected);
}
