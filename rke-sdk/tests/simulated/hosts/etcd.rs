//! The membership API of a simulated etcd cluster. It stores no keys.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use rke_sdk::config::Host;
use serde_json::{Value, json};

use super::docker::Daemon;
use super::server::{Request, Response, respond_error, respond_not_found, respond_ok};

#[derive(Default)]
pub struct EtcdCluster {
    members: Vec<Member>,
    last_member_id: u64,
    leader_id: u64,
    events: Vec<EtcdEvent>,
}

/// A change of the cluster. Each string is the IP address in a member's peer URL.
#[derive(Clone, Debug, PartialEq)]
pub enum EtcdEvent {
    Snapshot,
    Compact,
    Defragment(String),
    ForceNewCluster(String),
    AddLearner(String),
    AddVoter(String),
    Promote(String),
    Remove(String),
    TransferLeadership { from: String },
    Start(String),
    Stop(String),
}

#[derive(Default)]
struct Member {
    id: u64,
    /// Empty until the member has started.
    name: String,
    peer_url: String,
    is_learner: bool,
    is_running: bool,
}

impl EtcdCluster {
    /// Returns the events since the previous call.
    pub fn take_events(&mut self) -> Vec<EtcdEvent> {
        std::mem::take(&mut self.events)
    }

    pub fn list_voter_addresses(&self) -> Vec<String> {
        self.members.iter().filter(|member| !member.is_learner).map(Member::get_address).collect()
    }

    pub(super) fn fail_member(&mut self, address: &str) {
        self.members.iter_mut().for_each(|member| member.is_running &= member.get_address() != address);
    }

    /// Records whether etcd runs on `host`. The first member to start bootstraps the cluster from `--initial-cluster`.
    pub(super) fn update_member(&mut self, host: &Host, daemon: &Daemon) {
        let container = daemon.find_etcd_container();
        let is_running = container.is_some();
        if container.and_then(|name| daemon.get_flag(name, "force-new-cluster")).is_some() && self.members.len() > 1 {
            self.members.retain(|member| member.peer_url == host.get_peer_url());
            self.leader_id = self.members[0].id;
            self.events.push(EtcdEvent::ForceNewCluster(self.members[0].get_address()));
        }
        if is_running && self.members.is_empty() {
            for entry in daemon.get_flag("etcd", "initial-cluster").unwrap().split(',') {
                self.add_member(entry.split_once('=').unwrap().1, false);
            }
            self.leader_id = self.members[0].id;
        }
        let Some(member) = self.members.iter_mut().find(|member| member.peer_url == host.get_peer_url()) else {
            return;
        };
        if member.is_running != is_running {
            (member.name, member.is_running) = (host.get_etcd_member_name(), is_running);
            self.events.push(if is_running { EtcdEvent::Start } else { EtcdEvent::Stop }(member.get_address()));
        }
    }

    pub(super) fn handle_request(&mut self, host: &Host, request: &Request) -> Response {
        let Some(receiver) = self.members.iter().find(|member| member.peer_url == host.get_peer_url()) else {
            return respond_error(503, "etcdserver: server stopped");
        };
        let body = request.parse_json();
        let find_member_index =
            |key: &str| self.members.iter().position(|member| body[key].as_str() == Some(&member.id.to_string()));
        match (request.path.trim_start_matches("/v3"), find_member_index("ID").or(find_member_index("targetID"))) {
            ("/maintenance/status", _) => respond_ok(&json!({
                "header": {"member_id": receiver.id.to_string()},
                "leader": self.leader_id.to_string(),
                "version": "3.5.12",
                "isLearner": receiver.is_learner,
            })),
            ("/maintenance/snapshot", _) => {
                self.events.push(EtcdEvent::Snapshot);
                (200, format!("{}\n", json!({"result": {"blob": BASE64_STANDARD.encode(create_database())}})).into())
            }
            _ if !self.has_quorum() => respond_error(503, "etcdserver: no leader"),
            ("/health", _) => respond_ok(&json!({"health": "true"})),
            _ if receiver.is_learner => respond_error(503, "etcdserver: rpc not supported for learner"),
            ("/maintenance/alarm", _) => respond_ok(&json!({})),
            ("/kv/compaction", _) => {
                self.events.push(EtcdEvent::Compact);
                respond_ok(&json!({}))
            }
            ("/maintenance/defragment", _) => {
                self.events.push(EtcdEvent::Defragment(receiver.get_address()));
                respond_ok(&json!({}))
            }
            ("/maintenance/transfer-leadership", Some(index)) if receiver.id == self.leader_id => {
                self.events.push(EtcdEvent::TransferLeadership { from: receiver.get_address() });
                self.leader_id = self.members[index].id;
                respond_ok(&json!({}))
            }
            ("/maintenance/transfer-leadership", _) => respond_error(400, "etcdserver: not leader"),
            ("/cluster/member/list", _) => {
                respond_ok(&json!({"members": self.members.iter().map(Member::to_json).collect::<Value>()}))
            }
            ("/cluster/member/add", _) => {
                let is_learner = body["isLearner"] == true;
                let member = self.add_member(body["peerURLs"][0].as_str().unwrap(), is_learner);
                let (response, address) = (respond_ok(&json!({"member": member.to_json()})), member.get_address());
                self.events.push(if is_learner { EtcdEvent::AddLearner } else { EtcdEvent::AddVoter }(address));
                response
            }
            ("/cluster/member/promote", Some(index)) if !self.members[index].is_running => {
                respond_error(400, "etcdserver: can only promote a learner member which is in sync with leader")
            }
            ("/cluster/member/promote", Some(index)) => {
                self.members[index].is_learner = false;
                self.events.push(EtcdEvent::Promote(self.members[index].get_address()));
                respond_ok(&json!({}))
            }
            ("/cluster/member/remove", Some(index)) => {
                self.events.push(EtcdEvent::Remove(self.members.remove(index).get_address()));
                respond_ok(&json!({}))
            }
            _ => respond_not_found(),
        }
    }

    pub(super) fn has_quorum(&self) -> bool {
        let voters = self.members.iter().filter(|member| !member.is_learner);
        voters.clone().filter(|member| member.is_running).count() > voters.count() / 2
    }

    fn add_member(&mut self, peer_url: &str, is_learner: bool) -> &Member {
        self.last_member_id += 1;
        self.members.push(Member {
            id: self.last_member_id,
            peer_url: peer_url.into(),
            is_learner,
            ..Member::default()
        });
        self.members.last().unwrap()
    }
}

impl Member {
    fn get_address(&self) -> String {
        url::Url::parse(&self.peer_url).unwrap().host_str().unwrap().into()
    }

    fn to_json(&self) -> Value {
        json!({"ID": self.id.to_string(), "name": self.name, "peerURLs": [self.peer_url], "isLearner": self.is_learner})
    }
}

/// Returns one page with bbolt's magic number, followed by the page's SHA-256, as in an etcd snapshot.
fn create_database() -> Vec<u8> {
    let mut page = vec![0; 4096];
    page[16..20].copy_from_slice(&0xED0C_DAED_u32.to_le_bytes());
    [&page[..], digest(&SHA256, &page).as_ref()].concat()
}
