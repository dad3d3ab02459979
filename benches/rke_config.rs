//! Reading, checking, rendering and planning an RKE config of 20 and of 1,000 nodes. It needs `RANCHER_METADATA_URL`.

#[path = "../rke-sdk/tests/simulated/hosts/mod.rs"]
mod simulated;

use std::time::Duration;

use criterion::Criterion;
use rke_sdk::config::ConfigFile;
use rke_sdk::metadata::MetadataSource;
use rke_sdk::render::{self, Secrets};
use simulated::Simulation;

fn main() {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime starts");
    let source = MetadataSource::from_env();
    let metadata = runtime.block_on(source.load()).expect("the metadata loads");
    let mut criterion =
        Criterion::default().sample_size(10).measurement_time(Duration::from_secs(2)).configure_from_args();
    criterion.bench_function("load the metadata", |bencher| bencher.iter(|| source.load_local().unwrap()));
    for hosts in [20, 1000] {
        let text = simulated::create_config(hosts).to_yaml();
        let file = ConfigFile::parse(text.as_bytes()).expect("a written config reads");
        let checked = file.check(&metadata, None).expect("the config is valid");
        let shared = metadata.clone().into();
        let cluster = runtime
            .block_on(Simulation::start_cluster(hosts, &shared, Duration::ZERO))
            .open_cluster(simulated::create_config(hosts), &shared);
        criterion
            .benchmark_group(format!("{hosts} nodes"))
            .bench_function("read", |bencher| bencher.iter(|| ConfigFile::parse(text.as_bytes()).unwrap()))
            .bench_function("check", |bencher| bencher.iter(|| file.check(&metadata, None).unwrap().hazards()))
            .bench_function("render", |bencher| {
                bencher.iter(|| render::build_report(&checked, Secrets::Redacted).unwrap())
            })
            .bench_function("observe and plan", |bencher| bencher.iter(|| runtime.block_on(cluster.plan()).unwrap()));
    }
    criterion.final_summary();
}
