//! Reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009).

use std::collections::HashMap;

use pilotfish_model::{Column, PrimaryKey};

use crate::request::{Hit, sort_hits};

/// The paper's constant, which keeps one ranking's first rows from outvoting all the others.
const K: f64 = 60.0;

/// Every row of the rankings, best first. It scores the sum of `1 / (60 + rank)`, from rank 1, and
/// its distance is that score, negated.
pub fn fuse(rankings: impl IntoIterator<Item = Vec<Hit>>, key_columns: &[Column]) -> Vec<Hit> {
    let mut scores = HashMap::<PrimaryKey, f64>::new();
    for ranking in rankings {
        scores.reserve(ranking.len());
        for (rank, hit) in (1..).zip(ranking) {
            *scores.entry(hit.key).or_default() += 1.0 / (K + f64::from(rank));
        }
    }
    let hits = scores.into_iter().map(|(key, score)| Hit { key, distance: -score as f32 });
    let mut hits: Vec<_> = hits.collect();
    sort_hits(&mut hits, key_columns);
    hits
}
