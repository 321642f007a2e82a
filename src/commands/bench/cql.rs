//! `pilotfish bench cql`: searches through the database.

use std::process::ExitCode;

use pilotfish_measure::sweep::CqlTable;
use pilotfish_model::TableName;

use super::baselines;
use super::sweep::SweepArgs;
use crate::args::{DbArgs, values};

const EXAMPLES: &str = "\
Examples:
  pilotfish bench cql data/wordnet-384 --table bench.words
  pilotfish bench cql data/wordnet-384 --table bench.words --concurrency 64 --rate 500 --json
  pilotfish bench cql data/wordnet-384 --table bench.words --select text --concurrency 16 --baselines";

/// Measure `ORDER BY ... ANN OF` through the database, whichever index answers it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The table, with one vector column and a key of one integer column
    #[arg(long, value_name = "KEYSPACE.TABLE", value_parser = table_name)]
    table: TableName,

    /// Columns to select beside the key, separated by commas
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    select: Vec<String>,

    /// The searches' `ann_options`, such as "{'ef': 32}"
    #[arg(long, value_name = "MAP", conflicts_with = "baselines")]
    ann_options: Option<String>,

    /// Set searches, with and without their rows and fresh ones, beside plain reads, in turns
    #[arg(long)]
    baselines: bool,

    /// Meanwhile, write this many rows' vectors a second again, unchanged
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    writes: Option<u32>,

    #[command(flatten)]
    sweep: SweepArgs,

    #[command(flatten)]
    db: DbArgs,
}

fn table_name(text: &str) -> Result<TableName, &'static str> {
    let name = values::index_name(text).or(Err("write KEYSPACE.TABLE"))?;
    Ok(TableName { keyspace: name.keyspace, table: name.index })
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let queries = args.sweep.queries()?;
    let session = args.db.config()?.connect().await?;
    let table = CqlTable::open(session, &args.table).await?;
    let measuring = async {
        if args.baselines {
            return baselines::run(&table, &args.select, &args.sweep, &queries).await;
        }
        let options = args.ann_options.as_deref();
        let target = table.search(&queries, &args.select, args.sweep.limit, options).await?;
        args.sweep.run(target, &queries).await
    };
    let Some(rate) = args.writes else { return measuring.await };
    tokio::select! {
        outcome = measuring => outcome,
        Err(error) = table.clone().rewrite(rate) => Err(error.into()),
    }
}
