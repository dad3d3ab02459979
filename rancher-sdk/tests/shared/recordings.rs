//! Reads the recorded traffic.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use rancher_sdk::mock::ServerVersion;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A recorded request and its response.
#[derive(Deserialize)]
pub struct Exchange {
    pub method: String,
    pub path: String,
    pub request: Option<Value>,
    pub status: u16,
    pub content_type: Option<String>,
    pub response: String,
    #[serde(default)]
    pub note: String,
}

/// One websocket frame, in either direction.
#[derive(Deserialize)]
pub struct Frame {
    pub sent: Option<Value>,
    pub received: Option<String>,
}

static UNPACKED_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let shared = workspace.join(env::var_os("SHARED_DIR").unwrap_or("../shared".into()));
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rancher");
    fs::create_dir_all(&directory).unwrap();
    let archive = shared.join("rancher/recordings.tar.xz");
    let status = Command::new("tar").arg("-xf").arg(&archive).arg("-C").arg(&directory).status().unwrap();
    assert!(status.success(), "cannot unpack {}", archive.display());
    directory
});

fn get_traffic_directory(version: ServerVersion) -> PathBuf {
    UNPACKED_DIRECTORY.join(version.as_str().trim_start_matches('v')).join("traffic")
}

/// Returns the names of the recordings of `version`, in alphabetical order.
pub fn list_names(version: ServerVersion) -> Vec<String> {
    let paths = fs::read_dir(get_traffic_directory(version)).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = paths.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned()).collect();
    names.sort();
    names
}

pub fn read_recording<T: DeserializeOwned>(version: ServerVersion, name: &str) -> Vec<T> {
    let text = fs::read_to_string(get_traffic_directory(version).join(format!("{name}.jsonl"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
