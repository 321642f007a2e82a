//! What the service asks of the database over a stretch of time, and the CPU that processes use.

use std::time::Instant;
use std::{fmt, fs};

use anyhow::Context;
use serde::Serialize;

use super::Service;

/// The unit of the times in `/proc`, which is the same on every Linux.
const TICKS_PER_SECOND: f64 = 100.0;

/// The load on the database, and the CPU that processes used, over a stretch of time.
#[derive(Serialize)]
pub struct Cost {
    /// For all the service's indexes.
    statements_per_second: f64,
    partition_reads_per_second: f64,
    cpu: Vec<Cpu>,
}

#[derive(Serialize)]
struct Cpu {
    process: String,
    percent_of_a_core: f64,
}

impl Cost {
    pub(super) async fn of<T>(
        service: &dyn Service,
        pids: &[u32],
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> anyhow::Result<(Self, T)> {
        let cpu_times = || pids.iter().map(|&pid| cpu_time(pid)).collect::<Result<Vec<_>, _>>();
        let (began, before, cpu_before) = (Instant::now(), counters(service).await?, cpu_times()?);
        let outcome = work.await?;
        let (after, seconds) = (counters(service).await?, began.elapsed().as_secs_f64());
        let cpu =
            cpu_times()?.into_iter().zip(cpu_before).map(|((process, after), (_, before))| Cpu {
                process,
                percent_of_a_core: 100.0 * (after - before) / seconds,
            });
        let cost = Self {
            statements_per_second: (after[0] - before[0]) / seconds,
            partition_reads_per_second: (after[1] - before[1]) / seconds,
            cpu: cpu.collect(),
        };
        Ok((cost, outcome))
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (statements, reads) = (self.statements_per_second, self.partition_reads_per_second);
        write!(formatter, "{statements:.1} statements/s, {reads:.0} log partition reads/s")?;
        self.cpu.iter().try_for_each(|Cpu { process, percent_of_a_core }| {
            write!(formatter, ", {process} {percent_of_a_core:.1}% of a core")
        })
    }
}

async fn counters(service: &dyn Service) -> anyhow::Result<[f64; 2]> {
    let metrics = service.metrics().await?;
    let value = |name: &str| {
        let found = metrics.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
        found.with_context(|| format!("the service has no metric {name}; check --url"))
    };
    Ok([value("pilotfish_cql_statements_total")?, value("pilotfish_cdc_stream_reads_total")?])
}

/// A process's name, and the seconds of CPU that it has used.
fn cpu_time(pid: u32) -> anyhow::Result<(String, f64)> {
    let parse = |stat: String| {
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let user_and_system = fields.split_whitespace().skip(11).take(2);
        let ticks: Option<f64> = user_and_system.map(|ticks| ticks.parse::<f64>().ok()).sum();
        Some((name.to_owned(), ticks? / TICKS_PER_SECOND))
    };
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok();
    stat.and_then(parse)
        .with_context(|| format!("cannot read the CPU time of process {pid}; check --pids"))
}
