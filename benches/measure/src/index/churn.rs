//! Whether an index that has been through heavy change is as good as a new one of the same rows.

use std::fmt;

use pilotfish_vector::{IndexError, Query, Slot, VectorIndex};
use serde::Serialize;

use super::Error;
use super::drive::{Bench, asking};

/// Narrow, since a wide beam hides a damaged graph.
const BEAM: usize = 32;
/// The most rows that are searched for by their own vectors.
const SOUGHT: usize = 5000;

#[derive(Serialize)]
pub(super) struct Report {
    beam: usize,
    cases: Vec<Case>,
}

#[derive(Serialize)]
struct Case {
    name: &'static str,
    rows: usize,
    changed: Health,
    fresh: Health,
}

#[derive(Serialize)]
struct Health {
    recall: f64,
    qps: f64,
    /// The share of rows that find themselves or a tie, with the default beam.
    find_themselves: f64,
    unreachable: usize,
    megabytes: f64,
}

pub(super) fn measure(bench: &Bench) -> Result<Report, Error> {
    let categories = bench.data.categories()?;
    let shuffled = Vec::from_iter(0..bench.rows());
    let mut sorted = shuffled.clone();
    sorted.sort_by_key(|row| categories[*row]);
    let cases = vec![
        slide(bench, "replaced three times", &shuffled, false)?,
        slide(bench, "drifting window", &sorted, true)?,
        thin_out(bench)?,
    ];
    Ok(Report { beam: BEAM, cases })
}

/// Passes `rows` through an index of a quarter of them, each taking the slot of the oldest.
fn slide(
    bench: &Bench,
    name: &'static str,
    rows: &[usize],
    remove: bool,
) -> Result<Case, IndexError> {
    let slots = (rows.len() / 4).max(1);
    let mut quarters = rows.chunks_exact(slots);
    let mut held = quarters.next().unwrap_or_default();
    let index = bench.build(held)?;
    for quarter in quarters {
        bench.in_parallel(slots, |slot| {
            if remove {
                index.remove(Slot(slot as u32))?;
            }
            bench.put(&*index, slot, quarter[slot])
        })?;
        held = quarter;
    }
    compare(bench, name, &*index, held)
}

fn thin_out(bench: &Bench) -> Result<Case, IndexError> {
    let rows = Vec::from_iter(0..bench.rows());
    let (index, first) = (bench.build(&rows)?, rows.len() * 9 / 10);
    bench.in_parallel(first, |slot| index.remove(Slot(slot as u32)))?;
    compare(bench, "90% deleted", &*index, &rows[first..])
}

fn compare(
    bench: &Bench,
    name: &'static str,
    index: &dyn VectorIndex,
    held: &[usize],
) -> Result<Case, IndexError> {
    let mut shuffled = held.to_vec();
    shuffled.sort_unstable();
    let changed = health(bench, index, held)?;
    let fresh = health(bench, &*bench.build(&shuffled)?, held)?;
    Ok(Case { name, rows: held.len(), changed, fresh })
}

fn health(bench: &Bench, index: &dyn VectorIndex, held: &[usize]) -> Result<Health, IndexError> {
    let correct = bench.pass(index, Query { exact: true, ..asking(10, None) })?.found;
    let pass = bench.pass(index, asking(10, Some(BEAM)))?;
    let sought = held.iter().step_by(held.len().div_ceil(SOUGHT));
    let (count, mut found, mut results) = (sought.len(), 0, Vec::new());
    for vector in sought.map(|row| bench.data.train.row(*row)) {
        index.search(&Query { vector, ..asking(10, None) }, None, &mut results)?;
        found += usize::from(results.iter().any(|result| index.holds(result.slot, vector)));
    }
    Ok(Health {
        recall: pass.recall(&correct, 10),
        qps: pass.qps.round(),
        find_themselves: found as f64 / count as f64,
        unreachable: index.unreachable().len(),
        megabytes: index.memory_bytes() as f64 / 1e6,
    })
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let recall = format!("R@10, ef {}", self.beam);
        writeln!(out, "{:<22}{recall:>12}       QPS  find themselves  unreachable        MB", "")?;
        for case in &self.cases {
            for (name, health) in [(case.name, &case.changed), ("  built afresh", &case.fresh)] {
                let Health { recall, qps, find_themselves, unreachable, megabytes } = health;
                write!(out, "{name:<22}{recall:>12.4}{qps:>10}{find_themselves:>17.4}")?;
                writeln!(out, "{unreachable:>13}{megabytes:>10.1}")?;
            }
        }
        Ok(())
    }
}
