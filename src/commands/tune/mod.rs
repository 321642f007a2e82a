//! `pilotfish tune`: what each `ef` and `quantization` would give on a table's own rows.
//!
//! It reads a `sample` of the `subject`, builds an index of it in this process for each quantization
//! (`sweep`), and prints a `report` with a `plot`. It needs no service, and writes nothing.

mod plot;
mod report;
mod sample;
mod subject;
mod sweep;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pilotfish_loader::{Input, ReadOptions, first_vectors, parse_table_name};
use pilotfish_model::{Quantization, Similarity, TableName};
use pilotfish_read::Cql;

use self::report::Report;
use self::sample::Sample;
use self::subject::Subject;
use self::sweep::Sweep;
use crate::args::{DbArgs, values};
use crate::output::{print_json, thousands};

const EXAMPLES: &str = "\
Examples:
  pilotfish tune shop.items
  pilotfish tune shop.items --queries questions.npy --target-recall 0.99
  pilotfish tune shop.items --rows 1000000 --quantization f16,i8 --ef 32,64,128 --json

Exit status: 0 with a recommendation, 1 if nothing that was tried reaches the target, 2 on an error.";

const DEFAULT_ROWS: usize = 100_000;

/// The default sample is smaller where its vectors would take more than this.
const DEFAULT_BYTES: usize = 1 << 30;

/// This many queries give a margin of about 0.01.
const HELD_OUT: usize = 500;

const MOST_QUERIES: usize = 1000;

/// Measure recall, latency and memory on a table's own rows, and recommend an index
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A table with a vector column; it needs no index
    #[arg(value_name = "KEYSPACE.TABLE", value_parser = parse_table_name)]
    table: TableName,

    /// The column to measure, if the table has several
    #[arg(long, value_name = "COLUMN")]
    vector_column: Option<String>,

    /// A file that `load` reads, whose first 1,000 vectors are the queries [default: held-out rows]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,

    /// The recall that the recommended index must reach [default: the index's own, or 0.95]
    #[arg(long, value_name = "RECALL", value_parser = values::target_recall)]
    target_recall: Option<f64>,

    /// The LIMIT of the searches
    #[arg(long, short = 'k', value_name = "N", default_value_t = 10)]
    #[arg(value_parser = values::count(1, 1000))]
    limit: usize,

    /// The most rows to read [default: 100000, or as many as fit in 1GiB]
    #[arg(long, value_name = "N", value_parser = values::count(100, 1 << 30))]
    rows: Option<usize>,

    /// cosine, euclidean or dot_product [default: that of the column's index, or cosine]
    #[arg(long, value_name = "FUNCTION")]
    similarity: Option<Similarity>,

    /// The quantizations to try
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "f32,f16,bf16,i8,b1")]
    quantization: Vec<Quantization>,

    /// The beams to try; one under the limit counts as the limit
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::count(1, 4096))]
    #[arg(default_value = "10,16,24,32,48,64,96,128,256,512")]
    ef: Vec<usize>,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    db: DbArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = args.db.config()?;
    let db = Arc::new(Cql::connect(&config, Arc::default()).await?);
    let column = args.vector_column.as_deref();
    let mut subject = Subject::find(&config.connect().await?, &*db, &args.table, column).await?;
    subject.options.similarity = args.similarity.unwrap_or(subject.options.similarity);
    let dimensions = subject.options.dimensions;
    let given = args.queries.as_deref().map(|file| read_queries(file, dimensions)).transpose()?;

    let most = args.rows.unwrap_or(DEFAULT_ROWS.min(DEFAULT_BYTES / (4 * dimensions)));
    let bar = stage(&format!("Reading up to {} rows", thousands(most as u64)), most);
    let mut sample = Sample::read(db, &subject, most, &bar).await?;
    drop(bar);
    let queries = given.unwrap_or_else(|| sample.hold_out(HELD_OUT));
    ensure!(
        !queries.is_empty() && sample.vectors.len() > args.limit,
        "{} has only {} rows with a vector, which are too few to measure on; load it first",
        args.table,
        sample.table_rows
    );

    let mut beams: Vec<_> = args.ef.iter().map(|&ef| ef.max(args.limit)).collect();
    beams.sort_unstable();
    beams.dedup();
    let quantizations = Quantization::ALL.into_iter().filter(|it| args.quantization.contains(it));
    let sweep =
        Sweep { options: subject.options, sample: &sample, queries: &queries, limit: args.limit };
    let curves = sweep.run(quantizations, &beams)?;

    let target = args.target_recall.or(subject.target_recall).unwrap_or(0.95);
    let report = Report::new(&subject, &sweep, args.queries.is_none(), target, curves);
    if args.json {
        print_json(&report)?;
    } else {
        write!(io::stdout(), "{report}")?;
    }
    Ok(if report.recommended.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn read_queries(file: &Path, dimensions: usize) -> anyhow::Result<Vec<Arc<[f32]>>> {
    let input = Input::open(&[file.into()], ReadOptions::default())?;
    let queries =
        first_vectors(&input, MOST_QUERIES).with_context(|| file.display().to_string())?;
    for (number, query) in (1..).zip(&queries) {
        let (file, found) = (file.display(), query.len());
        ensure!(
            found == dimensions,
            "query {number} of {file} has {found} dimensions, but the column has {dimensions}"
        );
    }
    Ok(queries.into_iter().map(Arc::from).collect())
}

/// Names a stage on standard error, and gives its bar, which is drawn only on a terminal.
fn stage(name: &str, steps: usize) -> ProgressBar {
    // A closed standard error is no reason to stop.
    _ = writeln!(io::stderr(), "{name}");
    let style = ProgressStyle::with_template("{bar:32} {human_pos}/{human_len}, {eta} left");
    let bar = ProgressBar::new(steps as u64).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}
