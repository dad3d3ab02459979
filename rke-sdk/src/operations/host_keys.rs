//! Fetches and pins a host's SSH key.

use crate::config::SshTarget;
use crate::engine::{ClusterContext, Session};
use crate::ports::format_authority;
use crate::remote::ssh::{PresentedKey, SshConnector, parse_fingerprint, replace_pin};
use crate::{Error, ErrorKind, Result};

pub(crate) async fn fetch_host_key(context: &ClusterContext, host: &str) -> Result<PresentedKey> {
    let session = Session::open_leniently(context).await?;
    let bastion = session.config.bastion();
    let is_requested = |target: &&SshTarget| {
        host == target.address || target.port.is_some_and(|port| host == format_authority(&target.address, port))
    };
    let (target, bastion) =
        match (session.iter_all_hosts().map(|host| &host.ssh).find(is_requested), bastion.filter(is_requested)) {
            (Some(target), _) => (target, bastion),
            (None, Some(target)) => (target, None),
            (None, None) => {
                return Err(Error::new(ErrorKind::Config, format!("no host of the config has the address {host}")));
            }
        };
    let connector = SshConnector::new(bastion.cloned(), context.storage.clone(), context.ssh.clone());
    connector.fetch_host_key(target).await.map_err(|error| error.with_host(host))
}

pub(crate) async fn accept_host_key(context: &ClusterContext, host: &str, fingerprint: &str) -> Result<()> {
    let fingerprint = parse_fingerprint(fingerprint)?;
    if replace_pin(context.storage(), host, fingerprint).await? {
        return Ok(());
    }
    let presented = fetch_host_key(context, host).await?;
    if presented.fingerprint != fingerprint.to_string() {
        let PresentedKey { algorithm, fingerprint: actual, .. } = presented;
        let message = format!("the host's {algorithm} key is {actual}, not {fingerprint}; nothing was pinned");
        return Err(Error::new(ErrorKind::HostKey, message).with_host(host));
    }
    presented.pin(context.storage()).await
}
