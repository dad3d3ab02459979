//! The Docker daemon of one simulated host. All of its containers share one file system, and none runs a program.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read as _;

use rke_sdk::config::Host;
use serde_json::{Value, json};

use super::server::{Request, Response, respond_not_found, respond_ok};

/// A container with this flag exits at every start, as a Kubernetes component does on an unknown flag.
pub const UNKNOWN_FLAG: &str = "no-such-flag";

#[derive(Default)]
pub struct Daemon {
    /// The host's time minus this machine's.
    pub clock_offset: jiff::SignedDuration,
    /// Lines that `doctor`'s probe prints after those of a healthy host.
    pub extra_probe_output: String,
    /// By name.
    containers: BTreeMap<String, Container>,
    created_count: usize,
    images: BTreeSet<String>,
    files: BTreeMap<String, (Box<tar::Header>, Vec<u8>)>,
    /// The output of each command that was executed in a container, by ID.
    exec_outputs: Vec<String>,
}

struct Container {
    id: String,
    /// The body of the create request. Parsed, the bodies of 1,000 hosts would use more memory than the engine.
    create_body: Box<str>,
    state: ContainerState,
    output: String,
}

#[derive(Clone, Copy, PartialEq)]
enum ContainerState {
    Stopped,
    Running,
    CrashLoop { restart_count: u32 },
}

impl Daemon {
    pub fn is_running(&self, name: &str) -> bool {
        self.containers.get(name).is_some_and(|container| container.state == ContainerState::Running)
    }

    /// Returns the name of the running container that has an etcd member.
    pub fn find_etcd_container(&self) -> Option<&str> {
        let mut names = self.containers.keys().map(String::as_str);
        names.find(|name| {
            (["etcd", "old-etcd"].contains(name) || name.starts_with("rke-recover-")) && self.is_running(name)
        })
    }

    pub fn stop_container(&mut self, name: &str) {
        self.containers.entry(name.into()).and_modify(|container| container.state = ContainerState::Stopped);
    }

    /// Returns the names of the stored snapshots.
    pub fn list_snapshots(&self) -> Vec<String> {
        let paths = self.files.keys();
        paths.filter_map(|path| path.strip_prefix("/backup/")?.strip_suffix(".zip")).map(Into::into).collect()
    }

    /// Returns the ID of each container by name. IDs are unique across hosts and are never reused.
    pub fn list_container_ids(&self) -> BTreeMap<String, String> {
        self.containers.iter().map(|(name, container)| (name.clone(), container.id.clone())).collect()
    }

    pub fn list_images(&self) -> Vec<String> {
        self.images.iter().cloned().collect()
    }

    /// Returns the value of `--{flag}` in the command line of the container `name`.
    pub fn get_flag(&self, name: &str, flag: &str) -> Option<String> {
        let (body, prefix) = (self.containers.get(name)?.parse_create_body(), format!("--{flag}="));
        let mut arguments = ["Entrypoint", "Cmd"].into_iter().filter_map(|key| body[key].as_array()).flatten();
        arguments.find_map(|argument| argument.as_str()?.strip_prefix(&prefix).map(Into::into))
    }

    pub fn read_file(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(|(_, content)| &content[..])
    }

    pub(super) fn handle_request(&mut self, host: &Host, request: &Request) -> Response {
        let segments: Vec<_> = request.path.split('/').skip(2).collect();
        match &segments[..] {
            [] => respond_ok(&json!("OK")),
            ["info"] => respond_ok(&json!({
                "ID": host.address,
                "ServerVersion": "24.0.9",
                "OSType": "linux",
                "SystemTime": jiff::Timestamp::now() + self.clock_offset,
            })),
            ["images", "create"] => {
                respond_ok(&json!({"pulled": self.images.insert(request.get_parameter("fromImage"))}))
            }
            ["images", name @ .., "json"] if self.images.contains(&name.join("/")) => {
                respond_ok(&json!({"Id": "sha256:0"}))
            }
            ["images", name @ ..] if request.method == "DELETE" => {
                respond_ok(&self.images.remove(&name.join("/")).into())
            }
            ["containers", "json"] => {
                respond_ok(&self.containers.iter().map(|(name, container)| container.summarize(name)).collect())
            }
            ["containers", "create"] => self.create_container(host, request),
            ["exec", id, "start"] => (200, std::mem::take(&mut self.exec_outputs[id.parse::<usize>().unwrap()]).into()),
            ["exec", ..] => respond_ok(&json!({"ExitCode": 0})),
            ["containers", reference, operation @ ..] => {
                let mut containers = self.containers.iter();
                match containers.find(|(name, container)| name == reference || container.id == *reference) {
                    Some((name, _)) => {
                        self.handle_container_request(&name.clone(), operation.first().unwrap_or(&""), request)
                    }
                    None => respond_not_found(),
                }
            }
            _ => respond_not_found(),
        }
    }

    fn create_container(&mut self, host: &Host, request: &Request) -> Response {
        self.created_count += 1;
        let id = format!("{}-{}", host.address, self.created_count);
        let response = respond_ok(&json!({"Id": id, "Warnings": []}));
        let container = Container {
            id,
            create_body: String::from_utf8_lossy(&request.body).into(),
            state: ContainerState::Stopped,
            output: String::new(),
        };
        self.containers.insert(request.get_parameter("name"), container);
        response
    }

    fn handle_container_request(&mut self, name: &str, operation: &str, request: &Request) -> Response {
        let container = self.containers.get_mut(name).unwrap();
        match (request.method.as_str(), operation) {
            (_, "json") => return respond_ok(&container.inspect()),
            (_, "logs") if request.get_parameter("timestamps") == "true" => return (200, create_log(request)),
            (_, "logs") if container.has_unknown_flag() => {
                return (200, format!("Error: unknown flag: --{UNKNOWN_FLAG}\n").into_bytes());
            }
            (_, "logs") => return (200, container.output.clone().into()),
            (_, "exec") => {
                let output = self.run_script(&request.parse_json()["Cmd"]);
                self.exec_outputs.push(output);
                return respond_ok(&json!({"Id": (self.exec_outputs.len() - 1).to_string()}));
            }
            (_, "wait") => {
                let command = container.parse_create_body()["Entrypoint"].take();
                self.containers.get_mut(name).unwrap().output = self.run_script(&command);
            }
            ("GET" | "HEAD", "archive") => return self.pack_archive(&request.get_parameter("path")),
            ("PUT", "archive") => self.unpack_archive(&request.get_parameter("path"), &request.body),
            (_, "start" | "restart") if container.has_unknown_flag() => {
                container.state = ContainerState::CrashLoop { restart_count: 0 };
            }
            (_, "start" | "restart") => {
                container.state = ContainerState::Running;
                if name == "etcd" {
                    self.write_file("/var/lib/rancher/etcd/member/wal/0.wal", vec![]);
                }
            }
            (_, "stop") => container.state = ContainerState::Stopped,
            (_, "rename") => {
                let container = self.containers.remove(name).unwrap();
                self.containers.insert(request.get_parameter("name"), container);
            }
            ("DELETE", "") => _ = self.containers.remove(name),
            (method, _) => panic!("{method} {operation} is not simulated"),
        }
        respond_ok(&json!({"StatusCode": 0, "Id": "exec"}))
    }

    pub fn write_file(&mut self, path: &str, content: Vec<u8>) {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        self.files.insert(path.into(), (header.into(), content));
    }

    /// Emulates `doctor`'s probe and the scripts that list, commit and delete snapshots, and returns the output. Other commands do nothing.
    fn run_script(&mut self, command: &Value) -> String {
        let command: Vec<&str> = command.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        if command.get(2).is_some_and(|script| script.contains("/proc/swaps")) {
            return self.format_probe_output();
        }
        let ["sh", "-c", script, "sh", "/backup", ref arguments @ ..] = command[..] else { return String::new() };
        if script.contains("stat -c '%Y") {
            let files = self.files.iter().filter_map(|(path, file)| Some((path.strip_prefix("/backup/")?, file)));
            let files = files.filter(|(name, _)| arguments.is_empty() || arguments.contains(name));
            let format_line = |(name, (header, content)): (&str, &(Box<tar::Header>, Vec<u8>))| {
                format!("{} {} {name}\n", header.mtime().unwrap_or_default(), content.len())
            };
            return files.map(format_line).collect();
        }
        if script.contains("mv ") {
            let file = self.files.remove(&format!("/backup/{}", arguments[0])).unwrap();
            self.files.insert(format!("/backup/{}", arguments[1]), file);
        } else {
            arguments.iter().for_each(|name| _ = self.files.remove(&format!("/backup/{name}.zip")));
        }
        String::new()
    }

    fn format_probe_output(&self) -> String {
        let ports = [("etcd", 2379), ("etcd", 2380), ("kube-apiserver", 6443), ("kubelet", 10250)].into_iter();
        let listeners: String =
            ports.filter(|(name, _)| self.is_running(name)).map(|(_, port)| format!("listen {port:04X}\n")).collect();
        let kernel = "cgroup2 cpu cpuset memory\nsysctl net/bridge/bridge-nf-call-iptables 1";
        format!("{kernel}\n{listeners}{}\nend\n", self.extra_probe_output)
    }

    fn pack_archive(&self, directory: &str) -> Response {
        let parent_length = directory.rfind('/').unwrap_or_default() + 1;
        let mut archive = tar::Builder::new(Vec::new());
        for (path, (header, content)) in self.files.iter().filter(|(path, _)| path.starts_with(directory)) {
            archive.append_data(&mut header.clone(), &path[parent_length..], &content[..]).unwrap();
        }
        if archive.get_ref().is_empty() { respond_not_found() } else { (200, archive.into_inner().unwrap()) }
    }

    fn unpack_archive(&mut self, directory: &str, archive: &[u8]) {
        for mut entry in tar::Archive::new(archive).entries().unwrap().map(Result::unwrap) {
            let mut content = Vec::with_capacity(entry.size() as usize);
            entry.read_to_end(&mut content).unwrap();
            let path = format!("{directory}/{}", entry.path().unwrap().display());
            self.files.insert(path, (entry.header().clone().into(), content));
        }
    }
}

/// Returns a multiplexed log of `tail` entries, one second apart.
fn create_log(request: &Request) -> Vec<u8> {
    let frames = (0..request.get_parameter("tail").parse().unwrap_or(0)).map(|index: u32| {
        let entry = format!("{} line {index}\n", format_args!("1970-01-01T00:{:02}:{:02}Z", index / 60, index % 60));
        [&[1, 0, 0, 0][..], &(entry.len() as u32).to_be_bytes(), entry.as_bytes()].concat()
    });
    frames.flatten().collect()
}

impl Container {
    fn parse_create_body(&self) -> Value {
        serde_json::from_str(&self.create_body).unwrap()
    }

    fn has_unknown_flag(&self) -> bool {
        self.create_body.contains(UNKNOWN_FLAG)
    }

    fn summarize(&self, name: &str) -> Value {
        json!({"Id": self.id, "Names": [format!("/{name}")], "Labels": self.parse_create_body()["Labels"]})
    }

    /// A container in a crash loop restarts once between two inspections.
    fn inspect(&mut self) -> Value {
        let restart_count = match &mut self.state {
            ContainerState::CrashLoop { restart_count } => {
                *restart_count += 1;
                *restart_count
            }
            _ => 0,
        };
        let mut config = self.parse_create_body();
        let host_config = config["HostConfig"].take();
        json!({
            "Id": self.id,
            "Config": config,
            "HostConfig": host_config,
            "State": {"Running": self.state != ContainerState::Stopped, "Restarting": restart_count > 0},
            "RestartCount": restart_count,
        })
    }
}
