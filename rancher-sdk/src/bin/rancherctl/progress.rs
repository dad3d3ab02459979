//! Shows progress on standard error: a bar on a terminal, and plain lines elsewhere.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rancher_sdk::{Action, Progress, SetEvent, Wait};

const BAR_TEMPLATE: &str = "{spinner:.cyan} {pos}/{len} {bar:20} {elapsed:.dim} {wide_msg}";
const TICK_INTERVAL: Duration = Duration::from_millis(100);

struct ProgressDisplay {
    /// Hidden until the plan is executed, and whenever standard error is not a terminal.
    bar: ProgressBar,
    /// The last reported state of each waiting object, so that a log has one line for each change.
    wait_states: HashMap<String, String>,
}

pub fn create_progress_callback() -> impl Fn(SetEvent<'_>) + Send + Sync {
    let display = Mutex::new(ProgressDisplay { bar: ProgressBar::hidden(), wait_states: HashMap::new() });
    move |event: SetEvent<'_>| display.lock().unwrap_or_else(PoisonError::into_inner).show_event(event)
}

/// Returns a wait that prints each new state.
pub fn create_reporting_wait(timeout: Duration) -> Wait {
    let last_state = Mutex::new(String::new());
    Wait::new(timeout).on_progress(move |progress| {
        let mut last_state = last_state.lock().unwrap_or_else(PoisonError::into_inner);
        if *last_state != progress.state {
            progress.state.clone_into(&mut last_state);
            _ = writeln!(io::stderr(), "{}", describe_wait(progress));
        }
    })
}

fn describe_wait(progress: &Progress<'_>) -> String {
    format!("waiting for {}: {}", progress.what, progress.state)
}

impl ProgressDisplay {
    fn show_event(&mut self, event: SetEvent<'_>) {
        match event {
            SetEvent::Planned(plan) if !plan.is_empty() => {
                let actions = [Action::Create, Action::Adopt, Action::Update, Action::Release, Action::Delete];
                let write_count: usize = actions.into_iter().map(|action| plan.count(action)).sum();
                let style = ProgressStyle::with_template(BAR_TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
                self.bar = ProgressBar::new(write_count as u64).with_style(style);
                self.bar.enable_steady_tick(TICK_INTERVAL);
            }
            SetEvent::Started { object, action } => self.bar.set_message(format!("{action} {object}")),
            SetEvent::Waiting { object, progress } => {
                let description = describe_wait(progress);
                let previous = self.wait_states.insert(object.to_string(), description.clone());
                if self.bar.is_hidden() && previous.as_ref() != Some(&description) {
                    self.print_line(&description);
                }
                self.bar.set_message(description);
            }
            SetEvent::Finished(entry) => {
                self.print_line(&entry.to_string());
                self.bar.inc(1);
                if Some(self.bar.position()) == self.bar.length() {
                    self.bar.finish_and_clear();
                }
            }
            _ => {}
        }
    }

    /// A closed pipe must not stop a run halfway, so a write error is ignored.
    fn print_line(&self, text: &str) {
        let elapsed_seconds = self.bar.elapsed().as_secs_f64();
        _ = self.bar.suspend(|| writeln!(io::stderr(), "{elapsed_seconds:>6.1}  {text}"));
    }
}
