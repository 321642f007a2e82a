//! The rows that have every term of a text, as a predicate for any index of the table.

use std::collections::HashSet;

use parking_lot::RwLockReadGuard;
use pilotfish_model::{Column, Comparison, Field, KeyTest, Operator, Predicate, PrimaryKey, View};
use pilotfish_text::{Collector, Query, QueryError, Weights};
use pilotfish_vector::Slot;

use super::Texts;
use crate::table::Table;

/// So many rows are matched while the lock is held once.
const STRETCH: u32 = 1 << 14;

/// If at most one row in so many matches, it pays to look the keys up rather than test every row.
const RARE: usize = 16;

impl Texts {
    pub(crate) fn rows_with(
        &self,
        text: &str,
        key_columns: &[Column],
    ) -> Result<Predicate, QueryError> {
        let (query, mut contents) = (Query::all_of(self.analyzer, text)?, self.read());
        let (statistics, mut keys) = (contents.index.statistics(&query), HashSet::new());
        let weights = Weights::new(query, &statistics);
        for start in (0..contents.table.span()).step_by(STRETCH as usize) {
            RwLockReadGuard::bump(&mut contents);
            weights.search(
                &contents.index,
                start..start + STRETCH,
                &mut Keys(&mut keys, &contents.table),
            );
        }
        drop(contents);
        let is_rare = keys.len() <= statistics.documents as usize / RARE;
        let listed = is_rare.then(|| Predicate::Compare(key_in(&keys, key_columns)));
        let tested = Predicate::Key(KeyTest::Prefixes(key_columns.len(), keys.into()));
        Ok(Predicate::And(listed.into_iter().chain([tested]).collect()))
    }
}

/// It goes by value, so it also passes keys that are equal to these in other bytes.
fn key_in(keys: &HashSet<PrimaryKey>, key_columns: &[Column]) -> Comparison {
    let fields: Vec<_> = key_columns.iter().cloned().map(Field::plain).collect();
    let tuple = |key: &PrimaryKey| {
        fields.iter().zip(key.values()).map(|(field, wire)| field.sort_key(wire).ok()).collect()
    };
    Comparison {
        columns: (0..fields.len()).collect(),
        view: View::default(),
        operator: Operator::In,
        tuples: keys.iter().filter_map(tuple).collect(),
    }
}

struct Keys<'a>(&'a mut HashSet<PrimaryKey>, &'a Table);

impl Collector for Keys<'_> {
    fn threshold(&self) -> f32 {
        0.0
    }

    fn limit(&self) -> usize {
        usize::MAX
    }

    fn accepts(&mut self, _: u32) -> bool {
        true
    }

    fn collect(&mut self, document: u32, _: f32) {
        self.0.extend(self.1.key(Slot(document)));
    }
}
