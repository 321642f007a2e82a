//! Build time, memory and queries a second, by the method of `benches/peers.py`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pilotfish_vector::{IndexError, Kernels, VectorIndex};
use serde::Serialize;

use super::Error;
use super::drive::{Bench, asking};

/// Each `k`, and the recalls at which speed is reported, lowest first.
const TARGETS: [(usize, &[f64]); 2] = [(10, &[0.95, 0.99]), (100, &[0.95])];
/// A sweep gives up once a pass over the queries takes longer.
const SLOWEST_PASS_SECONDS: f64 = 2.0;
/// The efforts around a target are timed again for at least this long, to ride out noise.
const RETIME: Duration = Duration::from_secs(1);

#[derive(Serialize)]
pub(super) struct Report {
    engine: String,
    quantization: String,
    kernels: &'static str,
    rows: usize,
    build_seconds: f64,
    /// The growth of the resident set, or where that is unknown the index's own count.
    megabytes: f64,
    qps: BTreeMap<String, f64>,
    /// Recall@10 and speed with the index's default beam.
    default: Point,
    /// Recall@10 with that beam, if four times as many results are rescored.
    rescored: f64,
    longest_insert_ms: f64,
    /// The build after each tenth of the rows.
    growth: Vec<Growth>,
    sweeps: Vec<Sweep>,
}

#[derive(Serialize)]
struct Growth {
    rows: usize,
    seconds: f64,
    megabytes: f64,
}

#[derive(Serialize)]
struct Sweep {
    k: usize,
    qps: BTreeMap<String, f64>,
    curve: Vec<Point>,
}

#[derive(Clone, Copy, Serialize)]
struct Point {
    effort: usize,
    qps: f64,
    recall: f64,
}

pub(super) fn measure(bench: &Bench) -> Result<Report, Error> {
    let (before, start, longest) = (resident_bytes(), Instant::now(), AtomicU64::new(0));
    let index = bench.engine.create(&bench.options)?;
    let mut growth = Vec::new();
    for tenth in 0..10 {
        let (first, rows) = (bench.rows() * tenth / 10, bench.rows() * (tenth + 1) / 10);
        bench.in_parallel(rows - first, |number| {
            let start = Instant::now();
            bench.put(&*index, first + number, first + number)?;
            longest.fetch_max(start.elapsed().as_micros() as u64, Relaxed);
            Ok(())
        })?;
        let grown = resident_bytes().zip(before).map(|(now, before)| now.saturating_sub(before));
        let megabytes = grown.unwrap_or(index.memory_bytes()) as f64 / 1e6;
        growth.push(Growth { rows, seconds: start.elapsed().as_secs_f64(), megabytes });
    }

    let targets =
        TARGETS.into_iter().filter(|(k, _)| *k <= bench.data.queries.neighbours.columns());
    let sweep = |(k, recalls)| Ok(Searches::new(bench, &*index, k)?.sweep(recalls)?);
    let sweeps: Vec<_> = targets.map(sweep).collect::<Result<_, Error>>()?;
    let searches = Searches::new(bench, &*index, 10)?;
    let mut default = [searches.point(bench.options.search_beam)?];
    searches.retime(&mut default)?;
    Ok(Report {
        engine: bench.engine.to_string(),
        quantization: bench.options.quantization.to_string(),
        kernels: Kernels::chosen()?.name(),
        rows: bench.rows(),
        build_seconds: (growth[9].seconds * 10.0).round() / 10.0,
        megabytes: growth[9].megabytes.round(),
        qps: sweeps.iter().flat_map(|sweep| sweep.qps.clone()).collect(),
        default: default[0],
        rescored: bench.pass(&*index, asking(40, None))?.recall(&searches.correct, 10),
        longest_insert_ms: longest.into_inner() as f64 / 1e3,
        growth,
        sweeps,
    })
}

/// Searches of one index for `k` results.
struct Searches<'a> {
    bench: &'a Bench,
    index: &'a dyn VectorIndex,
    k: usize,
    correct: Vec<Vec<u32>>,
}

impl<'a> Searches<'a> {
    fn new(bench: &'a Bench, index: &'a dyn VectorIndex, k: usize) -> Result<Self, Error> {
        Ok(Self { bench, index, k, correct: bench.data.queries.correct(k)? })
    }

    fn point(&self, effort: usize) -> Result<Point, IndexError> {
        let pass = self.bench.pass(self.index, asking(self.k, Some(effort)))?;
        Ok(Point { effort, qps: pass.qps, recall: pass.recall(&self.correct, self.k) })
    }

    /// Keeps the best speed of at least three passes.
    fn retime(&self, points: &mut [Point]) -> Result<(), IndexError> {
        let (mut passes, start) = (1, Instant::now());
        while passes < 3 || start.elapsed() < RETIME {
            passes += 1;
            for point in &mut *points {
                point.qps = point.qps.max(self.point(point.effort)?.qps);
            }
        }
        Ok(())
    }

    /// Raises the effort until the last of `recalls` is passed, or recall levels off.
    fn sweep(&self, recalls: &[f64]) -> Result<Sweep, IndexError> {
        let k = self.k;
        let steps = (0..32).map(|step| (2.0 * 1.25_f64.powi(step)).round() as usize);
        let mut curve: Vec<Point> = Vec::new();
        for effort in [k].into_iter().chain(steps.filter(|effort| *effort > k)) {
            let point = self.point(effort)?;
            curve.push(point);
            let stalled = curve.len() > 8
                && effort > 2 * k
                && point.recall - curve[curve.len() - 3].recall < 0.0005;
            let slow = self.correct.len() as f64 / point.qps > SLOWEST_PASS_SECONDS;
            if stalled || slow || recalls.iter().all(|recall| point.recall >= *recall) {
                break;
            }
        }
        let mut qps = BTreeMap::new();
        for target in recalls {
            if let Some(passed) = curve.iter().position(|point| point.recall >= *target) {
                let around = &mut curve[passed.saturating_sub(1)..=passed];
                self.retime(around)?;
                qps.insert(format!("R@{k}={target}"), qps_at(*target, around).round());
            }
        }
        Ok(Sweep { k, qps, curve })
    }
}

/// Interpolates the logarithm of the speed between the points on either side of a recall.
fn qps_at(recall: f64, around: &[Point]) -> f64 {
    let [below, above] = around else { return around[0].qps };
    let share = (recall - below.recall) / (above.recall - below.recall);
    below.qps * (above.qps / below.qps).powf(share)
}

/// Known on Linux only.
fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<usize>().ok()? * 1024)
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { engine, quantization, kernels, rows, default, .. } = self;
        writeln!(out, "{engine}, {quantization}, {kernels} kernels, {rows} rows")?;
        writeln!(out, "{:<20}{:>10.1}", "build seconds", self.build_seconds)?;
        writeln!(out, "{:<20}{:>10.1}", "longest insert, ms", self.longest_insert_ms)?;
        writeln!(out, "{:<20}{:>10}", "megabytes", self.megabytes)?;
        for (k, recalls) in TARGETS {
            for column in recalls.iter().map(|recall| format!("R@{k}={recall}")) {
                let qps = self.qps.get(&column).map_or("-".to_owned(), f64::to_string);
                writeln!(out, "{:<20}{qps:>10}", format!("QPS at {column}"))?;
            }
        }
        writeln!(out, "{:<20}{:>10.0}", "QPS by default", default.qps)?;
        writeln!(out, "{:<20}{:>10.4}", "R@10 by default", default.recall)?;
        writeln!(out, "{:<20}{:>10.4}", "R@10 among 40", self.rescored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speed_between_two_efforts_is_interpolated_on_a_log_scale() {
        let point = |recall, qps| Point { effort: 0, qps, recall };
        assert_eq!(qps_at(0.75, &[point(0.5, 400.0), point(1.0, 100.0)]), 200.0);
        assert_eq!(qps_at(0.75, &[point(1.0, 100.0)]), 100.0);
    }
}
