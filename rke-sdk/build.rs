//! Generates the models from `schema/rke`.

fn main() {
    if let Err(error) = rancher_codegen::build_sdk_models(rancher_sdk_schema::RKE_DIRECTORY) {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}
