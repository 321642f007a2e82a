//! What a replacement and a delete cost beside an insert, on one thread.

use std::fmt;
use std::time::Instant;

use pilotfish_vector::{IndexError, Slot};
use serde::Serialize;

use super::drive::Bench;

/// The three kinds of change take turns this often, and each figure is a median.
const ROUNDS: usize = 9;

#[derive(Serialize)]
pub(super) struct Report {
    insert_microseconds: f64,
    /// In inserts of the same round.
    replacement: f64,
    delete: f64,
}

pub(super) fn measure(bench: &Bench) -> Result<Report, IndexError> {
    // Each round adds `count` rows, replaces as many, and deletes as many others.
    let count = (bench.rows() / (10 * ROUNDS)).max(1);
    let held = bench.rows().saturating_sub(2 * ROUNDS * count);
    let index = &*bench.build(&Vec::from_iter(0..held))?;
    let mut rounds = Vec::new();
    for first in (0..ROUNDS).map(|round| 2 * round * count) {
        let time = |change: &dyn Fn(usize) -> Result<(), IndexError>| {
            let began = Instant::now();
            (first..first + count).try_for_each(change)?;
            Ok::<_, IndexError>(1e6 * began.elapsed().as_secs_f64() / count as f64)
        };
        let row = |number: usize| (held + number) % bench.rows();
        let insert = time(&|at| bench.put(index, held + at - first / 2, row(at)))?;
        let replacement = time(&|at| bench.put(index, at, row(at + count)))?;
        let delete = time(&|at| index.remove(Slot((at + count) as u32)))?;
        rounds.push([insert, replacement / insert, delete / insert]);
    }
    let [insert_microseconds, replacement, delete] = [0, 1, 2].map(|case| {
        rounds.sort_by(|a, b| a[case].total_cmp(&b[case]));
        rounds[ROUNDS / 2][case]
    });
    Ok(Report { insert_microseconds, replacement, delete })
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{:<14}{:>8.0} µs", "an insert", self.insert_microseconds)?;
        writeln!(out, "{:<14}{:>8.2} inserts", "a replacement", self.replacement)?;
        writeln!(out, "{:<14}{:>8.2} inserts", "a delete", self.delete)
    }
}
