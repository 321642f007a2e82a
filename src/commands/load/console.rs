//! What is shown while a load runs. All of it goes to standard error.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use pilotfish_loader::Event;

use crate::output::{printable, thousands};

/// How many rejections are printed. The rejects file has them all.
const REJECTIONS_SHOWN: usize = 10;

const TICK: Duration = Duration::from_millis(120);

/// Messages, above a bar that is drawn only on a terminal.
pub(super) struct Console {
    bar: ProgressBar,
    rejections: usize,
}

impl Console {
    pub(super) fn new() -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        let console = Self { bar, rejections: 0 };
        console.show("{spinner} Reading: {human_pos} rows");
        console.bar.enable_steady_tick(TICK);
        console
    }

    /// Counts the rows of the first reading.
    pub(super) fn counter(&self) -> impl Fn(u64) {
        |rows| self.bar.set_position(rows)
    }

    pub(super) fn begin_rows(&self, rows: u64) {
        self.bar.reset();
        self.bar.set_length(rows);
        self.show("{bar:32} {human_pos}/{human_len} rows, {rate} a second, {eta} left");
    }

    pub(super) fn begin_waiting(&self) {
        self.say("Waiting until the rows are searchable.");
        self.show("{spinner} {elapsed} {wide_msg}");
    }

    fn show(&self, template: &str) {
        let rate = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = out.write_str(&thousands(state.per_sec() as u64));
        };
        let style = ProgressStyle::with_template(template);
        self.bar.set_style(
            style.unwrap_or_else(|_| ProgressStyle::default_bar()).with_key("rate", rate),
        );
    }

    /// Prints with the bar out of the way.
    pub(super) fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    /// A closed standard error is no reason to stop a load.
    pub(super) fn say(&self, text: &str) {
        self.suspend(|| _ = writeln!(io::stderr(), "{text}"));
    }

    pub(super) fn note(&self, text: &str) {
        self.say(&format!("note: {}", printable(text)));
    }

    pub(super) fn on_event(&mut self, event: Event<'_>) {
        match event {
            Event::Statement(cql) => self.say(&format!("{cql};")),
            Event::Resuming(rows) => self.say(&format!("Resuming after row {}.", thousands(rows))),
            Event::Settled(rows) => self.bar.set_position(rows),
            Event::Loaded(_) => {}
            Event::Warning(text) => self.say(&format!("warning: {}", printable(text))),
            Event::Waiting(state) => self.bar.set_message(printable(state)),
            Event::Rejected(rejection) => {
                self.rejections += 1;
                if self.rejections <= REJECTIONS_SHOWN {
                    self.say(&format!("rejected {}", printable(rejection)));
                } else if self.rejections == REJECTIONS_SHOWN + 1 {
                    self.say("Further rejections are not shown.");
                }
            }
        }
    }
}
