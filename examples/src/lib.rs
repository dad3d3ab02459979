//! Helpers for the examples: server selection, argument parsing and the exit code.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use rancher_sdk::mock::{MockBuilder, MockRancher};
use rancher_sdk::{Client, Wait};

/// The result of an example.
pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Prints an example's error, if it has one, and returns the exit code.
pub fn exit(outcome: Outcome) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The server that an example talks to.
#[derive(Debug)]
pub struct Rancher {
    /// The client for the server.
    pub client: Client,
    /// The embedded mock, if that is the server. It stops when dropped.
    pub mock: Option<MockRancher>,
}

impl Rancher {
    /// The server that the `RANCHER_*` variables name or, if none is set, a mock whose agents connect by themselves.
    pub async fn connect() -> Outcome<Self> {
        Self::connect_or(MockRancher::builder().auto_connect(true)).await
    }

    /// Like [`connect`](Self::connect), with another mock.
    pub async fn connect_or(mock: MockBuilder) -> Outcome<Self> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if ["RANCHER_URL", "RANCHER_TOKEN_KEY", "RANCHER_ACCESS_KEY", "RANCHER_SECRET_KEY"].into_iter().any(is_set) {
            return Ok(Self { client: Client::from_env()?, mock: None });
        }
        if is_set("RANCHER_CONFIG_DIR") {
            return Ok(Self { client: Client::from_cli_config()?, mock: None });
        }
        eprintln!("Using the embedded mock of Rancher. For a real server, set RANCHER_URL and RANCHER_TOKEN_KEY.");
        let mock = mock.start().await;
        Ok(Self { client: mock.client(), mock: Some(mock) })
    }
}

/// A wait of this many minutes that prints each new state.
pub fn minutes(count: u64) -> Wait {
    Wait::new(Duration::from_secs(60 * count)).on_progress(|progress| {
        eprintln!("{:>4}s  waiting for {}: {}", progress.elapsed.as_secs(), progress.what, progress.state)
    })
}

/// The command line of an example.
#[derive(Debug)]
pub struct Arguments {
    flags: Vec<String>,
    /// The arguments that are not flags.
    pub words: Vec<String>,
}

impl Arguments {
    /// Reads the command line, and rejects arguments that `usage` does not list.
    /// `usage` has the form `[NAME] [--wait]`. `...` in it allows any number of positional arguments.
    pub fn read(usage: &str) -> Outcome<Self> {
        let arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
        let (flags, words): (Vec<_>, Vec<_>) = arguments.partition(|argument| argument.starts_with('-'));
        let max_word_count = usage.split_whitespace().filter(|part| !part.starts_with("[-")).count();
        let has_too_many = words.len() > max_word_count && !usage.contains("...");
        if has_too_many || flags.iter().any(|flag| !usage.contains(&format!("[{flag}]"))) {
            return Err(format!("the arguments are: {usage}").into());
        }
        Ok(Self { flags, words })
    }

    /// Whether a flag was given.
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|given| given == flag)
    }

    /// The first word, or `default`.
    pub fn first_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.words.first().map_or(default, String::as_str)
    }
}
