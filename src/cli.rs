//! The list of subcommands.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[cfg(feature = "bench")]
use crate::commands::bench;
use crate::commands::{completions, demo, dev, doctor, explain, serve, status, verify};
#[cfg(feature = "loader")]
use crate::commands::{load, query, tune};
use crate::settings::Extras;

const EXAMPLES: &str = "\
Examples:
  pilotfish demo                       see it work, on a sample and a database of its own
  pilotfish dev                        a local Cassandra and Pilotfish to develop against
  pilotfish load v.npy --table ks.t    a file of embeddings into an indexed table
  pilotfish query ks.t --like 42       the rows nearest to one of them
  pilotfish tune ks.t                  the recall, speed and memory that each option would give
  pilotfish serve --db 10.0.0.5:9042   the service, beside your database
  pilotfish doctor --db 10.0.0.5:9042  what to change in that database's set-up
  pilotfish status --watch             what it is doing";

/// Fast, always-current vector and keyword search for ScyllaDB and Apache Cassandra.
#[derive(Parser)]
#[command(name = "pilotfish", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    /// A TOML file of settings, with the flags' names as keys
    #[arg(long, global = true, env = "PILOTFISH_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Args>),
    Dev(Box<dev::Args>),
    Demo(demo::Args),
    #[cfg(feature = "loader")]
    Load(Box<load::Args>),
    #[cfg(feature = "loader")]
    Query(Box<query::Args>),
    #[cfg(feature = "loader")]
    Tune(Box<tune::Args>),
    Doctor(Box<doctor::Args>),
    Status(status::Args),
    Verify(verify::Args),
    Explain(explain::Args),
    #[cfg(feature = "bench")]
    Bench(bench::Args),
    Completions(completions::Args),
    #[cfg(not(feature = "loader"))]
    #[command(visible_aliases = ["query", "tune"])]
    Load(crate::left_out::Args),
    #[cfg(not(feature = "bench"))]
    Bench(crate::left_out::Args),
}

impl Cli {
    pub(crate) fn run(self, extras: &Extras) -> anyhow::Result<ExitCode> {
        match self.command {
            Command::Serve(args) => block_on(serve::run(*args, extras)),
            Command::Dev(args) => block_on(dev::run(*args, extras)),
            Command::Demo(_) => block_on(demo::run()),
            #[cfg(feature = "loader")]
            Command::Load(args) => block_on(load::run(*args)),
            #[cfg(feature = "loader")]
            Command::Query(args) => block_on(query::run(*args)),
            #[cfg(feature = "loader")]
            Command::Tune(args) => block_on(tune::run(*args)),
            Command::Doctor(args) => block_on(doctor::run(*args)),
            Command::Status(args) => block_on(status::run(args)),
            Command::Verify(args) => block_on(verify::run(args)),
            Command::Explain(args) => block_on(explain::run(args)),
            #[cfg(feature = "bench")]
            Command::Bench(args) => bench::run(args),
            Command::Completions(args) => completions::run(&args),
            #[cfg(not(feature = "loader"))]
            Command::Load(_) => Err(crate::left_out::LeftOut("loader").into()),
            #[cfg(not(feature = "bench"))]
            Command::Bench(_) => Err(crate::left_out::LeftOut("bench").into()),
        }
    }
}

/// Runs an asynchronous command, and does not wait for tasks that it leaves behind.
pub(crate) fn block_on(
    command: impl Future<Output = anyhow::Result<ExitCode>>,
) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
