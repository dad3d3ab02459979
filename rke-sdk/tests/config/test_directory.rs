//! Runs the command `rke` in a temporary directory.

use std::io::Write as _;
use std::os::unix::fs::PermissionsExt as _;
use std::process::{Command, Stdio};

pub struct TestDirectory(tempfile::TempDir);

pub struct CommandOutput {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl TestDirectory {
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| directory.write_file(name, text));
        directory
    }

    pub fn write_file(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Reads a file that the command wrote, and asserts that its mode is 0600.
    pub fn read_private_file(&self, name: &str) -> String {
        let path = self.0.path().join(name);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{name}");
        std::fs::read_to_string(path).unwrap()
    }

    pub fn run_command(&self, arguments: &str) -> CommandOutput {
        self.run_with_input(arguments, "")
    }

    pub fn run_with_input(&self, arguments: &str, input: &str) -> CommandOutput {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rke"));
        command.args(arguments.split(' ')).current_dir(&self.0).env_clear().env("HOME", self.0.path());
        command
            .env("REGISTRY_PASSWORD", "marker-from-env")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        CommandOutput { succeeded: output.status.success(), stdout, stderr }
    }
}
