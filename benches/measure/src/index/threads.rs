//! What a second searcher adds, and what a writer takes away.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use pilotfish_vector::{IndexError, Query, VectorIndex};
use serde::Serialize;

use super::drive::{Bench, asking, joined};

/// The three cases take turns this often, and each reports its median.
const ROUNDS: usize = 9;
/// Passes over the queries in one turn.
const PASSES: usize = 5;

#[derive(Serialize)]
pub(super) struct Report {
    qps_alone: f64,
    qps_of_two: f64,
    qps_beside_writer: f64,
    updates_per_second: f64,
}

pub(super) fn measure(bench: &Bench) -> Result<Report, IndexError> {
    // A tenth of the rows stay outside, so that every update brings a vector the index lacks.
    let slots = bench.rows() - bench.rows() / 10;
    let index = &*bench.build(&Vec::from_iter(0..slots))?;
    let search = || {
        let seconds = (0..PASSES).map(|_| Ok(bench.pass(index, asking(10, None))?.qps.recip()));
        Ok(PASSES as f64 / seconds.sum::<Result<f64, IndexError>>()?)
    };
    let (mut rounds, mut updates, mut queries) = (Vec::new(), 0, 0);
    for _ in 0..ROUNDS {
        let alone = search()?;
        let (mine, other) = beside(search, || {
            // Backwards, or it would find the first searcher's nodes in the cache.
            queries += 1;
            let count = bench.data.queries.vectors.rows().len();
            search_one(index, bench.data.queries.vectors.row(count - 1 - queries % count))
        })?;
        let (disturbed, written) = beside(search, || {
            updates += 1;
            bench.put(index, (updates - 1) % slots, (slots + updates - 1) % bench.rows())
        })?;
        rounds.push([alone, mine + other, disturbed, written]);
    }
    let [qps_alone, qps_of_two, qps_beside_writer, updates_per_second] = [0, 1, 2, 3].map(|case| {
        rounds.sort_by(|a, b| a[case].total_cmp(&b[case]));
        rounds[ROUNDS / 2][case].round()
    });
    Ok(Report { qps_alone, qps_of_two, qps_beside_writer, updates_per_second })
}

fn search_one(index: &dyn VectorIndex, vector: &[f32]) -> Result<(), IndexError> {
    index.search(&Query { vector, ..asking(10, None) }, None, &mut Vec::new())
}

/// Runs `work` while another thread repeats `step`. Returns its result, and the steps a second.
fn beside(
    work: impl FnOnce() -> Result<f64, IndexError>,
    mut step: impl FnMut() -> Result<(), IndexError> + Send,
) -> Result<(f64, f64), IndexError> {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let other = scope.spawn(|| {
            let (start, mut steps) = (Instant::now(), 0.0);
            while !done.load(Relaxed) {
                step()?;
                steps += 1.0;
            }
            Ok::<_, IndexError>(steps / start.elapsed().as_secs_f64())
        });
        let outcome = work();
        done.store(true, Relaxed);
        Ok((outcome?, joined(other)?))
    })
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, qps) in [
            ("QPS of one thread", self.qps_alone),
            ("QPS of two threads", self.qps_of_two),
            ("QPS beside a writer", self.qps_beside_writer),
        ] {
            writeln!(out, "{name:<20}{qps:>10}{:>8.2}x", qps / self.qps_alone)?;
        }
        writeln!(out, "{:<20}{:>10}", "updates a second", self.updates_per_second)
    }
}
