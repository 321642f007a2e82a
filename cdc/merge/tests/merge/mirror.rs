//! [`Rows`] with a clock, and a plain map in place of the vector index.

use std::collections::BTreeMap;
use std::time::Duration;

use pilotfish_merge::{Rejection, Rows};
use pilotfish_model::{Change, Edit, Moment, Now, PrimaryKey, RowId, SmallBytes, Timestamp};

use crate::cql::{self, Table};

pub(crate) const KEEP_TOMBSTONES: Duration = Duration::from_secs(60);
pub(crate) const START: Timestamp = Timestamp(1_800_000_000_000_000);

/// Each row's vector and values.
pub(crate) type Contents = BTreeMap<PrimaryKey, (Vec<f32>, Values)>;
type Values = Vec<Option<SmallBytes>>;

pub(crate) struct Mirror {
    pub(crate) rows: Rows,
    clock: Now,
    index: BTreeMap<RowId, (PrimaryKey, Vec<f32>, Values)>,
}

impl Mirror {
    pub(crate) fn new() -> Self {
        let rows = Rows::new(cql::definition(), KEEP_TOMBSTONES);
        Self { rows, clock: Now { wall: START, moment: Moment(1 << 40) }, index: BTreeMap::new() }
    }

    /// One that has scanned an empty table at the start.
    pub(crate) fn following() -> Self {
        let mut mirror = Self::new();
        mirror.rows.trust_log_after(START);
        mirror
    }

    /// No two readings are the same.
    pub(crate) fn now(&mut self) -> Now {
        self.wait(Duration::from_micros(1))
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Now {
        self.clock = Now { wall: self.clock.wall + time, moment: self.clock.moment + time };
        self.rows.tick(self.clock);
        self.clock
    }

    pub(crate) fn apply(&mut self, change: Change) {
        let now = self.now();
        self.rows.apply(change, now);
    }

    /// Reads doubted rows from the table until none is left.
    pub(crate) fn settle(&mut self, table: &Table) {
        for _ in 0..10 {
            let now = self.wait(Duration::from_millis(600));
            for key in self.rows.due_for_reading(now.moment, usize::MAX) {
                let row = table.read(&key, self.now());
                let now = self.now();
                self.rows.observe(row, now);
            }
        }
        assert_eq!(self.rows.doubted(), 0);
    }

    /// What an index holds that has applied every edit so far.
    pub(crate) fn contents(&mut self) -> Contents {
        for edit in self.rows.take_output().edits {
            match edit {
                Edit::Remove { row } => assert!(self.index.remove(&row).is_some()),
                Edit::Put { row, key, values, vector } => {
                    let old = self.index.remove(&row);
                    assert!(
                        old.as_ref().is_none_or(|old| old.0 == key),
                        "a live number was reused"
                    );
                    self.index.insert(row, (key, vector.unwrap_or_else(|| old.unwrap().1), values));
                }
            }
        }
        let rows = self.index.values().cloned();
        let contents: Contents =
            rows.map(|(key, vector, values)| (key, (vector, values))).collect();
        assert_eq!(contents.len(), self.index.len(), "a key is indexed twice");
        contents
    }
}

/// What an index should hold.
pub(crate) fn expected(table: &Table, now: Now) -> Contents {
    let options = cql::definition().options;
    let fit = table.scan(now).into_iter().filter_map(|row| {
        let vector =
            row.vector?.value.filter(|vector| Rejection::of(vector, &options).is_none())?;
        let values = row.values.into_iter().map(|cell| cell.map(|cell| cell.value)).collect();
        Some((row.key, (vector, values)))
    });
    fit.collect()
}
