//! Which of a ranking's rows are wanted, beyond the first so many: those that reach a score, a few
//! from each partition, or those after a cursor.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pilotfish_model::{IndexDefinition, KeyTest, Predicate, PrimaryKey};

use crate::error::SearchError;
use crate::request::{Hit, sort_hits};

/// The most rows of a ranking that are looked at.
pub(crate) const MOST_ROWS: usize = 500_000;

/// The end of a page.
#[derive(Clone, Debug, PartialEq)]
pub struct Cursor {
    /// About how many rows came up to there, which tells how deep to search.
    pub passed: u32,
    /// The last row's score.
    pub score: f32,
    /// The last row's key.
    pub key: PrimaryKey,
}

/// The rows of a ranking that a request wants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// The most rows wanted.
    pub limit: usize,
    /// No row that scores less is wanted.
    pub min_score: Option<f32>,
    /// The most rows wanted of one partition of the table.
    pub per_partition: Option<usize>,
    /// Rows are ordered by score and key, which is all that a cursor knows of them. Distances that
    /// differ can have one score.
    pub is_paged: bool,
    /// Only rows after this are wanted. It must be paged.
    pub after: Option<&'a Cursor>,
}

impl Selection<'_> {
    /// Whether it wants just the first rows.
    pub fn is_plain(&self) -> bool {
        self.min_score.is_none() && self.per_partition.is_none() && !self.is_paged
    }

    /// Has `search` give the best so many rows that satisfy a predicate, until the selection is sure.
    pub fn search<E: From<SearchError>>(
        &self,
        index: &IndexDefinition,
        mut search: impl FnMut(usize, Predicate) -> Result<Vec<Hit>, E>,
    ) -> Result<Vec<Hit>, E> {
        let (length, score) = (index.partition_key_length(), |hit: &Hit| index.score(hit.distance));
        let wanted = self.limit + self.after.map_or(0, |cursor| cursor.passed as usize);
        let spare = self.per_partition.map_or(usize::from(self.is_paged), |_| wanted);
        // The rows of the partitions that have all that they may, which are searched no further.
        let (mut depth, mut settled) = ((wanted + spare).min(MOST_ROWS), Vec::<Hit>::new());
        loop {
            let full: HashSet<_> = settled.iter().map(|hit| hit.key.prefix(length)).collect();
            let others = match full.is_empty() {
                true => Predicate::TRUE,
                false => {
                    Predicate::Not(Predicate::Key(KeyTest::Prefixes(length, Arc::new(full))).into())
                }
            };
            let mut hits = search(depth, others)?;
            // Unless every row that is wanted was found, others may score as much as the last.
            let horizon = hits.get(depth - 1).map(score).filter(|it| self.min_score <= Some(*it));
            hits.append(&mut settled);
            sort_hits(&mut hits, &index.key_columns);
            self.rank(index, &|it| index.score(it), &mut hits);
            if let Some((most, horizon)) = self.per_partition.zip(horizon) {
                let sure = hits.iter().take_while(|hit| score(hit) > horizon);
                let counts = count_by_partition(sure.clone(), length);
                settled.extend(sure.filter(|hit| counts[&hit.key.prefix(length)] == most).cloned());
            }
            self.cut(index, &|it| index.score(it), &mut hits);
            let is_sure = |last: &Hit| {
                Some(score(last)) > horizon || (!self.is_paged && Some(score(last)) == horizon)
            };
            if horizon.is_none() || hits.get(self.limit - 1).is_some_and(is_sure) {
                return Ok(hits);
            }
            if depth == MOST_ROWS {
                return Err(SearchError::TooDeep.into());
            }
            depth = MOST_ROWS.min(2 * depth);
        }
    }

    /// Keeps the wanted ones of rows that are in order. `score` is that of a distance.
    pub fn apply(&self, index: &IndexDefinition, score: impl Fn(f32) -> f32, hits: &mut Vec<Hit>) {
        self.rank(index, &score, hits);
        self.cut(index, &score, hits);
    }

    /// Makes the ranking that all pages are cut from.
    fn rank(&self, index: &IndexDefinition, score: &impl Fn(f32) -> f32, hits: &mut Vec<Hit>) {
        if self.is_paged {
            for tied in hits.chunk_by_mut(|one, other| score(one.distance) == score(other.distance))
            {
                tied.sort_by_cached_key(|hit| hit.key.sort_key(&index.key_columns));
            }
        }
        hits.retain(|hit| self.min_score <= Some(score(hit.distance)));
        if let Some(most) = self.per_partition {
            let (length, mut counts) = (index.partition_key_length(), HashMap::new());
            hits.retain(|hit| {
                *counts.entry(hit.key.prefix(length)).and_modify(|it| *it += 1).or_insert(1) <= most
            });
        }
    }

    fn cut(&self, index: &IndexDefinition, score: &impl Fn(f32) -> f32, hits: &mut Vec<Hit>) {
        if let Some(Cursor { score: last, key, .. }) = self.after {
            let order = |key: &PrimaryKey| key.sort_key(&index.key_columns);
            // The last row itself never comes again, even if it scores a little less by now.
            hits.retain(|hit| match score(hit.distance) {
                same if same == *last => order(&hit.key) > order(key),
                other => other < *last && hit.key != *key,
            });
        }
        hits.truncate(self.limit);
    }
}

fn count_by_partition<'a>(
    hits: impl Iterator<Item = &'a Hit>,
    length: usize,
) -> HashMap<PrimaryKey, usize> {
    let mut counts = HashMap::new();
    hits.for_each(|hit| *counts.entry(hit.key.prefix(length)).or_default() += 1);
    counts
}
