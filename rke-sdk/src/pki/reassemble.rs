//! Rebuilds a bundle from the certificate files on the hosts.

use std::collections::{BTreeMap, BTreeSet};

use rancher_sdk_core::text::normalize_pem;

use super::x509::Certificate;
use super::{ADMIN, Bundle, CA, ETCD_PREFIX, Entry, SSL_DIRECTORY};
use crate::host_file::HostFile;

/// Returns two copies of `recorded_bundle`, updated from the files of `hosts`. The first has the newest version of each
/// certificate and the second the oldest, so they differ if a rotation was interrupted.
pub(crate) fn reassemble_bundles(recorded_bundle: &Bundle, hosts: &[Vec<HostFile>]) -> [Bundle; 2] {
    let mut copies = BTreeMap::<String, Vec<(Certificate, Entry)>>::new();
    let mut seen = BTreeSet::new();
    for files in hosts {
        let read_pem =
            |path: String| files.iter().find(|file| file.path == path).map(|file| normalize_pem(&file.content));
        for (name, file) in files.iter().filter_map(|file| Some((parse_certificate_name(file)?, file))) {
            let (pem, key) = (normalize_pem(&file.content), read_pem(format!("{SSL_DIRECTORY}/{name}-key.pem")));
            if !seen.insert((name, pem.clone(), key.clone())) {
                continue;
            }
            let Ok(certificate) = Certificate::parse_first(&pem) else { continue };
            let key = key.map(Into::into).filter(|key| certificate.check_key(key).is_ok());
            if key.is_some() || name.ends_with("-ca") {
                copies
                    .entry(name.to_owned())
                    .or_default()
                    .push((certificate, Entry::new(name, pem, key.unwrap_or_default())));
            }
        }
    }
    let [mut newest, mut oldest] = [recorded_bundle.clone(), recorded_bundle.clone()];
    for (name, mut copies) in copies {
        // Only the control plane has a CA's key.
        if copies.iter().any(|(_, entry)| entry.has_key()) {
            copies.retain(|(_, entry)| entry.has_key());
        }
        copies.sort_by_key(|(certificate, entry)| (certificate.not_after, entry.certificate_pem.len()));
        for (bundle, copy) in [(&mut newest, copies.last()), (&mut oldest, copies.first())] {
            let differs = |(_, copy): &&(_, Entry)| {
                !recorded_bundle.get(&name).is_some_and(|recorded| is_equivalent(recorded, copy))
            };
            bundle.0.extend(copy.filter(differs).map(|(_, entry)| (name.clone(), entry.clone())));
        }
    }
    [newest, oldest].map(remove_untrusted_admin)
}

fn parse_certificate_name(file: &HostFile) -> Option<&str> {
    let name = file.path.strip_prefix(SSL_DIRECTORY)?.strip_prefix('/')?.strip_suffix(".pem")?;
    (name.starts_with("kube-") && !name.ends_with("-key") && !name.contains('/')).then_some(name)
}

/// etcd certificates are reissued only in the state, with the keys that the hosts have, so only the keys are compared.
fn is_equivalent(recorded: &Entry, copy: &Entry) -> bool {
    recorded.key_pem == copy.key_pem
        && (recorded.certificate_pem == copy.certificate_pem || copy.name.starts_with(ETCD_PREFIX))
}

/// The admin certificate is on no host, so the recorded one is kept only if the hosts' CA signed it.
fn remove_untrusted_admin(mut bundle: Bundle) -> Bundle {
    let authorities =
        bundle.get(CA).map(|ca| Certificate::parse_all(ca.certificate_pem.as_bytes())).unwrap_or_default();
    let chain =
        bundle.get(ADMIN).map(|admin| Certificate::parse_all(admin.certificate_pem.as_bytes())).unwrap_or_default();
    if !chain.iter().any(|certificate| authorities.iter().any(|ca| certificate.is_signed_by(ca))) {
        bundle.0.remove(ADMIN);
    }
    bundle
}
