//! Prints events on standard error: spinners on a terminal, and plain lines otherwise.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use rke_sdk::{Activity, Event};

use crate::args::GlobalArgs;
use crate::hints::format_hint;

const MAX_SPINNERS: usize = 16;

struct ProgressDisplay {
    quiet: bool,
    reports_starts: bool,
    start_time: Instant,
    terminal: Option<MultiProgress>,
    spinners: HashMap<u64, ProgressBar>,
}

pub fn create_listener(global: &GlobalArgs) -> impl Fn(&Event) + Send + Sync + use<> {
    let display = Mutex::new(ProgressDisplay {
        quiet: global.quiet,
        reports_starts: global.debug,
        start_time: Instant::now(),
        terminal: io::stderr().is_terminal().then(MultiProgress::new),
        spinners: HashMap::new(),
    });
    move |event| display.lock().unwrap_or_else(PoisonError::into_inner).handle_event(event)
}

impl ProgressDisplay {
    fn handle_event(&mut self, event: &Event) {
        match event {
            _ if self.quiet => {}
            Event::Planned { steps: steps @ 1.. } => self.print_line(&format!("{steps} steps")),
            Event::Started(activity) => self.start_activity(activity),
            Event::Finished(activity, duration) => {
                self.finish_activity(activity, &format!("done in {:.1} s", duration.as_secs_f64()))
            }
            // The full error comes when the run ends, which other steps can delay by minutes.
            Event::Failed(activity, error) => {
                self.finish_activity(activity, &format!("FAILED: {}", error.to_summary()))
            }
            Event::Hint(hint) => {
                format_hint(hint).into_iter().for_each(|instruction| self.print_line(&format!("hint: {instruction}")))
            }
            Event::Warning(warning) => self.print_line(&format!("warning: {warning}")),
            _ => {}
        }
    }

    fn start_activity(&mut self, activity: &Activity) {
        if self.reports_starts {
            self.print_line(&format!("{activity} ..."));
        }
        if let Some(terminal) = self.terminal.as_ref().filter(|_| self.spinners.len() < MAX_SPINNERS) {
            let style = ProgressStyle::with_template("{spinner:>6.cyan}  {wide_msg} {elapsed:.dim}");
            let spinner = terminal.add(ProgressBar::new_spinner().with_message(activity.to_string()));
            spinner.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            spinner.enable_steady_tick(Duration::from_millis(100));
            self.spinners.insert(activity.id, spinner);
        }
    }

    fn finish_activity(&mut self, activity: &Activity, status: &str) {
        if let (Some(spinner), Some(terminal)) = (self.spinners.remove(&activity.id), &self.terminal) {
            spinner.finish_and_clear();
            terminal.remove(&spinner);
        }
        self.print_line(&format!("{activity}: {status}"));
    }

    /// Ignores write errors, so that a closed pipe does not abort the run.
    fn print_line(&self, text: &str) {
        let write = || writeln!(io::stderr(), "{:>6.1}  {text}", self.start_time.elapsed().as_secs_f64());
        _ = match &self.terminal {
            Some(terminal) => terminal.suspend(write),
            None => write(),
        };
    }
}
