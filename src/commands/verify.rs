//! `pilotfish verify`: compares an index with its table.

use std::io::{self, Write};
use std::process::ExitCode;

use pilotfish_http_api::wire::Verification;
use pilotfish_model::IndexName;

use crate::args::values;
use crate::client::ClientArgs;
use crate::output::{print_json, printable, thousands};

/// `--json` has more.
const KEYS_SHOWN: usize = 10;

const EXAMPLES: &str = "\
Examples:
  pilotfish verify shop.items
  pilotfish verify shop.items_by_embedding --repair

Exit status: 0 if the index equals the table, 1 if rows differed (even if repaired), 2 on an error.";

/// Compare an index with its table, row by row
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The index, named as `pilotfish status` names it, or a table that has only one
    #[arg(value_name = "KEYSPACE.INDEX", value_parser = values::index_name)]
    index: IndexName,

    /// Mend what differs
    #[arg(long)]
    repair: bool,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    service: ClientArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.service.client()?;
    let index = client.resolve(args.index).await?;
    let report = client.verify(&index, args.repair).await?;
    if args.json {
        print_json(&report)?;
    } else {
        print(&index, &report)?;
    }
    Ok(if report.clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print(index: &IndexName, report: &Verification) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    let verdict = if report.clean { "equals" } else { "differs from" };
    writeln!(out, "{index} {verdict} its table: {} rows compared.", thousands(report.rows))?;
    for (findings, what) in [
        (&report.missing, "missing: in the table, not in the index"),
        (&report.stale, "stale: indexed with an older value"),
        (&report.surplus, "surplus: in the index, not in the table"),
        (&report.unreachable, "unreachable: indexed, but no search can get to them"),
    ] {
        if findings.count == 0 {
            continue;
        }
        writeln!(out, "{} {what}", thousands(findings.count))?;
        let shown = &findings.keys[..findings.keys.len().min(KEYS_SHOWN)];
        shown.iter().try_for_each(|key| writeln!(out, "  {}", printable(key)))?;
        if findings.count > shown.len() as u64 {
            writeln!(out, "  and {} more", thousands(findings.count - shown.len() as u64))?;
        }
    }
    for (count, what) in [
        (report.rejected, "cannot be indexed; `pilotfish status` says why"),
        (report.in_flight, "were being written, and were not judged"),
    ] {
        if count > 0 {
            writeln!(out, "{} {what}.", thousands(count))?;
        }
    }
    for peer in &report.skipped {
        writeln!(out, "Not compared: {}", printable(peer))?;
    }
    match (report.clean, report.repaired) {
        (true, _) => Ok(()),
        (false, true) => writeln!(out, "Repaired. Verify again to confirm."),
        (false, false) => writeln!(out, "Run it again with --repair to mend them."),
    }
}
