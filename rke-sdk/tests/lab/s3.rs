//! Snapshots in a real S3 server. `WEED` is the path of SeaweedFS's program, if that is not on the `PATH`.

use std::process::{Child, Stdio};
use std::{env, fs};

use serde_json::json;

use crate::lab::{
    ALL_ROLES, CommandOutput, KUBECONFIG_FILE, Lab, NO_ADDONS, STATE_FILE, VERSION_1_31, create_cluster,
    get_lab_script, wait_until,
};

const ENDPOINT: &str = "127.0.0.1:8333";
const SECRET: &str = "hunter2marker";

struct S3Server(Child);

impl S3Server {
    /// Serves the bucket `backups` over TLS, on the loopback of the lab's network.
    fn start(lab: &Lab) -> Self {
        let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let identity =
            json!({"name": "rke", "credentials": [{"accessKey": "id", "secretKey": SECRET}], "actions": ["Admin"]});
        fs::write(lab.get_path("s3.pem"), certified.cert.pem()).unwrap();
        fs::write(lab.get_path("s3-key.pem"), certified.signing_key.serialize_pem()).unwrap();
        fs::write(lab.get_path("s3.json"), json!({"identities": [identity]}).to_string()).unwrap();
        let flags = "server -dir=. -ip=127.0.0.1 -master.volumeSizeLimitMB=64 -s3 -s3.config=s3.json \
                     -s3.cert.file=s3.pem -s3.key.file=s3-key.pem";
        let mut weed = lab.create_command(env::var("WEED").unwrap_or_else(|_| "weed".into()));
        let server = Self(weed.args(flags.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        let create = format!(
            "-fs --cacert s3.pem --aws-sigv4 aws:amz:us-east-1:s3 -u id:{SECRET} -X PUT https://{ENDPOINT}/backups"
        );
        wait_until("the bucket is created", || {
            CommandOutput::from(lab.create_command("curl").args(create.split(' ')).output().unwrap()).code == Some(0)
        });
        server
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs the lab and SeaweedFS"]
fn s3_snapshot_restores_cluster_after_host_data_loss() {
    let lab = create_cluster(&[ALL_ROLES], 1, &[VERSION_1_31, NO_ADDONS]);
    let _server = S3Server::start(&lab);
    fs::write(lab.get_path("secret"), format!("\u{feff}{SECRET}\r\n")).unwrap();
    let bucket = format!("--s3 --s3-endpoint {ENDPOINT} --bucket-name backups --folder a/b --access-key id");
    let trusted = format!("{bucket} --s3-endpoint-ca s3.pem --secret-key-file secret");
    lab.run_rke(&format!("etcd snapshot-save {bucket} --secret-key-file secret")).expect_failure("certificate");
    let wrong_key = format!("etcd snapshot-save {bucket} --s3-endpoint-ca s3.pem --secret-key not-{SECRET}");
    let output = lab.run_rke(&wrong_key).expect_failure("SignatureDoesNotMatch");
    assert!(output.contains("warning: --secret-key is visible") && !output.contains(SECRET));
    assert!(
        lab.run_rke(&format!("etcd snapshot-save --name one {trusted}"))
            .expect_success()
            .ends_with("s3://backups/a/b/one.zip")
    );

    lab.run_ssh(1, "rm /opt/rke/etcd-snapshots/one.zip");
    lab.run_rke(&format!("etcd snapshot-save --name one {trusted}"))
        .expect_failure("exists on s3://backups/a/b/one.zip;");
    // Random data makes the archive large enough for a multipart upload.
    let create_secrets = "for index in $(seq 8); do
        head -c 900000 /dev/urandom >random; \"$0\" kubectl --kubeconfig \"$1\" create secret generic s$index --from-file=random
        done";
    CommandOutput::from(
        lab.create_command("sh")
            .args(["-ec", create_secrets])
            .arg(get_lab_script())
            .arg(KUBECONFIG_FILE)
            .output()
            .unwrap(),
    )
    .expect_success();
    lab.run_rke(&format!("etcd snapshot-save --name one --overwrite {trusted}")).expect_success();
    lab.run_rke(&format!("etcd snapshot-restore --name absent {trusted}"))
        .expect_failure("s3://backups/a/b/absent.zip: not found; existing snapshots, newest first: one\n");

    lab.run_rke(&format!("etcd snapshot-save --name two {trusted}")).expect_success();
    assert_eq!(lab.run_rke(&format!("etcd snapshot-verify --name two {trusted}")).expect_success().lines().count(), 2);
    lab.run_rke(&format!("etcd snapshot-download --name two {trusted}")).expect_success();
    lab.run_rke(&format!("etcd snapshot-prune --name two --force --allow snapshot {trusted}")).expect_success();
    let listing = lab.run_rke(&format!("etcd snapshot-list {trusted}")).expect_success();
    assert!(listing.contains("\none ") && listing.contains(",S3") && !listing.contains("\ntwo "), "{listing}");

    lab.run_ssh(1, "docker ps -aq | xargs docker rm -f; rm -rf /var/lib/etcd /etc/kubernetes /opt/rke");
    fs::remove_file(lab.get_path(STATE_FILE)).unwrap();
    lab.run_rke(&format!("etcd snapshot-restore --name one {trusted}")).expect_success();
    lab.run_kubectl("get secret s8").expect_success();
    lab.assert_converged(1);
}
