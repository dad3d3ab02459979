//! `--local` and `--dind`, with `rke` running on a host of the lab and using that host's Docker.

use std::fs;

use crate::lab::{ALL_ROLES, CommandOutput, Lab, NO_ADDONS, VERSION_1_30, get_lab_script};

/// The lab has no `docker:dind`, so this builds a substitute from the host's programs, with an entry point and `nc`.
const MAKE_DIND_IMAGE: &str = r#"set -e; mkdir -p image/tmp image/var/log image/run; ln -s /run image/var/run
docker cp "$(docker create --name busybox rancher/mirrored-pause:3.7)":/bin/busybox /usr/local/bin/nc
docker rm busybox
cat >/usr/local/bin/dockerd-entrypoint.sh <<'END'
#!/bin/sh
containerd >/var/log/containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
ln -sf /run/containerd/containerd.sock /run/cri-dockerd.sock
exec "$@"
END
chmod +x /usr/local/bin/dockerd-entrypoint.sh
tar c -C / bin sbin lib lib64 etc usr -C "$PWD/image" tmp var run | docker import -c 'VOLUME /var/lib/docker' - "#;

/// Copies `rke`, `config` and the metadata to host 1, and returns a function that runs `rke` there.
fn install_rke_on_host<'a>(lab: &'a Lab, config: &str) -> impl Fn(&str) -> String + use<'a> {
    fs::write(lab.get_path("cluster.yml"), format!("{VERSION_1_30}\n{NO_ADDONS}\n{config}")).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_rke"), lab.get_path("rke")).unwrap();
    let copy = r#"tar c rke cluster.yml metadata.json | "$0" ssh 1 tar x"#;
    CommandOutput::from(lab.create_command("sh").args(["-c", copy]).arg(get_lab_script()).output().unwrap())
        .expect_success();
    |arguments| lab.run_ssh(1, &format!("RANCHER_METADATA_URL=metadata.json ./rke {arguments}"))
}

#[test]
#[ignore = "needs the lab"]
fn local_mode_uses_local_docker() {
    let lab = Lab::with_hosts(1);
    let rke = install_rke_on_host(&lab, "");
    rke("up --local");
    assert!(rke("version").starts_with("Server Version: v1.30"));
    assert_eq!(rke("plan --local"), "No changes.");
    rke("remove --local --force");
    assert_eq!(lab.list_containers(1), "");
}

#[test]
#[ignore = "needs the lab"]
fn dind_creates_cluster_without_open_docker_port() {
    let lab = Lab::with_hosts(1);
    lab.run_ssh(1, &format!("{MAKE_DIND_IMAGE}{}", rke_sdk::Dind::IMAGE));
    let rke = install_rke_on_host(&lab, &format!("nodes: [{{address: one, user: root, role: [{ALL_ROLES}]}}]"));
    rke("up --dind");
    assert!(rke("version").starts_with("Server Version: v1.30"));
    assert_eq!(rke("plan --dind"), "No changes.");
    let ports = lab.run_ssh(1, "docker exec rke-dind-one ss -Hltnp");
    assert!(ports.contains("kube-apiserver") && !ports.contains("dockerd"), "{ports}");
    rke("remove --dind --force");
    assert_eq!(lab.list_containers(1), "");
    lab.run_ssh(1, &format!("docker rmi {}", rke_sdk::Dind::IMAGE));
}
