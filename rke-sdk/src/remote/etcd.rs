//! A client for one etcd member's JSON gateway.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use http::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::connection::HostConnection;
use super::transport::{HttpClient, StreamingResponse, Tls};
use crate::etcd_types::deserialize_u64_string;
use crate::etcd_types::{Alarm, Member};
use crate::{Error, ErrorKind, Result, ports};

/// Longer than a leader election, which takes up to 10 seconds with `rke`'s settings.
const TIMEOUT: Duration = Duration::from_secs(20);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);
/// The delays between the attempts of a read that an election has interrupted.
const READ_RETRY_DELAYS: [Duration; 3] = [Duration::from_millis(100), Duration::from_secs(1), Duration::from_secs(3)];
/// A compaction or defragmentation sends no data until it has finished.
const MAINTENANCE_TIMEOUT: Duration = Duration::from_mins(30);
/// The gRPC code of etcd's error "required revision has been compacted".
const GRPC_OUT_OF_RANGE: u64 = 11;
/// The gRPC code of etcd's errors "leader changed", "no leader" and "request timed out".
const GRPC_UNAVAILABLE: u64 = 14;

#[derive(Clone)]
pub(crate) struct Etcd {
    http: HttpClient,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EtcdStatus {
    #[serde(rename = "header", deserialize_with = "deserialize_member_id")]
    pub member_id: u64,
    /// The leader's member ID, or 0 if there is no leader.
    #[serde(deserialize_with = "deserialize_u64_string")]
    pub leader: u64,
    pub version: String,
    #[serde(deserialize_with = "deserialize_u64_string")]
    pub db_size: u64,
    /// 0 before etcd 3.4.
    #[serde(deserialize_with = "deserialize_u64_string")]
    pub db_size_in_use: u64,
    #[serde(deserialize_with = "deserialize_u64_string")]
    pub raft_index: u64,
    pub is_learner: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AlarmList {
    alarms: Vec<Alarm>,
}

/// Whether an etcd leader election can have caused `error`. The API server forwards etcd's errors with status 500, and
/// no field distinguishes them from its other internal errors.
pub(crate) fn is_election_error(error: &Error) -> bool {
    error.grpc_code() == Some(GRPC_UNAVAILABLE)
        || (error.kind() == ErrorKind::Kubernetes && error.status() == Some(500))
}

/// Runs a read of etcd or of the Kubernetes API, and retries it if it fails because etcd is electing a leader.
pub(crate) async fn retry_during_election<T, F>(mut read: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for delay in READ_RETRY_DELAYS {
        match read().await {
            Err(error) if is_election_error(&error) => {}
            result => return result,
        }
        tokio::time::sleep(delay).await;
    }
    read().await
}

/// etcd's own errors, such as "member not found", can also have status 404, but they include a gRPC code.
fn is_unknown_endpoint(error: &Error) -> bool {
    error.is_not_found() && error.grpc_code().is_none()
}

fn deserialize_member_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    deserialize_u64_string(&Value::deserialize(deserializer)?["member_id"]).map_err(serde::de::Error::custom)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Membership {
    member: Member,
    members: Vec<Member>,
}

impl Etcd {
    pub fn new(host: &HostConnection, internal_address: &str, tls: &Tls) -> Self {
        Self {
            http: host.create_http_client(
                internal_address,
                ports::ETCD_CLIENT,
                Some(tls.clone()),
                ErrorKind::Etcd,
                TIMEOUT,
            ),
        }
    }

    fn with_timeout(&self, timeout: Duration) -> Self {
        Self { http: self.http.with_timeout(timeout) }
    }

    /// Succeeds if this member has a leader and reaches the quorum, whether or not an alarm is active.
    pub async fn check_health(&self) -> Result<()> {
        let client = self.with_timeout(HEALTH_TIMEOUT);
        match client.check_health_endpoint().await {
            Err(error) if error.status() == Some(503) && client.has_quorum_and_alarm().await => Ok(()),
            result => result,
        }
    }

    async fn check_health_endpoint(&self) -> Result<()> {
        let mut response = self.http.send_json(Method::GET, "/health", None).await?;
        let health: Value = serde_json::from_slice(&response.read_bytes().await?).unwrap_or_default();
        if health["health"] == "true" {
            return Ok(());
        }
        Err(response.create_error("etcd is unhealthy").with_retryable(true))
    }

    /// `/health` fails on any alarm before it checks the quorum, and older versions have no `?exclude=`. Listing the
    /// alarms goes through Raft, so it proves the quorum. It blocks if there is no leader, so the status is read first.
    async fn has_quorum_and_alarm(&self) -> bool {
        self.call_method::<EtcdStatus>("maintenance/status", json!({})).await.is_ok_and(|status| status.leader != 0)
            && self
                .call_method::<AlarmList>("maintenance/alarm", json!({}))
                .await
                .is_ok_and(|list| !list.alarms.is_empty())
    }

    /// Returns the active alarms of all members.
    pub async fn list_alarms(&self) -> Result<Vec<Alarm>> {
        Ok(self.read_with_retry::<AlarmList>("maintenance/alarm").await?.alarms)
    }

    pub async fn get_status(&self) -> Result<EtcdStatus> {
        self.read_with_retry("maintenance/status").await
    }

    /// Requests the status once, with a short timeout. It needs no quorum, but a member that has had none since it
    /// started does not respond.
    pub async fn probe_status(&self) -> Result<EtcdStatus> {
        self.with_timeout(HEALTH_TIMEOUT).call_method("maintenance/status", json!({})).await
    }

    pub async fn disarm_alarm(&self, alarm: Alarm) -> Result<()> {
        let (member_id, kind) = (alarm.member_id.to_string(), alarm.kind.to_string());
        let request = json!({"action": "DEACTIVATE", "memberID": member_id, "alarm": kind});
        self.call_method::<Value>("maintenance/alarm", request).await.map(drop)
    }

    /// Discards all revisions before the current one, on every member. Returns when this member has finished.
    pub async fn compact_history(&self) -> Result<()> {
        let status: Value = self.read_with_retry("maintenance/status").await?;
        let request = json!({"revision": status["header"]["revision"], "physical": true});
        match self.with_timeout(MAINTENANCE_TIMEOUT).call_method::<Value>("kv/compaction", request).await {
            Err(error) if error.grpc_code() == Some(GRPC_OUT_OF_RANGE) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Rewrites this member's database without its free pages. The member serves no request until that has finished.
    pub async fn defragment_database(&self) -> Result<()> {
        self.with_timeout(MAINTENANCE_TIMEOUT).call_method::<Value>("maintenance/defragment", json!({})).await.map(drop)
    }

    pub async fn list_members(&self) -> Result<Vec<Member>> {
        Ok(self.read_with_retry::<Membership>("cluster/member/list").await?.members)
    }

    pub async fn add_member(&self, peer_url: &str, is_learner: bool) -> Result<Member> {
        let request = json!({"peerURLs": [peer_url], "isLearner": is_learner});
        Ok(self.call_method::<Membership>("cluster/member/add", request).await?.member)
    }

    pub async fn promote_member(&self, id: u64) -> Result<()> {
        self.call_method::<Value>("cluster/member/promote", json!({"ID": id.to_string()})).await.map(drop)
    }

    pub async fn remove_member(&self, id: u64) -> Result<()> {
        self.call_method::<Value>("cluster/member/remove", json!({"ID": id.to_string()})).await.map(drop)
    }

    /// Transfers the leadership to the member `id`. Only the current leader accepts this request.
    ///
    /// Does nothing on etcd 3.2, which has no such endpoint and transfers the leadership when it is stopped.
    pub async fn move_leader(&self, id: u64) -> Result<()> {
        match self.call_method::<Value>("maintenance/transfer-leadership", json!({"targetID": id.to_string()})).await {
            Err(error) if is_unknown_endpoint(&error) => Ok(()),
            result => result.map(drop),
        }
    }

    /// Streams this member's database followed by its SHA-256, in the format of `etcdctl snapshot save`.
    pub async fn stream_snapshot(&self) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let response = self.post("maintenance/snapshot", &json!({})).await?;
        let stream_error = response.create_error("the snapshot stream was interrupted").with_retryable(true);
        Ok(response.into_json_lines().map(move |message: Result<Value>| {
            let message = message?;
            let bytes = message["result"]["blob"].as_str().and_then(|blob| STANDARD.decode(blob).ok());
            bytes.map(Bytes::from).ok_or_else(|| stream_error.clone().with_source(message["error"].to_string()))
        }))
    }

    async fn read_with_retry<T: DeserializeOwned>(&self, method: &str) -> Result<T> {
        retry_during_election(|| self.call_method(method, json!({}))).await
    }

    async fn call_method<T: DeserializeOwned>(&self, method: &str, request: Value) -> Result<T> {
        self.post(method, &request).await?.read_json().await
    }

    /// The gateway's prefix is `v3beta` in etcd 3.3 and `v3alpha` in 3.2.
    async fn post(&self, method: &str, request: &Value) -> Result<StreamingResponse> {
        let mut result = self.http.send_json(Method::POST, &format!("/v3/{method}"), Some(request)).await;
        for legacy_prefix in ["v3beta", "v3alpha"] {
            if result.as_ref().is_err_and(is_unknown_endpoint) {
                result = self.http.send_json(Method::POST, &format!("/{legacy_prefix}/{method}"), Some(request)).await;
            }
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use futures::future::BoxFuture;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::remote::transport::{BoxStream, Dialer, ServiceAddress};

    /// Sends these statuses and bodies in order, one for each connection.
    struct ScriptedGateway(Mutex<std::vec::IntoIter<(u16, &'static str)>>);

    impl Dialer for ScriptedGateway {
        fn docker(&self) -> BoxFuture<'_, Result<BoxStream>> {
            let (status, body) = self.0.lock().unwrap().next().expect("no further request");
            let (client, mut server) = tokio::io::duplex(4096);
            tokio::spawn(async move {
                server.read_u8().await.unwrap();
                let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}", body.len());
                server.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
                server.read_to_end(&mut Vec::new()).await
            });
            Box::pin(async { Ok(Box::new(client) as _) })
        }

        fn tcp<'a>(&'a self, _: &'a str, _: u16) -> BoxFuture<'a, Result<BoxStream>> {
            self.docker()
        }
    }

    fn create_client(responses: &[(u16, &'static str)]) -> Etcd {
        let gateway = Arc::new(ScriptedGateway(Mutex::new(Vec::from(responses).into_iter())));
        Etcd { http: HttpClient::new("member", gateway, ServiceAddress::Docker, ErrorKind::Etcd, TIMEOUT) }
    }

    #[tokio::test]
    async fn member_with_alarm_is_healthy_only_with_quorum() {
        let (unhealthy, has_leader) = ((503, r#"{"health":"false"}"#), (200, r#"{"leader":"1"}"#));
        let alarm = (200, r#"{"alarms":[{"memberID":"1","alarm":"NOSPACE"}]}"#);
        create_client(&[unhealthy, has_leader, alarm]).check_health().await.unwrap();
        let timeout = (503, r#"{"error":"etcdserver: request timed out","code":14}"#);
        create_client(&[unhealthy, has_leader, (200, "{}")]).check_health().await.unwrap_err();
        create_client(&[unhealthy, has_leader, timeout]).check_health().await.unwrap_err();
        create_client(&[unhealthy, (200, "{}")]).check_health().await.unwrap_err();
    }

    #[tokio::test]
    async fn move_leader_ignores_only_missing_endpoint() {
        create_client(&[(404, "Not Found"); 3]).move_leader(1).await.unwrap();
        let unknown_member = (404, r#"{"error":"etcdserver: member not found","code":5}"#);
        create_client(&[unknown_member]).move_leader(1).await.unwrap_err();
    }

    #[tokio::test]
    async fn read_is_retried_only_after_election_error() {
        let members = (200, r#"{"members":[{"ID":"1"}]}"#);
        let leader_changed = (503, r#"{"error":"etcdserver: leader changed","code":14}"#);
        assert_eq!(create_client(&[leader_changed, members]).list_members().await.unwrap().len(), 1);
        create_client(&[(403, r#"{"error":"etcdserver: permission denied","code":7}"#)])
            .list_members()
            .await
            .unwrap_err();
    }

    #[test]
    fn api_server_status_500_is_election_error() {
        let is_matched = |kind, status| is_election_error(&Error::new(kind, "").with_status(status));
        assert!(is_matched(ErrorKind::Kubernetes, 500));
        assert!(!is_matched(ErrorKind::Kubernetes, 403) && !is_matched(ErrorKind::Docker, 500));
    }
}
