use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::DoctorReport;
use super::clock::{ClockSample, check_clocks};
use super::cluster::{check_certificates, check_database_size, check_snapshots};
use super::host::HostRequirements;
use super::probe::HostProbe;
use crate::Hint;
use crate::checks::Severity::{Error, Warning};
use crate::checks::{Check, Finding, Severity};
use crate::config::CheckedConfig;
use crate::metadata::Metadata;
use crate::models::ClusterConfig;
use crate::pki::Expiry;
use crate::render::HostFacts;
use crate::snapshot::SnapshotInfo;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
/// The disk has 100,000 blocks of 1 MiB, half of them free.
const HEALTHY_OUTPUT: &str = "module br_netfilter loaded
module vxlan available
disk 7 1048576 100000 50000 1000 500 /var/lib/docker
sysctl net/ipv4/ip_forward 1
sysctl net/bridge/bridge-nf-call-iptables 1
cgroup1 rw cpu cpuacct
cgroup1 rw cpuset
cgroup1 rw memory
listen 0016
end
";

fn create_config(settings: &str) -> CheckedConfig {
    let text = format!("nodes: [{{address: 192.0.2.1, user: deploy, role: [etcd, controlplane, worker]}}]\n{settings}");
    CheckedConfig::new(&ClusterConfig::from_yaml(&text).unwrap(), &Metadata::built_in(), None).unwrap()
}

fn create_requirements(config: &CheckedConfig) -> HostRequirements<'_> {
    HostRequirements::new(config, &config.hosts()[0], &HostFacts::default(), "/snapshots", 1000 << 20)
}

fn list_severities(findings: &[Finding]) -> Vec<Severity> {
    findings.iter().map(|finding| finding.severity).collect()
}

#[test]
fn each_host_fault_gives_one_finding() {
    let bridge_sysctl = "sysctl net/bridge/bridge-nf-call-iptables 1";
    let cgroup_v2 = ("listen", "cgroup2 cpu cpuset memory\nlisten");
    let swap = ("listen", "swap /dev/sda2\nlisten");
    let built_in_versions = Metadata::built_in().list_versions();
    let old_version =
        format!("kubernetes_version: {}", built_in_versions.iter().find(|version| version.minor() == 18).unwrap());
    for (settings, (old, new), expected) in [
        ("", ("", ""), None),
        ("", ("50000", "14000"), Some((Warning, Check::Disk))),
        ("", ("50000", "255"), Some((Error, Check::Disk))),
        ("", ("100000 50000 1000 500 /var/lib/docker", "2000 1200 1000 500 /snapshots"), Some((Error, Check::Disk))),
        ("", ("1000 500", "1000 49"), Some((Warning, Check::Disk))),
        ("", ("1000 500", "1000 0"), Some((Error, Check::Disk))),
        ("", ("1000 500", "0 0"), None),
        ("", swap, Some((Warning, Check::Swap))),
        ("services: {kubelet: {fail_swap_on: true}}", swap, Some((Error, Check::Swap))),
        ("services: {kubelet: {extra_args: {fail-swap-on: true}}}", swap, Some((Error, Check::Swap))),
        ("", ("vxlan available", "vxlan missing"), Some((Warning, Check::Kernel))),
        ("network: {options: {canal_flannel_backend_type: host-gw}}", ("vxlan available", "vxlan missing"), None),
        (
            "services: {kubeproxy: {extra_args: {proxy-mode: ipvs}}}",
            ("vxlan available", "ip_vs missing"),
            Some((Warning, Check::Kernel)),
        ),
        ("network: {enable_br_netfilter: false}", (bridge_sysctl, ""), Some((Warning, Check::Kernel))),
        ("", (bridge_sysctl, ""), None),
        ("network: {plugin: none}", ("iptables 1", "iptables 0"), None),
        ("", ("iptables 1", "iptables 0"), Some((Warning, Check::Kernel))),
        ("", ("ip_forward 1", "ip_forward 0"), Some((Warning, Check::Kernel))),
        ("", ("rw memory", "rw"), Some((Error, Check::Cgroups))),
        ("", cgroup_v2, None),
        (&old_version, cgroup_v2, Some((Error, Check::Cgroups))),
    ] {
        let probe = HostProbe::parse(&HEALTHY_OUTPUT.replacen(old, new, 1)).unwrap();
        let findings = create_requirements(&create_config(settings)).check_probe(&probe);
        let actual: Vec<_> = findings.iter().map(|finding| (finding.severity, finding.check)).collect();
        assert_eq!(actual, Vec::from_iter(expected), "{settings}: {old} -> {new}");
    }
}

#[test]
fn directories_follow_prefix_path_and_etcd_binds() {
    let config = create_config(
        "prefix_path: /opt/k8s\nservices: {etcd: {extra_args: {wal-dir: /wal}, extra_binds: ['/mnt/ssd:/wal']}}",
    );
    assert_eq!(
        create_requirements(&config).directories.keys().collect::<Vec<_>>(),
        ["/mnt/ssd", "/opt/k8s/var/lib/etcd", "/opt/k8s/var/lib/kubelet", "/snapshots", "/var/lib/docker"]
    );
}

#[test]
fn clock_is_error_only_outside_certificate_validity() {
    let check = |seconds: i64, request_seconds: i64| {
        let request = NOW..NOW + SignedDuration::from_secs(request_seconds);
        let sample = ClockSample::new(NOW + SignedDuration::from_secs(seconds), request);
        list_severities(&check_clocks(&[("a", sample)], NOW, NOW - SignedDuration::from_mins(5)..Timestamp::MAX))
    };
    assert_eq!([check(1, 0), check(9, 10)], [[]; 2]);
    assert_eq!([check(2, 0), check(-299, 0), check(3600, 0)], [[Warning]; 3]);
    assert_eq!(check(-301, 0), [Error]);
}

#[test]
fn expired_certificate_is_error_and_expiring_ca_is_warning() {
    let expiries = [("kube-node", -1), ("kube-ca", 29), ("kube-proxy", 31)]
        .map(|(name, days)| Expiry { name: name.into(), not_after: NOW + SignedDuration::from_hours(24 * days) });
    let findings = check_certificates(&expiries, NOW);
    assert_eq!(list_severities(&findings), [Error, Warning]);
    assert_eq!([&findings[0].hints[..], &findings[1].hints], [[Hint::RotateCertificates], [Hint::RotateCa]]);
    assert_eq!(check_certificates(&expiries[2..], NOW), []);
}

#[test]
fn database_size_is_warning_from_80_percent_of_quota() {
    assert_eq!(check_database_size(799, 1000), None);
    assert_eq!(check_database_size(800, 1000).unwrap().severity, Warning);
}

#[test]
fn snapshot_must_be_recent_and_have_second_copy() {
    // Each copy is a snapshot with its own name, as an age in hours and a location.
    let count_findings = |backup: &str, copies: &[(i64, &str)]| {
        let config = create_config(&format!("services: {{etcd: {{backup_config: {{{backup}}}}}}}"));
        let snapshots = copies.iter().map(|&(age_hours, location)| {
            let snapshot = SnapshotInfo::new(location.into(), NOW - SignedDuration::from_hours(age_hours), 1);
            match location {
                "s3" => SnapshotInfo { s3_url: Some(location.into()), ..snapshot },
                _ => SnapshotInfo { hosts: vec![location.into()], ..snapshot },
            }
        });
        check_snapshots(&config, &snapshots.collect::<Vec<_>>(), NOW).len()
    };
    let bucket = "s3backupconfig: {endpoint: s3.example.com, bucket_name: a}";
    assert_eq!(count_findings("", &[(24, "a"), (30, "b")]), 0);
    assert_eq!(count_findings(bucket, &[(0, "a"), (11, "s3")]), 0);
    assert_eq!(count_findings("", &[]), 1);
    assert_eq!(count_findings("", &[(25, "a"), (25, "b")]), 1);
    assert_eq!(count_findings("interval_hours: 1", &[(3, "a"), (3, "b")]), 1);
    assert_eq!(count_findings("", &[(0, "a"), (1, "a"), (100, "b")]), 1);
    assert_eq!(count_findings(bucket, &[(0, "a"), (0, "b"), (100, "s3")]), 1);
}

#[test]
fn report_prints_errors_first_and_groups_hosts() {
    let warnings =
        ('a'..='g').map(|host| Finding::new_warning(Check::Swap, "swap", "disable it").with_host(&host.to_string()));
    let report =
        DoctorReport::new(warnings.chain([Finding::new_error(Check::Etcd, "no quorum", "start it")]).collect());
    let expected =
        "error [etcd] no quorum\n  fix: start it\nwarning [swap] a, b, c, d, e and 2 more: swap\n  fix: disable it
Errors: 1. Warnings: 7.";
    assert_eq!(report.to_string(), expected);
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn only_minority_of_skewed_clocks_is_reported(
        common_offset in -100_000..100_000_i64,
        jitters in prop::collection::vec(-400..400_i64, 4..9),
        skews in prop::collection::vec(prop_oneof![-50_000..-2_000_i64, 2_000..50_000_i64], 0..3),
    ) {
        let create_sample = |millis: &i64| ClockSample { offset: SignedDuration::from_millis(common_offset + millis), ..ClockSample::default() };
        let synchronized = jitters.iter().map(|jitter| ("synchronized", create_sample(jitter)));
        let samples: Vec<_> = synchronized.chain(skews.iter().map(|skew| ("skewed", create_sample(skew)))).collect();
        let findings = check_clocks(&samples, NOW, Timestamp::MIN..Timestamp::MAX);
        let hosts: Vec<_> = findings.iter().filter_map(|finding| finding.host.as_deref()).collect();
        prop_assert_eq!(hosts, vec!["skewed"; skews.len()]);
    }

    #[test]
    fn truncated_probe_output_is_rejected(length in 0..HEALTHY_OUTPUT.len() - 1) {
        prop_assert_eq!(HostProbe::parse(&HEALTHY_OUTPUT[..length]), None);
    }

    #[test]
    fn every_finding_for_arbitrary_probe_output_has_fix(
        lines in prop::collection::vec("(disk( (0|1|[0-9]{1,20})){6} /snapshots|(disk|module|sysctl|swap|listen|cgroup2)( [0-9a-z]{0,5}){0,7})", 0..8),
    ) {
        let probe = HostProbe::parse(&format!("{}\nend", lines.join("\n"))).unwrap();
        let findings = create_requirements(&create_config("")).check_probe(&probe);
        prop_assert!(findings.iter().all(|finding| !finding.fix.is_empty()));
    }
}
