//! `pilotfish bench freshness`: from a write's acknowledgement to its showing in a search.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use clap::value_parser;
use pilotfish_http_api::wire::IndexState;
use pilotfish_measure::freshness::{self, BenchTable, Report, Service, Vectors, Workload};
use pilotfish_model::IndexName;

use crate::args::{DbArgs, values};
use crate::client::{Client, ClientArgs};
use crate::output::Align::{Left, Right};
use crate::output::{Table, print_json};
use crate::sample;
use crate::signals::Stop;

const EXAMPLES: &str = "\
It writes to a table of its own in the keyspace pilotfish_bench, and drops it at the end.

Examples:
  pilotfish bench freshness
  pilotfish bench freshness --streams 256 --pids \"$(pgrep -d, -x 'pilotfish|java')\"";

/// Measure how soon a write can be found, and what following an idle table costs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The table's CDC streams, which is its number of tablets
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u32).range(1..))]
    streams: u32,

    /// Writes a second
    #[arg(long, value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    rate: u32,

    /// Write uniform noise of this many dimensions [default: mixtures of real embeddings, of 384]
    #[arg(long, value_name = "DIMENSIONS", value_parser = values::count(1, 16_000))]
    uniform: Option<usize>,

    /// How long writes run before they count; a new JVM spends this long compiling
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = values::duration)]
    warm_up: Duration,

    /// How long they count, and how long the idle table is watched
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = values::interval)]
    duration: Duration,

    /// Processes on this Linux machine whose CPU time to report, separated by commas
    #[arg(long, value_name = "PID", value_delimiter = ',')]
    pids: Vec<u32>,

    /// Print a JSON object on one line
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    db: DbArgs,

    #[command(flatten)]
    service: ClientArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut stop = Stop::listen()?;
    let (session, client) = (args.db.config()?.connect().await?, args.service.client()?);
    client.overview().await?;
    let vectors = match args.uniform {
        Some(dimensions) => Vectors::Uniform(dimensions),
        None => Vectors::Mixed(sample::entries()?.into_iter().map(|it| it.vector).collect()),
    };
    let Args { streams, rate, warm_up, duration, pids, .. } = args;
    let table = Arc::new(BenchTable::create(session, Box::new(client), streams, vectors).await?);
    let workload = Workload { rate, warm_up, duration, pids };
    let report = stop.unless_requested(freshness::measure(&table, &workload)).await;
    table.drop_it().await?;
    let Some(report) = report.transpose()? else { return Ok(ExitCode::FAILURE) };
    if args.json { print_json(&report) } else { print(&report) }?;
    Ok(ExitCode::SUCCESS)
}

#[async_trait]
impl Service for Client {
    async fn is_serving(&self, index: &IndexName) -> anyhow::Result<bool> {
        let mut indexes = self.overview().await?.indexes.into_iter();
        Ok(indexes.any(|it| it.index == index.index && it.status == IndexState::Serving))
    }

    async fn search(&self, index: &IndexName, body: &str) -> anyhow::Result<serde_json::Value> {
        Ok(Client::search(self, index, body).await?)
    }

    async fn explain(&self, index: &IndexName, key: &str) -> anyhow::Result<String> {
        Ok(Client::explain(self, index, key).await?.detail)
    }

    async fn metrics(&self) -> anyhow::Result<String> {
        Ok(Client::metrics(self).await?)
    }
}

fn print(report: &Report) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    writeln!(out, "{} streams, {} writes a second\n", report.streams, report.writes_per_second)?;
    let headings = ["SAMPLES", "P50 MS", "P99 MS", "MAX MS"].map(|heading| (heading, Right));
    let mut lags = Table::new([("FROM ACKNOWLEDGEMENT TO", Left)].into_iter().chain(headings));
    for (what, lag) in [
        ("found by a search", &report.pilotfish),
        ("read by scylla-cdc", &report.scylla_cdc),
        ("found, after a quiet spell", &report.first_write),
    ] {
        let times = [lag.p50_ms, lag.p99_ms, lag.max_ms].map(|ms| format!("{ms:.1}"));
        lags.add([what.to_owned(), lag.samples.to_string()].into_iter().chain(times));
    }
    writeln!(out, "{lags}\nBusy: {}\nIdle: {}", report.busy, report.idle)
}
