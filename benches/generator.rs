//! The generator, on the packages in `schema/`.

use std::path::Path;

use criterion::Criterion;
use rancher_codegen::{Package, diff, render_crate, render_sdk_models};

fn main() {
    let schema = Path::new(env!("CARGO_MANIFEST_DIR")).join("../schema");
    let load = |path: &str| Package::load(schema.join(path)).expect("the packages in schema/ load");
    let (declarations, json) = (load("rancher/declarations"), load("rancher/rke1.json"));
    let every_family = ["access", "auth", "catalog", "hosted", "provisioning", "rke1", "workloads"];

    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    criterion
        .bench_function("read declarations", |bencher| bencher.iter(|| load("rancher/declarations")))
        .bench_function("read a JSON schema", |bencher| bencher.iter(|| load("rancher/rke1.json")))
        .bench_function("models of rke-sdk", |bencher| {
            bencher.iter(|| render_sdk_models(schema.join("rke"), &[]).unwrap())
        })
        .bench_function("models of rancher-sdk", |bencher| {
            bencher.iter(|| render_sdk_models(schema.join("rancher"), &every_family).unwrap())
        })
        .bench_function("a formatted crate", |bencher| bencher.iter(|| render_crate(&declarations)))
        .bench_function("diff", |bencher| bencher.iter(|| diff(&json, &declarations)));
    criterion.final_summary();
}
