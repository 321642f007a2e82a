//! `pilotfish bench cql --baselines`: what a search costs beside reading its rows.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use pilotfish_measure::Queries;
use pilotfish_measure::sweep::{self, CqlTable, Truth};
use serde::Serialize;
use serde_json::json;

use super::sweep::SweepArgs;
use crate::output::Align::{Left, Right};
use crate::output::{Table, print_json, thousands};

/// The statements take turns, so that a machine's drift touches them alike.
const TURNS: usize = 3;

/// Each statement's name, and the position of the one that it is set beside.
const STATEMENTS: [(&str, Option<usize>); 5] = [
    ("read of k rows", None),
    ("search", Some(0)),
    ("fresh search", Some(1)),
    ("read of one key", None),
    ("search that reads no rows", Some(3)),
];

/// One statement at one concurrency. Each figure is the median of its turns.
#[derive(Serialize)]
struct Line {
    statement: &'static str,
    concurrency: usize,
    qps: f64,
    slowest_qps: f64,
    fastest_qps: f64,
    p99_ms: f64,
    /// Searches refused as overload, in all turns.
    shed: u64,
    baseline: Option<&'static str>,
    /// The rate, against the baseline's in the same turn.
    ratio: Option<f64>,
}

pub(super) async fn run(
    table: &Arc<CqlTable>,
    columns: &[String],
    args: &SweepArgs,
    queries: &Queries,
) -> anyhow::Result<ExitCode> {
    let targets = [
        table.read(queries, columns, args.limit).await?,
        table.search(queries, columns, args.limit, None).await?,
        table.search(queries, columns, args.limit, Some("{'fresh': true}")).await?,
        table.read(queries, &[], 1).await?,
        table.search(queries, &[], args.limit, Some("{'read_rows': false}")).await?,
    ];
    let (targets, truth) = (targets.map(Arc::new), Arc::new(Truth::of(queries, args.limit)?));
    let mut lines = Vec::new();
    for load in args.loads() {
        let mut points = STATEMENTS.map(|_| Vec::new());
        for _ in 0..TURNS {
            for (target, points) in targets.iter().zip(&mut points) {
                points.push(sweep::run(target, &truth, load).await?);
            }
        }
        for ((statement, baseline), own) in STATEMENTS.into_iter().zip(&points) {
            let [slowest_qps, qps, fastest_qps] = sorted(|turn| own[turn].qps);
            let ratio = |of: usize| sorted(|turn| own[turn].qps / points[of][turn].qps)[TURNS / 2];
            lines.push(Line {
                statement,
                concurrency: load.concurrency,
                qps,
                slowest_qps,
                fastest_qps,
                p99_ms: sorted(|turn| own[turn].p99_ms)[TURNS / 2],
                shed: own.iter().map(|point| point.shed).sum(),
                baseline: baseline.map(|of| STATEMENTS[of].0),
                ratio: baseline.map(ratio),
            });
        }
    }
    if args.json {
        print_json(&json!({"limit": args.limit, "lines": lines}))
    } else {
        print(&lines)
    }?;
    Ok(if lines.iter().all(|line| line.shed == 0) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn sorted(of_turn: impl FnMut(usize) -> f64) -> [f64; TURNS] {
    let mut figures = std::array::from_fn(of_turn);
    figures.sort_by(f64::total_cmp);
    figures
}

fn print(lines: &[Line]) -> io::Result<()> {
    let mut table = Table::new([
        ("STATEMENT", Left),
        ("CLIENTS", Right),
        ("QPS", Right),
        ("RANGE", Right),
        ("P99 MS", Right),
        ("SHED", Right),
        ("RATIO", Left),
    ]);
    for line in lines {
        let rate = |qps: f64| thousands(qps.round() as u64);
        let ratio =
            line.ratio.zip(line.baseline).map(|(ratio, of)| format!("{ratio:.2} of the {of}"));
        table.add([
            line.statement.to_owned(),
            line.concurrency.to_string(),
            rate(line.qps),
            format!("{} to {}", rate(line.slowest_qps), rate(line.fastest_qps)),
            format!("{:.2}", line.p99_ms),
            thousands(line.shed),
            ratio.unwrap_or_default(),
        ]);
    }
    write!(io::stdout(), "{table}")
}
