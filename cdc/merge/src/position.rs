//! Where a row lies in a clustered table, as bytes that sort like the table.
//!
//! A position is the packed partition key followed by a sort key for each clustering column. So
//! partitions are told apart by their bytes and clustering values by their value, as in CQL, and
//! every partition or range delete covers one interval. Static cells lie at the bare partition
//! key, before the partition's rows.

use std::ops::Range;

use pilotfish_model::{Bound, ColumnKind, CqlType, PrimaryKey, TableSchema};

pub(crate) type Position = Vec<u8>;

pub(crate) fn of_key(schema: &TableSchema, key: &PrimaryKey) -> Position {
    let length = schema.partition_key_length();
    locate(schema, &key.prefix(length), key.values().skip(length))
}

/// The positions of a partition's static cells and rows.
pub(crate) fn of_partition(partition: &PrimaryKey) -> Range<Position> {
    let start = partition.packed().to_vec();
    start.clone()..after_prefix(start)
}

/// The positions of the rows between two bounds.
pub(crate) fn of_range(
    schema: &TableSchema,
    partition: &PrimaryKey,
    start: &Bound,
    end: &Bound,
) -> Range<Position> {
    let is_open = |bound: &Bound| bound.prefix.packed().is_empty();
    let mut from = locate(schema, partition, start.prefix.values());
    if is_open(start) {
        from.push(0); // Past the static cells.
    } else if !start.inclusive {
        from = after_prefix(from);
    }
    let to = locate(schema, partition, end.prefix.values());
    from..if end.inclusive || is_open(end) { after_prefix(to) } else { to }
}

fn locate<'a>(
    schema: &TableSchema,
    partition: &PrimaryKey,
    clustering: impl Iterator<Item = &'a [u8]>,
) -> Position {
    let mut position = partition.packed().to_vec();
    let columns = &schema.key_columns[schema.partition_key_length()..];
    for (column, value) in columns.iter().zip(clustering) {
        let start = position.len();
        if column.cql_type.write_sort_key(value, &mut position).is_err() {
            // The database accepted this value, so the row exists and needs a position of its own.
            position.truncate(start);
            _ = CqlType::Blob.write_sort_key(value, &mut position);
        }
        if column.kind == (ColumnKind::Clustering { descending: true }) {
            position[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
    position
}

/// The first position after all that begin with `prefix`. There is one, because a packed key
/// always holds a length byte below 0xff.
fn after_prefix(mut prefix: Position) -> Position {
    while prefix.pop_if(|last| *last == u8::MAX).is_some() {}
    if let Some(last) = prefix.last_mut() {
        *last += 1;
    }
    prefix
}
