//! The test harness: a lab instance with empty hosts for each test, and methods to run commands in it. See `lab/README.md`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

pub const ALL_ROLES: &str = "etcd,controlplane,worker";
pub const VERSION_1_30: &str = "kubernetes_version: v1.30.5-rancher1-1";
pub const VERSION_1_31: &str = "kubernetes_version: v1.31.1-rancher1-1";
pub const ENCRYPTED: &str = "services: {kube-api: {secrets_encryption_config: {enabled: true}}}";
pub const STATE_FILE: &str = "cluster.rkestate";
pub const KUBECONFIG_FILE: &str = "kube_config_cluster.yml";

/// BusyBox with all its applets, for test pods.
pub const BUSYBOX_IMAGE: &str = "lab/busybox:1";

/// Disables the add-ons. Only CoreDNS has an image in the lab, and pods that cannot start waste CPU time.
pub const NO_ADDONS: &str =
    "dns: {provider: none}\ningress: {provider: none}\nmonitoring: {provider: none}\nnetwork: {plugin: none}";

/// A set of software versions, defined in `lab/profiles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Current,
    Old,
}

impl Profile {
    fn as_str(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::Old => "old",
        }
    }
}

pub struct Lab {
    directory: TempDir,
    host_count: usize,
    profile: Profile,
    instance: String,
    _instance_lock: File,
}

/// A finished command: its exit code, its standard output, and both streams in `text`.
pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub text: String,
}

pub fn get_lab_script() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../lab/lab")
}

/// `LAB_DIR`, with the same default as `lab/common.sh`.
pub fn get_lab_directory() -> PathBuf {
    std::path::absolute(env::var_os("LAB_DIR").map_or_else(|| env::temp_dir().join("rke-lab"), PathBuf::from)).unwrap()
}

/// Blocks until an instance is free: the one named by `LAB_INSTANCE`, or else one of `1..=LAB_INSTANCE_COUNT`.
fn lock_instance() -> (String, File) {
    let instance_count = env::var("LAB_INSTANCE_COUNT").map_or(2, |count| count.parse().expect("LAB_INSTANCE_COUNT"));
    let names: Vec<String> = match env::var("LAB_INSTANCE") {
        Ok(name) => vec![name],
        Err(_) => (1..=instance_count).map(|index: usize| index.to_string()).collect(),
    };
    assert!(!names.is_empty(), "LAB_INSTANCE_COUNT must be at least 1");
    let lock_directory = get_lab_directory().join("locks");
    fs::create_dir_all(&lock_directory).unwrap();
    loop {
        for name in &names {
            let file = File::create(lock_directory.join(name)).unwrap();
            if file.try_lock().is_ok() {
                return (name.clone(), file);
            }
        }
        thread::sleep(Duration::from_millis(200));
    }
}

pub fn get_address(host: usize) -> String {
    format!("198.18.0.{}", 10 + host)
}

/// Boots `host_count` hosts, creates a cluster on them, and stores the marker Secret.
pub fn create_cluster(roles: &[&str], host_count: usize, settings: &[&str]) -> Lab {
    let lab = Lab::with_hosts(host_count);
    lab.write_config(roles, settings);
    lab.run_rke("up").expect_success();
    lab.create_marker_secret();
    lab
}

/// Polls until `condition` is true, and panics after four minutes.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    const TIMEOUT: Duration = Duration::from_secs(240);
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "timed out after {TIMEOUT:?} waiting until {description}");
        thread::sleep(Duration::from_millis(500));
    }
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        Self {
            code: output.status.code(),
            text: format!("{}{stdout}", String::from_utf8_lossy(&output.stderr)),
            stdout,
        }
    }
}

impl CommandOutput {
    /// Returns the trimmed standard output. Panics unless the exit code is 0.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.code, Some(0), "{}", self.text);
        self.stdout.trim().into()
    }

    #[track_caller]
    pub fn expect_failure(self, expected: &str) -> String {
        assert!(
            self.code == Some(1) && self.text.contains(expected),
            "expected exit code 1 and `{expected}` in:\n{}",
            self.text
        );
        self.text
    }
}

impl Lab {
    /// Boots `host_count` empty hosts of the `current` profile.
    pub fn with_hosts(host_count: usize) -> Self {
        Self::with_profile(Profile::Current, host_count)
    }

    /// Boots `host_count` empty hosts. Docker already has the profile's Kubernetes, etcd and tools images.
    pub fn with_profile(profile: Profile, host_count: usize) -> Self {
        let (instance, lock) = lock_instance();
        println!("lab: LAB_PROFILE={} LAB_INSTANCE={instance}", profile.as_str());
        let lab = Self { directory: TempDir::new().unwrap(), host_count, profile, instance, _instance_lock: lock };
        lab.run_script(&["reset", &host_count.to_string()]).expect_success();
        fs::copy(get_lab_directory().join("cache/metadata.json"), lab.get_path("metadata.json")).unwrap();
        lab
    }

    /// The user in the generated `cluster.yml`. Its home directory is `~USER` in [`run_ssh`](Self::run_ssh).
    pub fn get_ssh_user(&self) -> String {
        let config = self.run_script(&["config", ALL_ROLES]).expect_success();
        config.split(", ").find_map(|field| field.strip_prefix("user: ")).unwrap().into()
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    /// The lab script, set to this test's instance and working directory.
    fn create_lab_command(&self) -> Command {
        let mut command = Command::new(get_lab_script());
        command.current_dir(self.directory.path()).env("HOME", self.directory.path()).stdin(Stdio::null());
        command
            .env("LAB_DIR", get_lab_directory())
            .env("LAB_PROFILE", self.profile.as_str())
            .env("LAB_INSTANCE", &self.instance);
        command
    }

    /// Runs `lab/lab` on this test's instance.
    pub fn run_script(&self, arguments: &[&str]) -> CommandOutput {
        self.create_lab_command().args(arguments).output().unwrap().into()
    }

    /// A command for `program` in the hosts' network namespace. The script execs it, so killing the child kills `program`.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.create_lab_command();
        command.arg("run").arg(program).env("RANCHER_METADATA_URL", self.get_path("metadata.json"));
        command
    }

    /// Writes `cluster.yml` with these roles for hosts 1, 2 and so on. A host with no roles is omitted.
    pub fn write_config(&self, roles: &[&str], settings: &[&str]) {
        let nodes = self.run_script(&[&["config"], roles].concat()).expect_success();
        let nodes: Vec<_> = nodes.lines().filter(|line| !line.contains("role: []")).collect();
        fs::write(self.get_path("cluster.yml"), format!("{}\n{}\n", nodes.join("\n"), settings.join("\n"))).unwrap();
    }

    pub fn edit_config(&self, old: &str, new: &str) {
        assert!(self.read_file("cluster.yml").contains(old));
        fs::write(self.get_path("cluster.yml"), self.read_file("cluster.yml").replacen(old, new, 1)).unwrap();
    }

    pub fn create_rke_command(&self, arguments: &str) -> Command {
        let mut command = self.create_command(env!("CARGO_BIN_EXE_rke"));
        command.args(arguments.split(' '));
        command
    }

    pub fn run_rke(&self, arguments: &str) -> CommandOutput {
        let start = Instant::now();
        let output = CommandOutput::from(self.create_rke_command(arguments).output().unwrap());
        println!("$ rke {arguments} ({:.0?})\n{}", start.elapsed(), output.text);
        output
    }

    /// Starts `rke`, and returns the running process once it has logged a line that contains `log_text`.
    pub fn start_rke_until(&self, arguments: &str, log_text: &str) -> Child {
        self.start_rke_until_all(arguments, &[log_text])
    }

    /// Like [`start_rke_until`](Self::start_rke_until), for each of `log_texts` in order.
    pub fn start_rke_until_all(&self, arguments: &str, log_texts: &[&str]) -> Child {
        println!("$ rke {arguments}, until {log_texts:?}");
        let mut child =
            self.create_rke_command(&format!("--debug {arguments}")).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok)
            .inspect(|line| println!("{line}"));
        for log_text in log_texts {
            assert!(lines.any(|line| line.contains(log_text)), "rke exited before it logged `{log_text}`");
        }
        thread::spawn(move || lines.count());
        child
    }

    /// Starts `rke`, and kills it `delay_ms` milliseconds after it has logged `log_text`.
    pub fn kill_rke(&self, arguments: &str, log_text: &str, delay_ms: u64) {
        let mut child = self.start_rke_until(arguments, log_text);
        thread::sleep(Duration::from_millis(delay_ms));
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// Runs `command` as root on `host`, and returns its standard output. Panics if it fails.
    pub fn run_ssh(&self, host: usize, command: &str) -> String {
        self.run_script(&["ssh", &host.to_string(), command]).expect_success()
    }

    /// The profile's newest kubectl, with the cluster's kubeconfig.
    pub fn create_kubectl_command(&self) -> Command {
        let mut command = self.create_lab_command();
        command.args(["kubectl", "--kubeconfig", KUBECONFIG_FILE, "--request-timeout=20s"]);
        command
    }

    pub fn run_kubectl(&self, arguments: &str) -> CommandOutput {
        self.create_kubectl_command().args(arguments.split(' ')).output().unwrap().into()
    }

    /// The name, ID and start time of each of a host's containers.
    pub fn list_containers(&self, host: usize) -> String {
        self.run_ssh(host, "docker ps -aq | xargs -r docker inspect -f '{{.Name}} {{.Id}} {{.State.StartedAt}}' | sort")
    }

    pub fn list_all_containers(&self) -> Vec<String> {
        (1..=self.host_count).map(|host| self.list_containers(host)).collect()
    }

    /// Returns the sorted names of the etcd members, read from the member on `host`.
    pub fn list_etcd_members(&self, host: usize) -> String {
        self.run_ssh(host, "docker exec etcd etcdctl member list | cut -d, -f3 | sort | xargs")
    }

    /// Creates the Secret that [`assert_converged`](Self::assert_converged) reads.
    pub fn create_marker_secret(&self) {
        self.run_kubectl("create secret generic marker --from-literal=word=marker-value").expect_success();
    }

    /// Asserts that the marker Secret exists, the plan is empty, and `node_count` nodes are Ready and schedulable.
    #[track_caller]
    pub fn assert_converged(&self, node_count: usize) {
        assert_eq!(
            self.run_kubectl("get secret marker -o go-template={{.data.word|base64decode}}").expect_success(),
            "marker-value"
        );
        assert_eq!(self.run_rke("plan --detailed-exitcode").expect_success(), "No changes.");
        wait_until("all nodes are Ready and schedulable", || {
            let node_list = self.run_kubectl("get nodes --no-headers").expect_success();
            node_list.lines().map(|line| line.split_whitespace().nth(1)).eq(vec![Some("Ready"); node_count])
        });
    }
}

impl Drop for Lab {
    /// Stops the hosts, unless `LAB_KEEP` is set. Their disks and logs stay until the instance's next test.
    fn drop(&mut self) {
        if env::var_os("LAB_KEEP").is_some() {
            self.directory.disable_cleanup(true);
            println!("lab: kept {}", self.directory.path().display());
        } else {
            self.run_script(&["down"]);
        }
    }
}
