//! Generates valid configs, and typical editing mistakes in them.

use proptest::prelude::*;
use proptest::sample::Index;

/// Optional blocks of a config, each as its parent service's key and its indented lines.
const OPTIONAL_BLOCKS: [(&str, &str); 10] = [
    ("", "addons: |\n  {apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"),
    ("kube-api", "    secrets_encryption_config:\n      enabled: true\n"),
    ("kube-api", "    always_pull_images: true\n"),
    ("kube-api", "    pod_security_configuration: restricted\n"),
    ("kube-api", "    event_rate_limit:\n      enabled: true\n"),
    ("kube-api", "    extra_args:\n      etcd-prefix: /tenant\n      oidc-required-claim: group=admins\n"),
    ("kubelet", "    generate_serving_certificate: true\n"),
    ("kubelet", "    extra_args:\n      max-pods: 120\n      protect-kernel-defaults: true\n"),
    ("etcd", "    extra_binds:\n    - /mnt/wal:/wal\n"),
    (
        "etcd",
        "    backup_config:\n      s3backupconfig:\n        endpoint: example.com\n        bucket_name: backups\n",
    ),
];

/// One revision of a `cluster.yml`.
#[derive(Clone, Debug)]
pub(super) struct Revision {
    control_plane_count: usize,
    worker_count: usize,
    has_host_names: bool,
    is_upgraded: bool,
    enabled_blocks: Vec<bool>,
}

/// One mistake.
#[derive(Clone, Debug)]
pub(super) enum Mutation {
    DropLine(Index),
    /// Deletes a line and the lines nested under it.
    DropBlock(Index),
    /// Drops a letter of a key, or swaps two.
    MisspellKey {
        line: Index,
        letter: Index,
        swap: bool,
    },
    /// Moves a block two columns to the left or the right.
    Reindent {
        line: Index,
        to_the_left: bool,
    },
    TransposeDigits(Index),
    /// Reverts the config, and optionally the state, to the previous revision.
    Revert {
        with_state: bool,
    },
}

/// Generates the previous and the current revision. The current one only adds hosts and blocks, or upgrades.
pub(super) fn generate_revisions() -> impl Strategy<Value = [Revision; 2]> {
    let blocks = || prop::collection::vec(prop::bool::weighted(0.7), OPTIONAL_BLOCKS.len());
    let hosts = (prop::sample::select(vec![1_usize, 3]), 1..5_usize, 0..3_usize, any::<bool>());
    (hosts, blocks(), blocks(), prop::bool::weighted(0.2)).prop_map(|(hosts, enabled_blocks, is_old, is_upgraded)| {
        let (control_plane_count, worker_count, added_count, has_host_names) = hosts;
        let old_blocks = enabled_blocks.iter().zip(is_old).map(|(&is_enabled, is_old)| is_enabled && is_old).collect();
        let previous = Revision {
            control_plane_count,
            worker_count,
            has_host_names,
            is_upgraded: false,
            enabled_blocks: old_blocks,
        };
        let current = Revision { worker_count: worker_count + added_count, is_upgraded, enabled_blocks, ..previous };
        [previous, current]
    })
}

pub(super) fn generate_mutation() -> impl Strategy<Value = Mutation> {
    prop_oneof![
        any::<Index>().prop_map(Mutation::DropLine),
        any::<Index>().prop_map(Mutation::DropBlock),
        any::<(Index, Index, bool)>().prop_map(|(line, letter, swap)| Mutation::MisspellKey { line, letter, swap }),
        any::<(Index, bool)>().prop_map(|(line, to_the_left)| Mutation::Reindent { line, to_the_left }),
        any::<Index>().prop_map(Mutation::TransposeDigits),
        any::<bool>().prop_map(|with_state| Mutation::Revert { with_state }),
    ]
}

impl Revision {
    pub(super) fn to_yaml(&self) -> String {
        let mut yaml = format!("{}\nnodes:\n", if self.is_upgraded { super::NEW_VERSION } else { super::OLD_VERSION });
        for index in 0..self.control_plane_count + self.worker_count {
            let roles = if index < self.control_plane_count { "  - etcd\n  - controlplane" } else { "  - worker" };
            yaml += &format!("- address: 10.0.0.{}\n  user: root\n  role:\n{roles}\n", 12 + index);
            yaml.extend(self.has_host_names.then(|| format!("  hostname_override: host{}\n", 12 + index)));
        }
        let join_blocks = |parent: &str| -> String {
            let blocks = OPTIONAL_BLOCKS.iter().zip(&self.enabled_blocks);
            blocks
                .filter(|((key, _), is_enabled)| **is_enabled && *key == parent)
                .map(|((_, lines), _)| *lines)
                .collect()
        };
        let services = ["kube-api", "kubelet", "etcd"].map(|service| format!("  {service}:\n{}", join_blocks(service)));
        format!("{yaml}services:\n{}{}", services.concat(), join_blocks(""))
    }
}

impl Mutation {
    /// Returns `yaml` with this mistake in it.
    pub(super) fn apply_to(&self, yaml: &str, previous_yaml: &str) -> String {
        let mut lines: Vec<String> = yaml.lines().map(Into::into).collect();
        match self {
            Self::Revert { .. } => return previous_yaml.into(),
            Self::DropLine(line) => _ = lines.remove(line.index(lines.len())),
            Self::DropBlock(line) => _ = lines.drain(find_block(&lines, line)),
            Self::MisspellKey { line, letter, swap } => {
                let line = line.get_mut(&mut lines);
                let (start, end) = (count_indentation(line), line.find(':').unwrap_or(line.len()));
                let index = start + letter.index(end - start - 1);
                let removed = line.remove(index);
                if *swap {
                    line.insert(index + 1, removed);
                }
            }
            Self::Reindent { line, to_the_left } => {
                let block = find_block(&lines, line);
                for line in &mut lines[block] {
                    *line = if *to_the_left { line.replacen("  ", "", 1) } else { format!("  {line}") };
                }
            }
            Self::TransposeDigits(pair) => {
                let mut bytes = yaml.as_bytes().to_vec();
                let is_pair = |&index: &usize| bytes[index - 1..=index].iter().all(u8::is_ascii_digit);
                let pairs: Vec<usize> = (1..bytes.len()).filter(is_pair).collect();
                if !pairs.is_empty() {
                    bytes.swap(pair.get(&pairs) - 1, *pair.get(&pairs));
                }
                return String::from_utf8(bytes).unwrap();
            }
        }
        lines.join("\n") + "\n"
    }
}

/// A list item counts as nested under the key above it.
fn count_indentation(line: &str) -> usize {
    let spaces = line.len() - line.trim_start().len();
    spaces + usize::from(line.trim_start().starts_with('-'))
}

fn find_block(lines: &[String], first: &Index) -> std::ops::Range<usize> {
    let start = first.index(lines.len());
    let is_nested = |line: &&String| count_indentation(line) > count_indentation(&lines[start]);
    start..start + 1 + lines[start + 1..].iter().take_while(is_nested).count()
}
