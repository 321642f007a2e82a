//! [`Rows`] with a clock, and a plain map in place of the vector index.

use std::collections::BTreeMap;
use std::time::Duration;

use pilotfish_merge::{Interest, Output, Rows, Subscriber};
use pilotfish_model::{
    Change, Edit, IndexDefinition, Indexed, Moment, Now, PrimaryKey, Put, RowId, SmallBytes,
    Timestamp, Value,
};

use crate::cql::{self, F, S, Table, V};

pub(crate) const INDEX: Subscriber = Subscriber(0);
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
        Self::of(&cql::definition())
    }

    fn of(index: &IndexDefinition) -> Self {
        let rows = Rows::new(index.table_schema().into(), KEEP_TOMBSTONES);
        let clock = Now { wall: START, moment: Moment(1 << 40) };
        let mut mirror = Self { rows, clock, index: BTreeMap::new() };
        mirror.subscribe_for(INDEX, index);
        mirror
    }

    /// One that has scanned an empty table at the start.
    pub(crate) fn following() -> Self {
        Self::following_for(&cql::definition())
    }

    pub(crate) fn following_for(index: &IndexDefinition) -> Self {
        let mut mirror = Self::of(index);
        mirror.clock.moment.0 += 1;
        mirror.rows.catch_up(INDEX, mirror.clock);
        mirror.rows.end_pass(Some(INDEX), mirror.clock);
        mirror
    }

    pub(crate) fn subscribe(&mut self, subscriber: Subscriber) {
        self.subscribe_for(subscriber, &cql::definition());
    }

    fn subscribe_for(&mut self, subscriber: Subscriber, index: &IndexDefinition) {
        let values = index.value_columns.iter().cloned().map(Some).collect();
        self.rows.subscribe(subscriber, &Interest::new(index, values), self.clock);
    }

    pub(crate) fn output(&mut self) -> Output {
        self.rows.take_output(INDEX)
    }

    /// No two readings are the same.
    pub(crate) fn now(&mut self) -> Now {
        self.wait(Duration::from_micros(1))
    }

    pub(crate) fn wait(&mut self, time: Duration) -> Now {
        self.clock = Now { wall: self.clock.wall + time, moment: self.clock.moment + time };
        self.rows.tick(self.clock);
        self.rows.compact(self.clock.moment);
        self.clock
    }

    pub(crate) fn apply(&mut self, change: Change) {
        let now = self.now();
        self.rows.apply(change, now);
    }

    /// Reads queued rows from the table until none is left.
    pub(crate) fn settle(&mut self, table: &Table) {
        for _ in 0..10 {
            let now = self.wait(Duration::from_millis(600));
            for key in self.rows.due_for_reading(now.moment, usize::MAX) {
                let row = table.read(&key, self.now());
                let now = self.now();
                self.rows.observe(row, now);
            }
        }
        assert_eq!(self.rows.queued_rereads(), 0);
    }

    /// What an index holds that has applied every edit so far.
    pub(crate) fn contents(&mut self) -> Contents {
        for edit in self.output().edits {
            let (is_of_statics, Edit { row, key, put }) = (edit.is_of_statics(), edit);
            match put {
                Some(Put { values, .. }) if is_of_statics => {
                    let rows = self.index.values_mut().filter(|row| row.0.prefix(1) == key);
                    rows.for_each(|row| row.2[1].clone_from(&values[1]));
                }
                None => assert_eq!(self.index.remove(&row).map(|old| old.0), Some(key)),
                Some(Put { values, vector }) => {
                    let old = self.index.remove(&row);
                    assert!(
                        old.as_ref().is_none_or(|old| old.0 == key),
                        "a live number was reused"
                    );
                    let vector = match vector {
                        Some(Indexed::Vector(vector)) => vector.to_vec(),
                        _ => old.unwrap().1,
                    };
                    self.index.insert(row, (key, vector, values));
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
        let value = |column| row.cell(column)?.value.clone();
        let Value::Embedding(embedding) = value(V)? else { panic!("v is a vector") };
        let bytes = |column| {
            value(column).map(|value| match value {
                Value::Bytes(bytes) => bytes,
                _ => panic!("only v is a vector"),
            })
        };
        let held = (embedding.components().to_vec(), vec![bytes(F), bytes(S)]);
        embedding.rejection(&options).is_none().then(|| (row.key.clone(), held))
    });
    fit.collect()
}
