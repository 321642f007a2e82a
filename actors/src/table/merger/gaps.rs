//! The parts of the table that the database refuses to read, and what the indexes show of them.

use std::collections::{BTreeMap, BTreeSet};

use pilotfish_merge::Rows;
use pilotfish_model::{Moment, PrimaryKey};
use pilotfish_read::Unread;

use crate::problems::{Problem, Problems};

const REMEDY: &str = "the other rows are served, and it is tried again; if it has too many \
    tombstones, compact the table or raise tombstone_failure_threshold";

pub(super) struct Gaps {
    problems: Problems,
    /// By token: when a scan last failed on the partition, and the problem on show.
    partitions: BTreeMap<i64, (Moment, Problem)>,
    /// One of the rows that cannot be read by key, and the problem on show.
    row: Option<(PrimaryKey, Problem)>,
}

impl Gaps {
    pub(super) fn new(problems: Problems) -> Self {
        Self { problems, partitions: BTreeMap::new(), row: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.partitions.is_empty() && self.row.is_none()
    }

    pub(super) fn has_partitions(&self) -> bool {
        !self.partitions.is_empty()
    }

    pub(super) fn tokens(&self) -> BTreeSet<i64> {
        self.partitions.keys().copied().collect()
    }

    pub(super) fn open(&mut self, unread: &Unread, now: Moment) {
        let shown = || (now, show(&self.problems, &unread.to_string()));
        self.partitions.entry(unread.token).or_insert_with(shown).0 = now;
    }

    /// Notes that a scan that `began` then has read a whole partition. Another that has failed on it
    /// since has not met its rows, and would take them for gone if the gap were closed.
    pub(super) fn close(&mut self, token: i64, began: Moment) {
        if self.partitions.get(&token).is_some_and(|(failed, _)| *failed < began) {
            self.partitions.remove(&token);
            tracing::info!("the partition with token {token} has been read");
        }
    }

    /// Shows one of the rows that cannot be read by key, if there are any.
    pub(super) fn update(&mut self, rows: &Rows) {
        let key = rows.unreadable();
        if key != self.row.as_ref().map(|(key, _)| key) {
            self.row = key.map(|key| {
                let text =
                    format!("the database refuses to read row {}", rows.schema().key_to_text(key));
                (key.clone(), show(&self.problems, &text))
            });
        }
    }
}

fn show(problems: &Problems, what: &str) -> Problem {
    let text = format!("{what}; {REMEDY}");
    tracing::warn!("{text}");
    problems.show(text)
}
