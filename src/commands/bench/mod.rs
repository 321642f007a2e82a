//! `pilotfish bench`: the measurements in the docs.

mod baselines;
mod cql;
mod freshness;
mod http;
mod sweep;

use std::process::ExitCode;

use crate::cli::block_on;

const EXAMPLES: &str = "\
Examples:
  benches/make_dataset.py wordnet-384 data/wordnet-384
  pilotfish bench index data/wordnet-384
  pilotfish load data/wordnet-384/train.npy --table bench.words
  pilotfish bench cql data/wordnet-384 --table bench.words";

/// Measure speed, recall and freshness
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    Index(pilotfish_measure::index::Args),
    Http(Box<http::Args>),
    Cql(Box<cql::Args>),
    Freshness(Box<freshness::Args>),
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; measure with `cargo build --release`");
    }
    match args.what {
        What::Index(args) => Ok(pilotfish_measure::index::run(&args).map(|()| ExitCode::SUCCESS)?),
        What::Http(args) => block_on(http::run(*args)),
        What::Cql(args) => block_on(cql::run(*args)),
        What::Freshness(args) => block_on(freshness::run(*args)),
    }
}
