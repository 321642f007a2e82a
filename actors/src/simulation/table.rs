//! A plain model of one CQL table: `(p int, c int, v, w vector<float, 2>, x text, f, g int, t set<int>,
//! s int STATIC)`.
//!
//! It shares no code with the merger. There are few keys, so a delete is written into every cell
//! that it covers.

use std::collections::BTreeMap;
use std::ops::Range;

use pilotfish_model::Timestamp;

/// The cells of a row, and last the static one. Each element that `t` can have is a cell.
pub(super) const COLUMNS: [&str; 9] = ["v", "w", "x", "f", "g", "t0", "t1", "t2", "s"];
pub(super) const ELEMENTS: [&str; 3] = ["t0", "t1", "t2"];
pub(super) const ROWS_PER_PARTITION: i32 = 8;

/// A row's partition and its clustering value, or `None` for the partition's static cells.
pub(super) type Key = (i32, Option<i32>);

/// What one statement does to one partition.
#[derive(Clone, Debug)]
pub(super) enum Mutation {
    /// A number stands for a vector in `v` and `w`, and a text in `x`. A null in `t` deletes its earlier elements.
    Write {
        key: Key,
        cells: Vec<(&'static str, Option<i32>)>,
        ttl: Option<u32>,
    },
    DeleteRow(i32, i32),
    DeleteRange(i32, Range<i32>),
    DeletePartition(i32),
}

impl Mutation {
    pub(super) fn partition(&self) -> i32 {
        match *self {
            Self::Write { key: (p, _), .. }
            | Self::DeleteRow(p, _)
            | Self::DeleteRange(p, _)
            | Self::DeletePartition(p) => p,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub(super) value: Option<i32>,
    pub(super) written: Timestamp,
    pub(super) expires: Option<u32>,
}

/// The vector that a number stands for. 0 has no cosine, and a negative number is not finite.
pub(super) fn vector(number: i32) -> [f32; 2] {
    match number {
        ..0 => [f32::NAN, 1.0],
        0 => [0.0, 0.0],
        _ => [(number % 61) as f32, (number / 61 % 61 + 1) as f32],
    }
}

/// The wire bytes of a value of this column.
pub(super) fn wire(column: &str, number: i32) -> Vec<u8> {
    match column {
        "v" | "w" => vector(number).iter().flat_map(|component| component.to_be_bytes()).collect(),
        // It has one term more than its vector's first component.
        "x" => format!("all{}", " pad".repeat(vector(number)[0] as usize)).into(),
        _ => number.to_be_bytes().into(),
    }
}

/// The wire bytes of a list or a set, which is null if it is empty.
pub(super) fn collection(elements: impl Iterator<Item = Option<Vec<u8>>>) -> Option<Vec<u8>> {
    let with_length = |element: Option<Vec<u8>>| match element {
        Some(bytes) => [&(bytes.len() as i32).to_be_bytes(), &bytes[..]].concat(),
        None => (-1_i32).to_be_bytes().into(),
    };
    let elements: Vec<_> = elements.map(with_length).collect();
    let count = (elements.len() as i32).to_be_bytes();
    (!elements.is_empty()).then(|| [&count, &elements.concat()[..]].concat())
}

#[derive(Default)]
pub(super) struct Table {
    cells: BTreeMap<Key, BTreeMap<&'static str, Cell>>,
}

impl Table {
    /// Applies a mutation stamped `at` that arrives `now`.
    pub(super) fn apply(&mut self, mutation: &Mutation, at: Timestamp, now: Timestamp) {
        let rows = |p, range: Range<i32>| range.map(move |c| (p, Some(c))).collect::<Vec<_>>();
        let deleted = match *mutation {
            Mutation::Write { key, ref cells, ttl } => {
                for &(column, value) in cells {
                    if column == "t" {
                        let cleared = Cell { value, written: Timestamp(at.0 - 1), expires: None };
                        ELEMENTS.into_iter().for_each(|element| self.merge(key, element, cleared));
                        continue;
                    }
                    let expires = ttl.filter(|_| value.is_some()).map(|ttl| now.seconds() + ttl);
                    self.merge(key, column, Cell { value, written: at, expires });
                }
                return;
            }
            Mutation::DeleteRow(p, c) => vec![(p, Some(c))],
            Mutation::DeleteRange(p, ref range) => rows(p, range.clone()),
            Mutation::DeletePartition(p) => {
                [rows(p, 0..ROWS_PER_PARTITION), vec![(p, None)]].concat()
            }
        };
        for (key, column) in deleted.into_iter().flat_map(|key| COLUMNS.map(|column| (key, column)))
        {
            self.merge(key, column, Cell { value: None, written: at, expires: None });
        }
    }

    /// The latest write wins. At one timestamp a delete does, and then the greater value.
    fn merge(&mut self, key: Key, column: &'static str, new: Cell) {
        let rank = |cell: &Cell| (cell.written, cell.value.is_none(), cell.value);
        let old = self.cells.entry(key).or_default().entry(column).or_insert(new);
        if rank(&new) > rank(old) {
            *old = new;
        }
    }

    pub(super) fn truncate(&mut self) {
        self.cells.clear();
    }

    /// A cell as a read shows it, unless it is null.
    pub(super) fn cell(&self, (p, c): Key, column: &str, now: Timestamp) -> Option<Cell> {
        let cell = self.cells.get(&(p, c.filter(|_| column != "s")))?.get(column)?;
        Some(*cell)
            .filter(|it| it.value.is_some() && it.expires.is_none_or(|at| at > now.seconds()))
    }

    pub(super) fn value(&self, key: Key, column: &str, now: Timestamp) -> Option<i32> {
        self.cell(key, column, now)?.value
    }

    pub(super) fn partitions(&self) -> Vec<i32> {
        let mut partitions: Vec<_> = self.cells.keys().map(|(p, _)| *p).collect();
        partitions.dedup();
        partitions
    }

    /// The rows that a SELECT of a partition gives. With only static cells it has one, without a `c`.
    pub(super) fn rows(&self, p: i32, now: Timestamp) -> Vec<Key> {
        let is_live = |&key: &Key| COLUMNS[..8].iter().any(|it| self.cell(key, it, now).is_some());
        let rows: Vec<_> = (0..ROWS_PER_PARTITION).map(|c| (p, Some(c))).filter(is_live).collect();
        if rows.is_empty() && self.cell((p, None), "s", now).is_some() {
            vec![(p, None)]
        } else {
            rows
        }
    }

    /// Whether a cell expires so near `now` that an index may rightly disagree on it.
    pub(super) fn is_expiring(&self, now: Timestamp) -> bool {
        let mut times =
            self.cells.values().flat_map(BTreeMap::values).filter_map(|cell| cell.expires);
        times.any(|at| at.abs_diff(now.seconds()) <= 3)
    }
}
