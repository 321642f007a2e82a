//! `bench index`: the vector index alone, with no database and no HTTP.

mod churn;
mod drive;
mod speed;
#[cfg(test)]
mod tests;
mod threads;
mod updates;

use std::fmt::Display;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;

use pilotfish_model::{IndexOptions, Quantization};
use pilotfish_vector::{Backend, IndexError};
use serde::Serialize;

use self::drive::Bench;
use crate::{Dataset, DatasetError};

/// Measure the vector index on a data set.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "bench-index")]
pub struct Args {
    /// A folder made by benches/make_dataset.py.
    #[arg(value_name = "DATASET_DIR")]
    pub dataset: PathBuf,
    /// The index to measure: native or usearch.
    #[arg(long, default_value_t)]
    pub engine: Backend,
    /// How vectors are stored: f32, f16, bf16, i8 or b1.
    #[arg(long, default_value_t)]
    pub quantization: Quantization,
    /// What to measure.
    #[arg(long, value_enum, default_value_t)]
    pub scenario: Scenario,
    /// Threads that build and change the index.
    #[arg(long, default_value = "2")]
    pub threads: NonZero<u8>,
    /// Print one JSON object instead of a table.
    #[arg(long)]
    pub json: bool,
}

/// What to measure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Scenario {
    /// Build time, memory, and one thread's queries a second at fixed recalls.
    #[default]
    Speed,
    /// Queries a second beside a second searcher, and beside a writer.
    Threads,
    /// Recall after heavy updates and deletes, beside that of a fresh build.
    Churn,
    /// What a replacement and a delete cost, repair included, beside an insert.
    Updates,
}

/// Why a measurement did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data set cannot be used.
    #[error(transparent)]
    Dataset(#[from] DatasetError),
    /// The index refused it.
    #[error(transparent)]
    Index(#[from] IndexError),
    /// The report cannot be printed.
    #[error("cannot print the report: {0}")]
    Output(#[from] io::Error),
}

/// Runs the measurement and prints its report to standard output. It blocks meanwhile.
pub fn run(args: &Args) -> Result<(), Error> {
    report(args, &mut io::stdout())
}

fn report(args: &Args, out: &mut dyn Write) -> Result<(), Error> {
    let data = Dataset::load(&args.dataset)?;
    let options = IndexOptions {
        similarity: data.queries.similarity,
        quantization: args.quantization,
        ..IndexOptions::new(data.train.columns())
    };
    let bench = Bench { data, options, engine: args.engine, threads: args.threads.get().into() };
    match args.scenario {
        Scenario::Speed => print(&speed::measure(&bench)?, args.json, out),
        Scenario::Threads => print(&threads::measure(&bench)?, args.json, out),
        Scenario::Churn => print(&churn::measure(&bench)?, args.json, out),
        Scenario::Updates => print(&updates::measure(&bench)?, args.json, out),
    }
}

fn print(
    report: &(impl Serialize + Display),
    json: bool,
    out: &mut dyn Write,
) -> Result<(), Error> {
    if json {
        serde_json::to_writer(&mut *out, report).map_err(io::Error::from)?;
        Ok(writeln!(out)?)
    } else {
        Ok(write!(out, "{report}")?)
    }
}
