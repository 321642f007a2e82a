//! What is logged to standard error, and in which form.

use std::io::{self, IsTerminal};

use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::output::colors_wanted;

/// The driver's `cluster` module reports every failed attempt to connect, where the service reports
/// the outage once.
const DEFAULT_FILTER: &str = "info,scylla=warn,scylla::cluster=off";

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub(crate) struct LogArgs {
    /// A level, and levels for single crates, like `debug,scylla=info`
    #[arg(long, env = "PILOTFISH_LOG", value_name = "FILTER", default_value = DEFAULT_FILTER)]
    log: Targets,

    /// Lines for people, or a JSON object on each line
    #[arg(long, env = "PILOTFISH_LOG_FORMAT", value_name = "FORMAT", default_value = "plain")]
    log_format: Format,

    /// Leave colours out, even on a terminal
    #[arg(long, env = "PILOTFISH_NO_COLOR")]
    no_color: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Plain,
    Json,
}

impl LogArgs {
    /// For a command whose own output is the point.
    pub(crate) fn errors_only() -> Self {
        let log = Targets::new().with_default(tracing::Level::ERROR);
        Self { log, log_format: Format::Plain, no_color: false }
    }

    pub(crate) fn start(self) {
        let colors = !self.no_color && io::stderr().is_terminal() && colors_wanted();
        let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr);
        // Reporting a closed standard error on standard error would panic.
        let lines = lines.log_internal_errors(false);
        let lines = match self.log_format {
            Format::Plain => lines.with_ansi(colors).with_target(false).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(self.log).init();
    }
}
