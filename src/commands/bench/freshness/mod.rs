//! `pilotfish bench freshness`: from a write's acknowledgement to its showing in a search.

mod cost;
mod peer;
mod table;
mod vectors;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use clap::value_parser;
use hdrhistogram::Histogram;
use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use self::cost::Cost;
use self::peer::Peer;
use self::table::BenchTable;
use self::vectors::Vectors;
use crate::args::{DbArgs, values};
use crate::client::ClientArgs;
use crate::output::Align::{Left, Right};
use crate::output::{Table, print_json};
use crate::signals::Stop;

const EXAMPLES: &str = "\
It writes to a table of its own in the keyspace pilotfish_bench, and drops it at the end.

Examples:
  pilotfish bench freshness
  pilotfish bench freshness --streams 256 --pids \"$(pgrep -d, -x 'pilotfish|java')\"";

/// Writes that are watched for, each second. Watching all would load the service more than they do.
const SAMPLES_PER_SECOND: u32 = 50;

/// More writes than this awaiting their answers means that the database cannot take the rate.
const MOST_IN_FLIGHT: usize = 2000;

/// Long enough for the polling to have slowed down all the way.
const QUIET: Duration = Duration::from_millis(1500);
const FIRST_WRITES: u32 = 10;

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

#[derive(Serialize)]
struct Report {
    streams: u32,
    writes_per_second: u32,
    /// To a search's finding the row.
    pilotfish: Lag,
    /// To the `scylla-cdc` crate's handing it to a consumer, which indexes nothing.
    scylla_cdc: Lag,
    /// To a search's finding a row written after a quiet spell.
    first_write: Lag,
    busy: Cost,
    idle: Cost,
}

#[derive(Serialize)]
struct Lag {
    samples: u64,
    p50_ms: f64,
    p99_ms: f64,
    max_ms: f64,
}

impl FromIterator<Duration> for Lag {
    fn from_iter<I: IntoIterator<Item = Duration>>(lags: I) -> Self {
        let mut micros = Histogram::<u64>::new(3).expect("3 digits is a valid precision");
        lags.into_iter().for_each(|lag| _ = micros.record(lag.as_micros() as u64));
        let at = |quantile| micros.value_at_quantile(quantile) as f64 / 1000.0;
        Self { samples: micros.len(), p50_ms: at(0.5), p99_ms: at(0.99), max_ms: at(1.0) }
    }
}

/// A write that was watched for.
struct Sample {
    id: i64,
    acknowledged: Instant,
    lag: Duration,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut stop = Stop::listen()?;
    let (session, client) = (args.db.config()?.connect().await?, args.service.client()?);
    client.overview().await?;
    let vectors = Vectors::new(args.uniform)?;
    let table = Arc::new(BenchTable::create(session, client, args.streams, vectors).await?);
    let report = stop.unless_requested(measure(&table, &args)).await;
    table.drop_it().await?;
    let Some(report) = report.transpose()? else { return Ok(ExitCode::FAILURE) };
    if args.json { print_json(&report) } else { print(&report) }?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(table: &Arc<BenchTable>, args: &Args) -> anyhow::Result<Report> {
    table.serving().await?;
    let peer = Peer::start(table).await?;
    write_steadily(table, args.rate, args.warm_up).await?;
    let writing = write_steadily(table, args.rate, args.duration);
    let (busy, samples) = Cost::of(table.client(), &args.pids, writing).await?;
    let scylla_cdc = peer.lags(&samples).await?;

    let mut first_writes = Vec::new();
    for number in 0..FIRST_WRITES {
        // Each falls at another point between two polls.
        sleep(QUIET + Duration::from_millis(250) * number / FIRST_WRITES).await;
        first_writes.push(table.write_and_watch().await?.lag);
    }
    sleep(QUIET).await;
    let resting = async {
        sleep(args.duration).await;
        Ok(())
    };
    Ok(Report {
        streams: args.streams,
        writes_per_second: args.rate,
        pilotfish: samples.iter().map(|sample| sample.lag).collect(),
        scylla_cdc: scylla_cdc.into_iter().collect(),
        first_write: first_writes.into_iter().collect(),
        busy,
        idle: Cost::of(table.client(), &args.pids, resting).await?.0,
    })
}

/// Writes fall due on a schedule, whether or not the earlier ones have been answered.
async fn write_steadily(
    table: &Arc<BenchTable>,
    rate: u32,
    time: Duration,
) -> anyhow::Result<Vec<Sample>> {
    let watched_share = (f64::from(SAMPLES_PER_SECOND) / f64::from(rate)).min(1.0);
    let mut schedule = interval(Duration::from_secs(1) / rate);
    let mut writes = JoinSet::new();
    let mut samples = Vec::new();
    for _ in 0..(time.as_secs_f64() * f64::from(rate)).ceil() as u64 {
        schedule.tick().await;
        // At random, since every twentieth would keep step with a poll.
        let (table, is_watched) = (table.clone(), rand::random_bool(watched_share));
        writes.spawn(async move {
            match is_watched {
                true => table.write_and_watch().await.map(Some),
                false => table.write().await.map(|_| None),
            }
        });
        while let Some(written) = writes.try_join_next() {
            samples.extend(written??);
        }
        if writes.len() > MOST_IN_FLIGHT {
            bail!("the database does not keep up with {rate} writes a second; lower --rate");
        }
    }
    while let Some(written) = writes.join_next().await {
        samples.extend(written??);
    }
    Ok(samples)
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
