//! `pilotfish explain`: why a row is or is not found.

use std::io::{self, Write};
use std::process::ExitCode;

use pilotfish_model::IndexName;

use crate::args::values;
use crate::client::ClientArgs;
use crate::output::{print_json, printable};

const EXAMPLES: &str = "\
Examples:
  pilotfish explain shop.items 42
  pilotfish explain shop.items_by_embedding '[\"acme\", 3, 900]'";

/// Say why a row is or is not found by searches
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The index, named as `pilotfish status` names it, or a table that has only one
    #[arg(value_name = "KEYSPACE.INDEX", value_parser = values::index_name)]
    index: IndexName,

    /// The row's primary key: its value, or a JSON array with one for each key column
    #[arg(allow_negative_numbers = true)]
    key: String,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    service: ClientArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.service.client()?;
    let explanation = client.explain(&client.resolve(args.index).await?, &args.key).await?;
    if args.json {
        print_json(&explanation)?;
        return Ok(ExitCode::SUCCESS);
    }
    let out = &mut io::stdout().lock();
    writeln!(out, "{}: {}", explanation.verdict, printable(&explanation.detail))?;
    for (what, when) in [
        ("written", &explanation.written_at),
        ("indexed", &explanation.indexed_at),
        ("expires", &explanation.expires_at),
    ] {
        if let Some(when) = when {
            writeln!(out, "  {what} at {}", printable(when))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
