//! Reads the marker Secret through every API server in a loop while an operation runs.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::lab::{CommandOutput, Lab, STATE_FILE, get_address};

/// Runs `change`, and returns the output of each read of the Secret from all `servers`, with its end time.
fn sample_servers(lab: &Lab, servers: &[usize], timeout: &str, change: impl FnOnce()) -> Vec<(Instant, String)> {
    let state: Value = serde_json::from_str(&lab.read_file(STATE_FILE)).unwrap();
    let admin = &state["currentState"]["certificatesBundle"]["kube-admin"];
    fs::write(lab.get_path("admin.pem"), ["certificatePEM", "keyPEM"].map(|key| admin[key].as_str().unwrap()).concat())
        .unwrap();
    let mut curl = lab.create_command("curl");
    curl.args("-sk --parallel --parallel-immediate --cert admin.pem -w status=%{http_code}".split(' '));
    curl.args(["--max-time", timeout]);
    for &server in servers {
        curl.arg(format!("https://{}:6443/api/v1/namespaces/default/secrets/marker", get_address(server)));
    }
    let is_finished = AtomicBool::new(false);
    thread::scope(|scope| {
        let monitor = scope.spawn(|| {
            let mut samples = vec![];
            while !is_finished.load(Ordering::Relaxed) {
                let output = CommandOutput::from(curl.output().unwrap()).stdout;
                samples.push((Instant::now(), output));
                thread::sleep(Duration::from_millis(200));
            }
            samples
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(change));
        is_finished.store(true, Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        monitor.join().unwrap()
    })
}

/// Runs `change`, and returns the longest interval in which none of `servers` returned the Secret within a second.
pub fn measure_longest_api_gap(lab: &Lab, servers: &[usize], change: impl FnOnce()) -> Duration {
    let start = Instant::now();
    let samples = sample_servers(lab, servers, "1", change);
    let successes = samples.iter().filter(|(_, sample)| sample.contains("status=200")).map(|(time, _)| *time);
    let times: Vec<_> = [start].into_iter().chain(successes).chain([Instant::now()]).collect();
    times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
}

/// Runs `change`. Panics if two of `servers` are down at the same time, or one cannot read the Secret.
pub fn assert_api_stays_up(lab: &Lab, servers: &[usize], change: impl FnOnce()) {
    let samples: Vec<_> = sample_servers(lab, servers, "30", change).into_iter().map(|(_, sample)| sample).collect();
    assert!(samples.iter().any(|sample| sample.contains("status=000")), "no sample shows a restarting API server");
    for sample in samples {
        let count = |text| sample.matches(text).count();
        // etcd fails the reads that are in flight when the leader changes or the serving member stops.
        let (leader_change_count, interrupted_count) = (count("etcdserver: leader changed"), count("rpc error"));
        assert!(count("status=200") + leader_change_count + 1 >= servers.len(), "two servers were down: {sample}");
        assert!(
            count("status=500") <= leader_change_count + interrupted_count,
            "a server could not read the Secret: {sample}"
        );
    }
}
