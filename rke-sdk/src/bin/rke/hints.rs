//! Converts the library's typed hints to command lines.

use rke_sdk::checks::Finding;
use rke_sdk::{Error, Hint};

/// Returns the instruction for `hint`, or `None` if the command has no equivalent.
pub fn format_hint(hint: &Hint) -> Option<String> {
    let instruction = match hint {
        Hint::Up => "run `rke up`",
        Hint::ApplyPendingChanges => "review the changes with `rke plan`, and run `rke up` first",
        Hint::RemoveCluster => "`rke remove` deletes the cluster and its data from the hosts, and keeps the snapshots",
        Hint::StartDindHosts => "`rke up --dind` starts the host containers",
        Hint::SkipPortCheck => "--disable-port-check skips this check",
        Hint::RecoverState => "`rke util get-state-file` rebuilds the state file from the hosts",
        Hint::RecoverKubeconfig => "`rke util get-kubeconfig` rebuilds the kubeconfig from the state file",
        Hint::RotateCertificates => "`rke cert rotate` renews the certificates",
        Hint::RotateCa => "`rke cert rotate --rotate-ca` replaces the CA",
        Hint::GenerateCsrs => "run `rke cert generate-csr`, and have your CA sign the requests",
        Hint::UseCustomCertificates => "pass the signed certificates to `rke up --custom-certs`",
        Hint::SaveSnapshot => "`rke etcd snapshot-save` saves a snapshot that includes the state",
        Hint::OverwriteSnapshot => "--overwrite replaces the existing snapshot",
        Hint::RestoreSnapshot => "`rke etcd snapshot-restore` restores the cluster from a snapshot",
        Hint::DefragmentEtcd => "`rke etcd defrag` frees etcd's unused space and clears the alarm NOSPACE",
        Hint::RecoverEtcd => "`rke etcd recover --from HOST` rebuilds etcd from a surviving member's data",
        Hint::PruneSnapshots => "`rke etcd snapshot-prune` deletes old snapshots",
        Hint::ListVersions => "`rke config --list-version --all` lists the Kubernetes versions",
        Hint::AcceptHostKey { host, fingerprint } => {
            return Some(format!("to trust the new key, run `rke util accept-host-key '{host}' {fingerprint}`"));
        }
        _ => return None,
    };
    Some(instruction.to_owned())
}

/// Prints one line on standard error for each of `hints`.
pub fn print_hints<'a>(hints: impl IntoIterator<Item = &'a Hint>) {
    hints.into_iter().filter_map(format_hint).for_each(|instruction| eprintln!("hint: {instruction}"));
}

/// Adds the command line of each finding's hints to its fix.
pub fn append_hints_to_fixes(findings: &mut [Finding]) {
    for Finding { fix, hints, .. } in findings {
        fix.extend(hints.iter().filter_map(format_hint).map(|instruction| format!("; {instruction}")));
    }
}

/// Prints the hints of `error`, and the `--allow` flag for each of its unapproved losses.
pub fn print_error_hints(error: &Error) {
    print_hints(error.hints());
    let losses = error.unapproved_losses().iter();
    let flags: Vec<_> = losses.map(|loss| format!("--allow {}={}", loss.kind.name(), loss.name)).collect();
    if !flags.is_empty() {
        eprintln!("hint: to approve these losses, pass {}", flags.join(" "));
    }
}
