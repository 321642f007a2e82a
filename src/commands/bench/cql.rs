//! `pilotfish bench cql`: searches through the database.

use std::process::ExitCode;

use pilotfish_measure::sweep::CqlTarget;
use pilotfish_model::TableName;

use super::sweep::SweepArgs;
use crate::args::{DbArgs, values};

const EXAMPLES: &str = "\
Examples:
  pilotfish bench cql data/wordnet-384 --table bench.words
  pilotfish bench cql data/wordnet-384 --table bench.words --concurrency 64 --rate 500 --json";

/// Measure `ORDER BY ... ANN OF` through the database, whichever index answers it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The table, with one vector column and a key of one integer column
    #[arg(long, value_name = "KEYSPACE.TABLE", value_parser = table_name)]
    table: TableName,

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
    let target =
        CqlTarget::new(session, &args.table, queries.vectors.rows(), args.sweep.limit).await?;
    args.sweep.run(target, &queries).await
}
