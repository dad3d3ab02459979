//! The certificates, keys and kubeconfigs that are deployed to each host.

use jiff::Timestamp;

use super::rotation::{AUTHORITIES, is_replacing_ca};
use super::x509::Certificate;
use super::{
    APISERVER, Bundle, CA, CONTROLLER_MANAGER, ETCD_CLIENT, ETCD_CLIENT_CA, ETCD_PREFIX, Entry, NODE, PROXY,
    PROXY_CLIENT, REQUEST_HEADER_CA, SCHEDULER, SERVICE_ACCOUNT,
};
use crate::config::{CheckedConfig, Host};
use crate::host_file::HostFile;
use crate::render::ContainerSpec;

pub(crate) const SSL_DIRECTORY: &str = "/etc/kubernetes/ssl";
/// The mode of the CA certificate on a host where etcd does not run as root.
pub(crate) const PUBLIC_MODE: u32 = 0o644;
/// The name suffix of a file that contains only the certificate matching a CA's key.
pub(crate) const SIGNER_SUFFIX: &str = "-signer.pem";

const COMMON_CERTIFICATES: [&str; 3] = [CA, PROXY, NODE];
const CONTROL_PLANE_CERTIFICATES: [&str; 8] = [
    APISERVER,
    SERVICE_ACCOUNT,
    CONTROLLER_MANAGER,
    SCHEDULER,
    REQUEST_HEADER_CA,
    PROXY_CLIENT,
    ETCD_CLIENT,
    ETCD_CLIENT_CA,
];

impl Bundle {
    /// Returns the files that `rke` deploys to `host`, except that a kubelet's serving key is only on its own host.
    pub(crate) fn list_host_files(&self, config: &CheckedConfig, host: &Host) -> Vec<HostFile> {
        let mut names = Vec::from(COMMON_CERTIFICATES.map(String::from));
        names.push(host.get_kubelet_certificate_name());
        if host.control_plane {
            names.extend(CONTROL_PLANE_CERTIFICATES.map(String::from));
        }
        if host.etcd {
            names.extend(config.etcd_hosts().map(Host::get_etcd_certificate_name));
        }
        let etcd_owner = config.get_etcd_owner().filter(|_| host.etcd);
        let etcd_owner = etcd_owner.and_then(|(uid, gid)| Some((uid.try_into().ok()?, gid.try_into().ok()?)));
        let mut files = Vec::new();
        for (name, entry) in names.iter().filter_map(|name| Some((name, self.get(name)?))) {
            for mut file in list_entry_files(name, entry, name != CA || host.control_plane) {
                match etcd_owner {
                    Some(owner) if is_etcd_file(&file) => (file.uid, file.gid) = owner,
                    Some(_) if file.path.ends_with("/kube-ca.pem") => file.mode = PUBLIC_MODE,
                    _ => {}
                }
                files.push(file);
            }
        }
        files
    }

    /// While the CAs are being replaced, their files list two certificates, and the controller manager exits unless a
    /// `cluster-signing-*cert-file` has exactly one. This points such flags at files with only the signing certificate,
    /// and returns those files.
    pub(crate) fn redirect_signers(&self, controller_manager: &mut ContainerSpec) -> Vec<HostFile> {
        let mut files = Vec::new();
        for name in AUTHORITIES.into_iter().filter(|_| is_replacing_ca(self)) {
            let Some(signer) = self.get(name).and_then(|entry| entry.parse_certificate().ok()) else { continue };
            let (list_path, signer_path) =
                (format!("{SSL_DIRECTORY}/{name}.pem"), format!("{SSL_DIRECTORY}/{name}{SIGNER_SUFFIX}"));
            let mut flags = controller_manager
                .entrypoint
                .iter_mut()
                .filter(|flag| {
                    flag.starts_with("--cluster-signing-") && flag.ends_with(&format!("cert-file={list_path}"))
                })
                .peekable();
            files.extend(flags.peek().map(|_| HostFile::new_private(&signer_path, signer.to_pem())));
            flags.for_each(|flag| *flag = flag.replace(&list_path, &signer_path));
        }
        files
    }
}

/// Whether this is a certificate or key that belongs to etcd's user.
pub(crate) fn is_etcd_file(file: &HostFile) -> bool {
    file.path.rsplit('/').next().is_some_and(|name| name.starts_with(ETCD_PREFIX))
}

/// Paths are derived from `name` instead of read from `entry`, so that an edited state cannot redirect a write.
fn list_entry_files(name: &str, entry: &Entry, with_key: bool) -> impl Iterator<Item = HostFile> {
    let key = if with_key { entry.key_pem.expose() } else { "" };
    let contents = [
        (format!("{name}.pem"), entry.certificate_pem.as_str()),
        (format!("{name}-key.pem"), key),
        (format!("kubecfg-{name}.yaml"), entry.config.expose()),
    ];
    contents
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(file, text)| HostFile::new_private(format!("{SSL_DIRECTORY}/{file}"), format!("{}\n", text.trim_end())))
}

/// Whether two PEM chains have a certificate in common, as the old and new CA files of a rotation do.
pub(crate) fn has_common_certificate(left: impl AsRef<[u8]>, right: impl AsRef<[u8]>) -> bool {
    let right_chain = Certificate::parse_all(right.as_ref());
    Certificate::parse_all(left.as_ref()).iter().any(|certificate| right_chain.contains(certificate))
}

/// Whether the etcd certificate `deployed_pem` is still usable although `bundle` has a newer one. A membership change
/// reissues every etcd certificate with the same key, but peers only verify a member's own names.
pub(crate) fn is_etcd_certificate_usable(deployed_pem: impl AsRef<[u8]>, bundle: &Bundle, name: &str) -> bool {
    let parse_entry = |name| bundle.get(name)?.parse_certificate().ok();
    let deployed = Certificate::parse_all(deployed_pem.as_ref()).pop();
    let (Some(deployed), Some(desired), Some(ca)) = (deployed, parse_entry(name), parse_entry(CA)) else {
        return false;
    };
    name.starts_with(ETCD_PREFIX)
        && deployed.public_key == desired.public_key
        && deployed.not_after > Timestamp::now()
        && deployed.is_signed_by(&ca)
}
