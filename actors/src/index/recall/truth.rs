//! A search's true neighbours, by the table's own vectors.
//!
//! An `f32` index holds those vectors. Any other only ranks the rows roughly, so they are read from
//! the table in that order, until the true neighbours all lie well within what has been read.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use pilotfish_model::{IndexOptions, PrimaryKey, Quantization};
use pilotfish_store::{Backend, Hit};

use super::trial::Trial;
use crate::index::build::Build;

/// The most rows that are read for one search, beside those that it found.
pub(super) const MOST_READS: usize = 4096;

/// A search for more rows is judged by its nearest so many. CQL allows no more.
pub(super) const MOST_NEIGHBOURS: usize = 1000;

/// Rows are read to this many times the rank of the last true neighbour among them.
const DEPTH_FACTOR: usize = 4;

/// Few enough that the database's other clients do not feel them.
const READS_IN_FLIGHT: usize = 4;

pub(super) struct Truth {
    wanted: usize,
    /// The true distance of the last true neighbour.
    farthest: f32,
    /// The true distance of each row that was read. With `None`, the index's distances are true.
    distances: Option<HashMap<PrimaryKey, f32>>,
}

impl Truth {
    /// The truth of an index that is not quantized, unless no row matches.
    pub(super) fn as_stored(trial: &Trial) -> Option<Self> {
        let farthest = trial.exact.get(trial.wanted.checked_sub(1)?)?.distance;
        Some(Self { wanted: trial.wanted, farthest, distances: None })
    }

    /// Reads the truth from the table, adding to `reads`. Beside it is the doubt: by how much the
    /// trial's recall may be too high, if the reading had to stop early.
    pub(super) async fn read(trial: &Trial, build: &Build, reads: &mut u32) -> Option<(Self, f64)> {
        let (Trial { exact, found, wanted, .. }, mut distances) = (trial, HashMap::new());
        let found = &found[..found.len().min(*wanted)];
        let farthest_among = |depth: usize, distances: &HashMap<PrimaryKey, f32>| {
            let rows = exact[..depth].iter().chain(found);
            let rows: HashMap<_, _> = rows.map(|hit| (&hit.key, distances[&hit.key])).collect();
            let mut all: Vec<f32> = rows.into_values().collect();
            all.sort_by(f32::total_cmp);
            all.get(wanted.checked_sub(1)?).copied().filter(|it| it.is_finite())
        };

        let most = exact.len().min(MOST_READS);
        let mut depth = (DEPTH_FACTOR * wanted).max(2 * trial.found.len()).min(most);
        let (farthest, needed) = loop {
            for rows in [&exact[..depth], found] {
                let unread =
                    rows.iter().map(|hit| &hit.key).filter(|it| !distances.contains_key(*it));
                let unread: Vec<_> = unread.cloned().collect();
                *reads += unread.len() as u32;
                distances.extend(read_distances(trial, build, unread).await?);
            }
            let farthest = farthest_among(depth, &distances)?;
            let ranks = (1..).zip(&exact[..depth]).filter(|(_, it)| distances[&it.key] <= farthest);
            let needed = DEPTH_FACTOR * ranks.take(*wanted).last().map_or(0, |(rank, _)| rank);
            if needed <= depth || depth == most {
                break (farthest, needed);
            }
            depth = needed.min(most);
        };

        // What the last rows read took off the recall, those beyond them may take off again.
        let is_cut_short = needed > depth && depth == MOST_READS;
        let earlier = farthest_among(depth / DEPTH_FACTOR, &distances).filter(|_| is_cut_short);
        let truth = Self { wanted: *wanted, farthest, distances: Some(distances) };
        let doubt =
            earlier.map(|it| truth.share_within(it, &trial.found) - truth.recall(&trial.found));
        Some((truth, doubt.unwrap_or(0.0)))
    }

    /// A row that ties with the last true neighbour is as good as it.
    pub(super) fn recall(&self, found: &[Hit]) -> f64 {
        self.share_within(self.farthest, found)
    }

    fn share_within(&self, farthest: f32, found: &[Hit]) -> f64 {
        let is_near = |hit: &&Hit| match &self.distances {
            None => hit.distance <= farthest,
            Some(distances) => distances.get(&hit.key).is_some_and(|it| *it <= farthest),
        };
        found.iter().filter(is_near).count().min(self.wanted) as f64 / self.wanted as f64
    }
}

/// The distance of each row's vector in the table from the query: infinite if it has none. A read
/// that fails gives `None`, and the table's other readers report that the database is in trouble.
async fn read_distances(
    Trial { sample, .. }: &Trial,
    build: &Build,
    keys: Vec<PrimaryKey>,
) -> Option<Vec<(PrimaryKey, f32)>> {
    let (comparer, index) = (build.comparer().ok()?, sample.searcher.definition());
    let vector_column = comparer.projection.id_of(&index.vector_column)?;
    let projection = comparer.projection.only(|column| column == vector_column);
    let options = IndexOptions { quantization: Quantization::F32, ..index.options };
    let rows = stream::iter(keys).map(|key| build.table.context.read_row(&projection, key));
    let distances = rows.buffer_unordered(READS_IN_FLIGHT).map_ok(|row| {
        let distance = comparer.embedding(&row).and_then(|embedding| {
            Backend::Native.distance(&options, &sample.vector, embedding.components()).ok()
        });
        (row.key, distance.unwrap_or(f32::INFINITY))
    });
    distances.try_collect().await.ok()
}
