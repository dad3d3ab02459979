//! The port check, which runs before a new host is changed.

use crate::lab::{ALL_ROLES, Lab, NO_ADDONS, STATE_FILE, VERSION_1_31, get_address};

#[test]
#[ignore = "needs the lab"]
fn ci_port_check_fails_on_reject_missing_route_and_unknown_name() {
    let (lab, target) = (Lab::with_hosts(2), get_address(1));
    lab.write_config(&[ALL_ROLES, "worker"], &[VERSION_1_31, NO_ADDONS]);
    let assert_check_fails = |destination: &str| {
        let output = lab.run_rke("up").expect_failure("--disable-port-check");
        assert!(output.contains(&format!("{destination}:6443")), "{output}");
        assert!(!lab.get_path(STATE_FILE).exists());
        assert_eq!(lab.run_ssh(1, "docker ps -aq; ss -Hltn 'sport = 6443 or sport = 2379 or sport = 2380'"), "");
    };

    // The first gives ECONNREFUSED, like a closed port. The second is firewalld's.
    for reject_type in ["icmp-port-unreachable", "icmp-host-prohibited"] {
        let rule = format!("INPUT -p tcp --dport 6443 -j REJECT --reject-with {reject_type}");
        lab.run_ssh(1, &format!("iptables -A {rule}"));
        assert_check_fails(&target);
        lab.run_ssh(1, &format!("iptables -D {rule}"));
    }
    lab.run_ssh(2, &format!("ip route add unreachable {target}"));
    assert_check_fails(&target);
    lab.run_ssh(2, &format!("ip route del unreachable {target}"));

    lab.edit_config("hostname_override: host1", "hostname_override: host1, internal_address: host1.invalid");
    assert_check_fails("host1.invalid");
}
