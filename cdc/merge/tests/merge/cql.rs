//! A plain model of one CQL table: it keeps every change, and works out a row when asked.
//!
//! The table is `(p, up, down, v, f, s STATIC)`, clustered by `up ASC, down DESC`.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::sync::Arc;

use pilotfish_model::{
    Action, Bound, Change, Column, ColumnId, ColumnKind, CqlType, Embedding, IndexDefinition,
    IndexName, IndexOptions, LiveCell, Now, Observation, PrimaryKey, SmallBytes, TableName,
    Timestamp, Value,
};

/// The ids that the columns get when one index follows them.
pub(crate) const V: ColumnId = ColumnId(0);
pub(crate) const F: ColumnId = ColumnId(1);
pub(crate) const S: ColumnId = ColumnId(2);

pub(crate) fn definition() -> Arc<IndexDefinition> {
    let column = |name: &str, kind| Column::new(name, CqlType::Int, kind);
    Arc::new(IndexDefinition {
        name: IndexName { keyspace: "shop".into(), index: "by_v".into() },
        table: TableName { keyspace: "shop".into(), table: "items".into() },
        table_id: Default::default(),
        version: None,
        key_columns: vec![
            column("p", ColumnKind::Partition),
            column("up", ColumnKind::Clustering { descending: false }),
            column("down", ColumnKind::Clustering { descending: true }),
        ],
        explicit_fields: None,
        text: None,
        vector_column: "v".into(),
        value_columns: vec![column("f", ColumnKind::Regular), column("s", ColumnKind::Static)],
        local_partition: vec![],
        filtering: vec!["f".into(), "s".into()],
        options: IndexOptions::new(2),
    })
}

pub(crate) fn key(values: &[i32]) -> PrimaryKey {
    let bytes: Vec<_> = values.iter().map(|value| value.to_be_bytes()).collect();
    PrimaryKey::new(bytes.iter().map(|bytes| &bytes[..]))
}

pub(crate) fn int(value: i32) -> SmallBytes {
    value.to_be_bytes()[..].into()
}

pub(crate) fn number(value: i32) -> Option<Value> {
    Some(Value::Bytes(int(value)))
}

pub(crate) fn vector(components: [f32; 2]) -> Option<Value> {
    Some(Value::Embedding(Embedding::new(components)))
}

fn ints(key: &PrimaryKey) -> Vec<i32> {
    key.values().map(|bytes| i32::from_be_bytes(bytes.try_into().unwrap())).collect()
}

#[derive(Default)]
pub(crate) struct Table {
    /// Each with the second in which it arrived.
    changes: Vec<(Change, u32)>,
}

impl Table {
    pub(crate) fn write(&mut self, change: Change, now: Now) {
        self.changes.push((change, now.wall.seconds()));
    }

    pub(crate) fn truncate(&mut self) {
        self.changes.clear();
    }

    /// Every row that a scan returns. A partition with only static cells has a short key.
    pub(crate) fn scan(&self, now: Now) -> Vec<Observation> {
        let keys: BTreeSet<_> = self.changes.iter().map(|(change, _)| &change.key).collect();
        let rows = keys.into_iter().map(|key| self.read(key, now));
        rows.filter(|row| !row.is_blank()).collect()
    }

    pub(crate) fn read(&self, key: &PrimaryKey, now: Now) -> Observation {
        let [vector, regular] = [V, F].map(|column| self.cell(key, now, column));
        let exists = vector.is_some() || regular.is_some() || ints(key).len() == 1;
        let shared = self.cell(&key.prefix(1), now, S).filter(|_| exists);
        Observation {
            key: key.clone(),
            started: now.moment,
            cells: vec![(V, vector), (F, regular), (S, shared)],
        }
    }

    /// The latest write wins. At one timestamp a delete does, and then the greater value.
    fn cell(&self, key: &PrimaryKey, now: Now, column: ColumnId) -> Option<LiveCell> {
        let rank = |cell: &LiveCell| (cell.written, format!("{:?}", cell.value));
        let mut deleted = Timestamp::MIN;
        let mut best: Option<LiveCell> = None;
        for (change, arrived) in &self.changes {
            match &change.action {
                Action::Write { cells, ttl } if change.key == *key => {
                    match cells.iter().find(|(written, _)| *written == column) {
                        None => {}
                        Some((_, None)) => deleted = deleted.max(change.at),
                        Some((_, value)) => {
                            let expires = ttl.map(|ttl| arrived + ttl);
                            let new =
                                LiveCell { value: value.clone(), written: change.at, expires };
                            best = best.into_iter().chain([new]).max_by_key(rank);
                        }
                    }
                }
                _ if deletes(change, key) => deleted = deleted.max(change.at),
                _ => {}
            }
        }
        best.filter(|cell| cell.written > deleted)
            .filter(|cell| cell.expires.is_none_or(|at| at > now.wall.seconds()))
    }
}

fn deletes(change: &Change, key: &PrimaryKey) -> bool {
    let row = ints(key);
    let side = |bound: &Bound, inside: Ordering| {
        let bound_values = ints(&bound.prefix);
        let order = match bound_values[..] {
            [] => return true,
            [up] => row[1].cmp(&up),
            [up, down, ..] => (row[1], Reverse(row[2])).cmp(&(up, Reverse(down))),
        };
        order == inside || (order.is_eq() && bound.inclusive)
    };
    match &change.action {
        Action::DeleteRow => change.key == *key,
        Action::DeletePartition => change.key == key.prefix(1),
        Action::DeleteRange { start, end } => {
            let in_partition = change.key == key.prefix(1) && row.len() == 3;
            in_partition && side(start, Ordering::Greater) && side(end, Ordering::Less)
        }
        Action::Write { .. } | Action::Patch(_) | Action::Touch => false,
    }
}
