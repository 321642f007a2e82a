//! What `bench http` and `bench cql` share: the load to apply, and the report.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use pilotfish_measure::Queries;
use pilotfish_measure::sweep::{self, Load, Point, Target, Truth};
use serde_json::json;

use crate::args::values;
use crate::output::Align::Right;
use crate::output::{Table, print_json, thousands};

#[derive(clap::Args)]
pub(super) struct SweepArgs {
    /// A folder made by benches/make_dataset.py, whose train.npy is loaded with row numbers as keys
    #[arg(value_name = "DATASET_DIR")]
    dataset: PathBuf,

    /// Results for each search
    #[arg(short = 'k', long, value_name = "K", default_value_t = 10)]
    #[arg(value_parser = values::count(1, 1000))]
    pub(super) limit: usize,

    /// The numbers of concurrent clients to try, separated by commas
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1,4,16,64")]
    #[arg(value_parser = values::count(1, 10_000))]
    concurrency: Vec<usize>,

    /// Searches a second, with latency counted from when each fell due [default: a closed loop]
    #[arg(long, value_name = "QPS", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    rate: Option<u32>,

    /// How long each concurrency is measured
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = values::interval)]
    duration: Duration,

    /// How long it runs before that
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = values::duration)]
    warm_up: Duration,

    /// Print a JSON object on one line
    #[arg(long)]
    pub(super) json: bool,
}

impl SweepArgs {
    pub(super) fn queries(&self) -> anyhow::Result<Queries> {
        let queries = Queries::load(&self.dataset)?;
        let known = queries.neighbours.columns();
        ensure!(self.limit <= known, "the data set has {known} true neighbours; lower --limit");
        Ok(queries)
    }

    /// One load for each concurrency.
    pub(super) fn loads(&self) -> impl Iterator<Item = Load> {
        let Self { rate, warm_up, duration, .. } = *self;
        self.concurrency.iter().map(move |&concurrency| Load {
            concurrency,
            rate,
            warm_up,
            duration,
        })
    }

    pub(super) async fn run(
        &self,
        target: impl Target,
        queries: &Queries,
    ) -> anyhow::Result<ExitCode> {
        let (target, truth) = (Arc::new(target), Arc::new(Truth::of(queries, self.limit)?));
        // Each client of `bench http` holds a socket.
        _ = rlimit::increase_nofile_limit(u64::MAX);
        let mut points = Vec::new();
        for load in self.loads() {
            points.push(sweep::run(&target, &truth, load).await?);
        }
        if self.json {
            let dataset = self.dataset.to_string_lossy();
            print_json(&json!({"dataset": dataset, "limit": self.limit, "points": points}))?;
        } else {
            print(&points)?;
        }
        let kept_up = points.iter().all(|point| point.shed == 0 && point.qps > 0.0);
        Ok(if kept_up { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn print(points: &[Point]) -> io::Result<()> {
    let headings = [
        "CLIENTS", "QPS", "RECALL", "P50 MS", "P90 MS", "P99 MS", "P99.9 MS", "MAX MS", "SHED",
        "UNSENT",
    ];
    let mut table = Table::new(headings.map(|heading| (heading, Right)));
    for point in points {
        let load = [point.concurrency as u64, point.qps.round() as u64].map(thousands);
        let quality =
            [point.recall, point.p50_ms, point.p90_ms, point.p99_ms, point.p999_ms, point.max_ms];
        let quality = quality.map(|figure| format!("{figure:.3}"));
        table.add([&load[..], &quality, &[point.shed, point.unsent].map(thousands)].concat());
    }
    write!(io::stdout(), "{table}")
}
