//! `pilotfish status`: each index's state and health.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use bytesize::ByteSize;
use pilotfish_http_api::wire::{IndexOverview, IndexState, NodeOverview, Overview};

use crate::client::{Client, ClientArgs};
use crate::output::Align::{Left, Right};
use crate::output::{Table, print_json, printable, seconds, thousands};

const REFRESH: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

const EXAMPLES: &str = "\
Examples:
  pilotfish status --watch
  pilotfish status --url http://10.0.0.9:6080 --json | jq '.indexes[].lag_seconds'";

/// Show each index's state, progress, rows, lag, memory and recall
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Show it again every second, until interrupted
    #[arg(long)]
    watch: bool,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    service: ClientArgs,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let client = args.service.client()?;
    if args.watch {
        return watch(&client, args.json).await;
    }
    print(&client.overview().await?, args.json)?;
    Ok(ExitCode::SUCCESS)
}

/// Outlives a restart of the service, which is just when one watches.
async fn watch(client: &Client, json: bool) -> anyhow::Result<ExitCode> {
    loop {
        let overview = client.overview().await;
        if !json {
            write!(
                io::stdout(),
                "{}",
                if io::stdout().is_terminal() { CLEAR_SCREEN } else { "\n" }
            )?;
            io::stdout().flush()?;
        }
        match overview {
            Ok(overview) => print(&overview, json)?,
            Err(error) => eprintln!("error: {error}"),
        }
        tokio::time::sleep(REFRESH).await;
    }
}

fn print(overview: &Overview, json: bool) -> io::Result<()> {
    if json {
        return print_json(overview);
    }
    let out = &mut io::stdout().lock();
    let Overview { version, engine, status, .. } = overview;
    writeln!(out, "{}", printable(&format!("Pilotfish {version} ({engine}): {status}")))?;
    if let Some(problem) = &overview.problem {
        writeln!(out, "{}", printable(problem))?;
    }
    if !overview.nodes.is_empty() {
        print_nodes(out, &overview.nodes)?;
    }
    if overview.indexes.is_empty() {
        return writeln!(out, "\nNo vector index is known yet.");
    }

    let mut table = Table::new([
        ("INDEX", Left),
        ("STATE", Left),
        ("ROWS", Right),
        ("LAG", Right),
        ("MEMORY", Right),
        ("RECALL", Right),
        ("BEAM", Right),
        ("SEARCHES", Right),
        ("REJECTED", Right),
    ]);
    for index in &overview.indexes {
        let unknown = || "-".to_owned();
        table.add([
            name(index),
            state(index),
            thousands(index.count),
            index.lag_seconds.map_or_else(unknown, seconds),
            ByteSize(index.memory_bytes).to_string(),
            recall(index).unwrap_or_else(unknown),
            beam(index).unwrap_or_else(unknown),
            thousands(index.searches),
            thousands(index.rejected),
        ]);
    }
    write!(out, "\n{table}")?;
    overview.indexes.iter().try_for_each(|index| print_notes(out, index))
}

fn print_nodes(out: &mut impl Write, nodes: &[NodeOverview]) -> io::Result<()> {
    let name = |node: &NodeOverview| node.url.clone().unwrap_or_else(|| "this node".to_owned());
    let mut table = Table::new([
        ("SHARD", Left),
        ("NODE", Left),
        ("STATE", Left),
        ("ROWS", Right),
        ("MEMORY", Right),
    ]);
    for node in nodes {
        let unknown = || "-".to_owned();
        table.add([
            node.shard.clone().unwrap_or_else(unknown),
            name(node),
            node.status.map_or_else(|| "UNAVAILABLE".to_owned(), |status| status.to_string()),
            node.count.map_or_else(unknown, thousands),
            node.memory_bytes.map_or_else(unknown, |bytes| ByteSize(bytes).to_string()),
        ]);
    }
    write!(out, "\n{table}")?;
    for node in nodes {
        if let Some(problem) = &node.problem {
            writeln!(out, "  {}", printable(&format!("{}: {problem}", name(node))))?;
        }
    }
    Ok(())
}

fn name(index: &IndexOverview) -> String {
    format!("{}.{}", index.keyspace, index.index)
}

fn state(index: &IndexOverview) -> String {
    let (status, progress) = (index.status, index.build_progress);
    match (status, index.seconds_left) {
        (IndexState::Bootstrapping, Some(left)) => {
            format!("{status} {progress:.0}%, {} left", seconds(left))
        }
        (IndexState::Bootstrapping, None) => format!("{status} {progress:.0}%"),
        _ if index.behind => format!("{status}, behind"),
        _ => status.to_string(),
    }
}

fn recall(index: &IndexOverview) -> Option<String> {
    let recall = index.recall?;
    let with_margin = |margin| format!("{recall:.3} ±{margin:.3}");
    Some(index.recall_margin.map_or_else(|| "too few samples".to_owned(), with_margin))
}

fn beam(index: &IndexOverview) -> Option<String> {
    let beam = index.search_beam?;
    Some(index.target_recall.map_or_else(|| beam.to_string(), |it| format!("{beam}, for {it}")))
}

fn print_notes(out: &mut impl Write, index: &IndexOverview) -> io::Result<()> {
    if index.problem.is_some() || !index.rejected_sample.is_empty() {
        writeln!(out, "\n{}:", printable(&name(index)))?;
    }
    if let Some(problem) = &index.problem {
        writeln!(out, "  {}", printable(problem))?;
    }
    for row in &index.rejected_sample {
        writeln!(out, "  rejected {}: {}", printable(&row.key), printable(&row.reason))?;
    }
    Ok(())
}
