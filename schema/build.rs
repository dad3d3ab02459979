//! Makes Cargo recompile this crate when the checkout is moved or copied, so that its absolute paths stay valid.

fn main() {
    let directory = std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets CARGO_MANIFEST_DIR");
    // Cargo does not track CARGO_MANIFEST_DIR. It does rerun a script whose absolute path is no longer in the package.
    println!("cargo::rerun-if-changed={directory}/build.rs");
}
