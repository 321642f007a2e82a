//! Which shards can hold the rows that pass a filter.

use std::collections::BTreeSet;

use pilotfish_actors::Shard;
use pilotfish_model::{Column, CqlType, Filter, IndexDefinition};

/// The most partitions whose owners are worked out. More are on nearly every shard anyway.
const MOST_PARTITIONS: usize = 256;

/// The most bytes of JSON in a key value that is hashed. With [`MOST_PARTITIONS`] it bounds the
/// hashing that a request can demand of an HTTP worker.
const LONGEST_VALUE: usize = 1024;

/// The owners of the partitions that the filter names with `=` or `IN`, or `None` if any shard may
/// have a match. It may name too many, never too few: each shard applies the whole filter.
pub(super) fn fixed_by(
    filter: &Filter,
    index: &IndexDefinition,
    set: Shard,
) -> Option<BTreeSet<Shard>> {
    let columns = &index.key_columns[..index.partition_key_length()];
    let choices: Vec<_> = columns.iter().map(|it| choices(filter, it)).collect::<Option<_>>()?;
    let mut keys: Vec<Vec<&[u8]>> = vec![Vec::new()];
    for values in &choices {
        if keys.len() * values.len() > MOST_PARTITIONS {
            return None;
        }
        let longer = keys.iter().flat_map(|key| values.iter().map(|it| [&key[..], &[it]].concat()));
        keys = longer.collect();
    }
    Some(keys.into_iter().map(|key| set.owner_of(key)).collect())
}

/// The wire bytes of the values that the narrowest equality on a column allows.
fn choices(filter: &Filter, column: &Column) -> Option<Vec<Vec<u8>>> {
    let equalities = filter.restrictions.iter().filter(|it| it.is_equality());
    let (restriction, position) = equalities
        .filter_map(|it| Some((it, it.columns().iter().position(|name| *name == column.name)?)))
        .min_by_key(|(restriction, _)| restriction.tuples().count())?;
    if !has_one_encoding(&column.cql_type) || restriction.tuples().count() > MOST_PARTITIONS {
        return None;
    }
    let mut values = Vec::new();
    for tuple in restriction.tuples() {
        let json = Some(&tuple[position]).filter(|json| json.get().len() <= LONGEST_VALUE)?;
        // A null matches nothing.
        values.extend(column.cql_type.parse_json(json).ok()?);
    }
    Some(values)
}

/// Whether equal values have equal bytes. A token comes from bytes, and the number 2.5 also matches
/// the partition `2.50`, which may be on another shard.
fn has_one_encoding(cql_type: &CqlType) -> bool {
    use CqlType::*;
    matches!(cql_type, Ascii | Text | Blob | Inet | Uuid | TimeUuid | Date | Time | Timestamp)
        || matches!(cql_type, TinyInt | SmallInt | Int | BigInt)
}
