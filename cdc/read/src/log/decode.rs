//! From the rows of a log entry to changes.

use pilotfish_model::{
    Action, Bound, Change, ColumnId, ColumnKind, PrimaryKey, Projection, TableSchema, Timestamp,
    Value,
};

use super::elements::ElementWrite;
use crate::database::ReadError;
use crate::decode::{self, Columns};

const PREIMAGE: i8 = 0;
const UPDATE: i8 = 1;
const INSERT: i8 = 2;
const ROW_DELETE: i8 = 3;
const PARTITION_DELETE: i8 = 4;
const RANGE_START_INCLUSIVE: i8 = 5;
const RANGE_START_EXCLUSIVE: i8 = 6;
const RANGE_END_INCLUSIVE: i8 = 7;
const RANGE_END_EXCLUSIVE: i8 = 8;
const POSTIMAGE: i8 = 9;
const ROW_EXPIRY: i8 = -3;
const PARTITION_EXPIRY: i8 = -4;

/// How many of the log's own columns lie between those that name the entry and the table's key.
const HEADER_COLUMNS: usize = 4;

/// One row of the log.
#[derive(Clone, Debug)]
pub(super) struct LogRow {
    pub(super) sequence: i32,
    pub(super) is_last: bool,
    operation: i8,
    ttl: Option<u32>,
    /// The key columns as far as the first null.
    key: PrimaryKey,
    /// The followed columns of one cell that the row sets or clears.
    cells: Vec<(ColumnId, Option<Value>)>,
    elements: Vec<ElementWrite>,
}

impl LogRow {
    /// Reads the columns that follow those naming the entry.
    pub(super) fn read(mut columns: Columns, projection: &Projection) -> Result<Self, ReadError> {
        let mut row = Self {
            sequence: i32::from_be_bytes(columns.required()?),
            is_last: columns.flag()?,
            operation: i8::from_be_bytes(columns.required()?),
            ttl: columns.fixed()?.and_then(|ttl| i64::from_be_bytes(ttl).try_into().ok()),
            key: columns.key(projection.table.key_columns.len())?,
            cells: Vec::new(),
            elements: Vec::new(),
        };
        for (id, column) in &projection.columns {
            if column.is_multi_cell {
                row.elements.extend(ElementWrite::read(*id, column, &mut columns)?);
                continue;
            }
            match (columns.bytes()?, columns.flag()?) {
                (_, true) => row.cells.push((*id, None)),
                (Some(wire), false) => row.cells.push((*id, Some(decode::value(column, wire)))),
                (None, false) => {}
            }
        }
        match row.has_fitting_key(projection) {
            true => Ok(row),
            false => Err(ReadError::malformed("a row's key does not fit its table")),
        }
    }

    /// The key in a row that [`read`](Self::read) refused, if the table can be read by it.
    pub(super) fn salvage_key(mut columns: Columns, table: &TableSchema) -> Option<PrimaryKey> {
        (0..HEADER_COLUMNS).try_for_each(|_| columns.bytes().map(drop)).ok()?;
        columns.key(table.key_columns.len()).ok().filter(|key| can_be_read(key, table))
    }

    fn has_fitting_key(&self, Projection { table, columns }: &Projection) -> bool {
        if (RANGE_START_INCLUSIVE..=RANGE_END_EXCLUSIVE).contains(&self.operation) {
            return can_be_read(&self.key.prefix(table.partition_key_length()), table);
        }
        let is_static = |id| columns.iter().any(|it| it.0 == id && it.1.kind == ColumnKind::Static);
        let mut written =
            self.cells.iter().map(|cell| cell.0).chain(self.elements.iter().map(|it| it.column));
        let names_a_row = self.key.values().count() == table.key_columns.len();
        can_be_read(&self.key, table) && (names_a_row || !self.is_delta() || written.all(is_static))
    }

    fn is_delta(&self) -> bool {
        matches!(self.operation, UPDATE | INSERT)
            && !(self.cells.is_empty() && self.elements.is_empty())
    }

    /// Appends what a delta did.
    fn push_changes(mut self, at: Timestamp, changes: &mut Vec<Change>) {
        let mut patched = Vec::new();
        for write in self.elements {
            let column = write.column;
            match write.into_overwrite() {
                Some(value) => self.cells.push((column, value)),
                None => patched.push(column),
            }
        }
        if !patched.is_empty() {
            changes.push(Change { key: self.key.clone(), at, action: Action::Patch(patched) });
        }
        if !self.cells.is_empty() {
            let ttl = self.ttl.filter(|&seconds| seconds > 0);
            changes.push(Change {
                key: self.key,
                at,
                action: Action::Write { cells: self.cells, ttl },
            });
        }
    }

    fn bound(&self, partition_length: usize) -> Bound {
        Bound {
            prefix: PrimaryKey::new(self.key.values().skip(partition_length)),
            inclusive: matches!(self.operation, RANGE_START_INCLUSIVE | RANGE_END_INCLUSIVE),
        }
    }
}

/// Whether the key names a row or a partition. In the log its values are ordinary cells, which can
/// be null, empty or longer than the table would take.
fn can_be_read(key: &PrimaryKey, table: &TableSchema) -> bool {
    let partition_length = table.partition_key_length();
    let partition_bytes: usize = key.values().take(partition_length).map(<[u8]>::len).sum();
    [partition_length, table.key_columns.len()].contains(&key.values().count())
        && (partition_length > 1 || partition_bytes > 0)
        && key.values().map(<[u8]>::len).fold(partition_bytes, usize::max) <= u16::MAX.into()
}

/// Appends what the rows of one entry did to the followed columns.
pub(super) fn decode(
    mut rows: Vec<LogRow>,
    at: Timestamp,
    partition_length: usize,
    changes: &mut Vec<Change>,
) {
    // With `delta = keys` a write looks like one to other columns. But such a log must have
    // postimages, and a postimage with no delta beside it sends us to the table. Its own values
    // are of no use: they come from an unsynchronised read and have no timestamps.
    let has_deltas = rows.iter().any(LogRow::is_delta);
    rows.chunk_by_mut(|one, next| one.is_delta() && next.is_delta() && one.key == next.key)
        .for_each(join_overwrites);
    let mut range_start = None;
    for mut row in rows {
        let action = match row.operation {
            _ if row.is_delta() => {
                row.push_changes(at, changes);
                continue;
            }
            PREIMAGE | UPDATE | INSERT => continue,
            POSTIMAGE if has_deltas => continue,
            ROW_DELETE | ROW_EXPIRY => Action::DeleteRow,
            PARTITION_DELETE | PARTITION_EXPIRY => Action::DeletePartition,
            RANGE_START_INCLUSIVE | RANGE_START_EXCLUSIVE => {
                range_start = Some((row.sequence, row.bound(partition_length)));
                continue;
            }
            RANGE_END_INCLUSIVE | RANGE_END_EXCLUSIVE => {
                // Without its own start, the entry was seen half written, and will be read again.
                let is_pair = |(sequence, _): &(i32, _)| sequence.saturating_add(1) == row.sequence;
                let Some((_, start)) = range_start.take().filter(is_pair) else { continue };
                let end = row.bound(partition_length);
                row.key = row.key.prefix(partition_length);
                Action::DeleteRange { start, end }
            }
            // A postimage, or a code from a later release.
            _ => Action::Touch,
        };
        changes.push(Change { key: row.key, at, action });
    }
}

/// A collection that is overwritten with a TTL is cleared by one delta and filled by another, since
/// a delta has one TTL. Taken apart, they would empty it for a moment and cost a re-read.
fn join_overwrites(deltas: &mut [LogRow]) {
    let Some(without_ttl) = deltas.iter().position(|row| row.ttl.is_none()) else { return };
    for write in std::mem::take(&mut deltas[without_ttl].elements) {
        let mut others = deltas.iter_mut().flat_map(|row| &mut row.elements);
        match others.find(|other| other.column == write.column).filter(|_| write.only_clears()) {
            Some(other) => other.clear_first(),
            None => deltas[without_ttl].elements.push(write),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use bytes::Bytes;
    use pilotfish_model::{Column, CqlType, TableName};

    use super::*;
    use crate::page::Page;

    fn key(values: &[u8]) -> PrimaryKey {
        PrimaryKey::new(values.chunks(1))
    }

    fn row(operation: i8, values: &[u8], cells: Vec<(ColumnId, Option<Value>)>) -> LogRow {
        let key = key(values);
        LogRow {
            sequence: 0,
            is_last: false,
            operation,
            ttl: None,
            key,
            cells,
            elements: Vec::new(),
        }
    }

    fn bare(operation: i8, values: &[u8]) -> LogRow {
        row(operation, values, Vec::new())
    }

    fn actions<const N: usize>(rows: [LogRow; N]) -> Vec<(PrimaryKey, Action)> {
        let numbered = rows.into_iter().zip(0..).map(|(row, sequence)| LogRow { sequence, ..row });
        let mut changes = Vec::new();
        decode(numbered.collect(), Timestamp(1), 1, &mut changes);
        changes.into_iter().map(|change| (change.key, change.action)).collect()
    }

    /// Whether a row of the log of `t (p, c, d, x, PRIMARY KEY (p, c, d))` is read, and if not, how
    /// many values its salvaged key has.
    fn read(operation: Option<i8>, key: &[&[u8]], sets_x: bool) -> Result<(), Option<usize>> {
        let column = |name, kind| Column::new(name, CqlType::Blob, kind);
        let clustering = ColumnKind::Clustering { descending: false };
        let key_columns = vec![
            column("p", ColumnKind::Partition),
            column("c", clustering),
            column("d", clustering),
        ];
        let name = TableName { keyspace: "ks".into(), table: "t".into() };
        let table = Arc::new(TableSchema { name, id: Default::default(), key_columns });
        let projection =
            Projection { table, columns: vec![(ColumnId(0), column("x", ColumnKind::Regular))] };
        let header = [Some(vec![0; 4]), Some(vec![1]), operation.map(|it| vec![it as u8]), None];
        let key = (0..3).map(|at| key.get(at).map(|value| value.to_vec()));
        let cells = header.into_iter().chain(key).chain([sets_x.then(|| vec![7]), None]);
        let cells: Vec<_> = cells.map(|cell| cell.map(Bytes::from)).collect();
        let page = Page { width: cells.len(), cells, next: None };
        let columns = decode::rows(&page).next().unwrap();
        let salvaged = LogRow::salvage_key(columns.clone(), &projection.table);
        LogRow::read(columns, &projection).map(drop).or(Err(salvaged.map(|it| it.values().count())))
    }

    #[test]
    fn a_row_that_makes_no_sense_is_refused_and_gives_up_a_key_that_can_be_read() {
        assert_eq!(read(Some(UPDATE), &[b"p", b"", b"d"], true), Ok(()));
        assert_eq!(read(Some(PARTITION_DELETE), &[b"p"], false), Ok(()));
        assert_eq!(read(Some(RANGE_END_INCLUSIVE), &[b"p", b"c"], false), Ok(()));
        assert_eq!(read(None, &[], false), Err(None));
        assert_eq!(read(None, &[b"p", b"c", b"d"], true), Err(Some(3)));
        assert_eq!(read(Some(UPDATE), &[b"p"], true), Err(Some(1)));
        assert_eq!(read(Some(ROW_DELETE), &[b"p", b"c"], false), Err(None));
        assert_eq!(read(Some(UPDATE), &[b"", b"c", b"d"], true), Err(None));
        assert_eq!(read(Some(UPDATE), &[b"p", &[0; 65_536], b"d"], true), Err(None));
    }

    #[test]
    fn the_expiry_codes_are_deletes() {
        assert_eq!(
            actions([bare(-3, &[1, 2]), bare(-4, &[1])]),
            [(key(&[1, 2]), Action::DeleteRow), (key(&[1]), Action::DeletePartition)]
        );
    }

    #[test]
    fn a_write_to_other_columns_is_no_change() {
        assert_eq!(actions([bare(0, &[1, 2]), bare(1, &[1, 2])]), []);
    }

    #[test]
    fn a_log_without_deltas_sends_us_to_the_table() {
        let postimage = row(9, &[1, 2], vec![(ColumnId(0), Some(Value::Bytes([1][..].into())))]);
        assert_eq!(actions([bare(2, &[1, 2]), postimage]), [(key(&[1, 2]), Action::Touch)]);
    }

    #[test]
    fn a_postimage_beside_a_delta_is_passed_over() {
        let found = actions([row(1, &[1, 2], vec![(ColumnId(0), None)]), bare(9, &[1, 2])]);
        let clear = Action::Write { cells: vec![(ColumnId(0), None)], ttl: None };
        assert_eq!(found, [(key(&[1, 2]), clear)]);
    }

    #[test]
    fn two_bounds_make_one_range() {
        let start = Bound { prefix: key(&[]), inclusive: true };
        let end = Bound { prefix: key(&[9]), inclusive: false };
        let found = actions([bare(5, &[1]), bare(8, &[1, 9])]);
        assert_eq!(found, [(key(&[1]), Action::DeleteRange { start, end })]);
    }

    #[test]
    fn half_a_range_deletes_nothing() {
        assert_eq!(actions([bare(7, &[1, 3]), bare(6, &[1, 4])]), []);
    }

    #[test]
    fn an_unknown_code_sends_us_to_the_table() {
        assert_eq!(actions([bare(42, &[1, 2])]), [(key(&[1, 2]), Action::Touch)]);
    }
}
