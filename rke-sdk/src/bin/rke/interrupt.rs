//! Ctrl-C handling.

use tokio_util::sync::CancellationToken;

const INTERRUPTED_EXIT_CODE: i32 = 130;

/// Returns a token that the first Ctrl-C cancels. A second Ctrl-C exits the process.
pub fn create_cancellation_token() -> CancellationToken {
    let token = CancellationToken::new();
    let cancelled = token.clone();
    tokio::spawn(async move {
        tokio::signal::ctrl_c().await.ok()?;
        eprintln!("\nFinishing the running steps. Press Ctrl-C again to stop now.");
        cancelled.cancel();
        tokio::signal::ctrl_c().await.ok().map(|()| std::process::exit(INTERRUPTED_EXIT_CODE))
    });
    token
}
