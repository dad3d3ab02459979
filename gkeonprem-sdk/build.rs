//! Generates the models from `schema/gkeonprem`.

fn main() {
    if let Err(error) = rancher_codegen::build_sdk_models(rancher_sdk_schema::GKEONPREM_DIRECTORY) {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}
