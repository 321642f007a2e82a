//! The text of every statement that the service sends. Identifiers are quoted and values bound.
//!
//! All are within ScyllaDB's `VECTOR_SEARCH_INDEXING` grant.

use pilotfish_model::{Column, PrimaryKey, Projection, quote};

use crate::database::{Detail, Query, Select};
use crate::entry::StreamId;
use crate::slice::Slice;

pub(super) fn history(count: usize) -> String {
    format!(
        "SELECT state_id, description FROM system.group0_history \
         WHERE key = 'history' ORDER BY state_id DESC LIMIT {count}"
    )
}

pub(super) const INDEXES: &str = "SELECT keyspace_name, table_name, index_name, options, \
    writetime(kind) FROM system_schema.indexes WHERE kind = 'CUSTOM' ALLOW FILTERING";

pub(super) const TABLES: &str =
    "SELECT table_name, id FROM system_schema.tables WHERE keyspace_name = ?";

pub(super) const COLUMNS: &str = "SELECT table_name, column_name, kind, position, \
    clustering_order, type FROM system_schema.columns WHERE keyspace_name = ?";

pub(super) const TYPES: &str =
    "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?";

pub(super) const STREAM_SETS: &str =
    "SELECT timestamp FROM system.cdc_timestamps WHERE keyspace_name = ? AND table_name = ?";

pub(super) const STREAMS: &str = "SELECT stream_id FROM system.cdc_streams \
    WHERE keyspace_name = ? AND table_name = ? AND timestamp = ? AND stream_state = 0";

const ENTRY: &str = r#""cdc$stream_id", "cdc$time""#;
const ENTRIES: &str = r#""cdc$stream_id" = ? AND "cdc$time" IN ?"#;

/// The statement that reads a table or its log. [`Select`] says what each gives.
pub(super) fn text(Query { projection, select, .. }: Query<'_>) -> String {
    let (table, key) = (&projection.table.name, &projection.table.key_columns);
    let (columns, table, condition) = match select {
        Select::Tokens(_, detail) | Select::Slice(_, _, detail) => {
            let (partition, clustering) = key.split_at(projection.table.partition_key_length());
            let token = format!("token({})", names(partition));
            let columns = [vec![token.clone(), names(key)], cells(projection, detail)].concat();
            let mut condition = format!("{token} >= ? AND {token} <= ?");
            if let Select::Slice(_, slice, _) = select {
                condition += &bounds(slice, clustering);
            }
            (columns, table.quoted(), condition)
        }
        Select::Key(given) => {
            let equal = |column: &Column| format!("{} = ?", quote(&column.name));
            let equalities: Vec<_> = key.iter().take(given.values().count()).map(equal).collect();
            (
                cells(projection, Detail::Values),
                table.quoted(),
                equalities.join(" AND ") + " LIMIT 1",
            )
        }
        Select::LogNames(of, _) => (vec![ENTRY.to_owned()], table.log().quoted(), window(of)),
        Select::LogWindow(of, _) => (log_columns(projection), table.log().quoted(), window(of)),
        Select::LogEntries(_) => {
            (log_columns(projection), table.log().quoted(), ENTRIES.to_owned())
        }
    };
    format!("SELECT {} FROM {table} WHERE {condition} BYPASS CACHE", columns.join(", "))
}

/// The partition is named by its token alone, and then CQL counts a slice as filtering.
fn bounds(slice: &Slice, clustering: &[Column]) -> String {
    let bound = |(prefix, operator): (&PrimaryKey, &str)| match prefix.values().count() {
        0 => String::new(),
        count => {
            format!(
                " AND ({}) {operator} ({})",
                names(&clustering[..count]),
                ["?"].repeat(count).join(", ")
            )
        }
    };
    [(&slice.from, ">="), (&slice.to, "<")].map(bound).concat() + " ALLOW FILTERING"
}

/// With `=`, the driver can send the statement straight to a replica.
fn window(streams: &[StreamId]) -> String {
    let operator = if streams.len() == 1 { "=" } else { "IN" };
    format!(r#""cdc$stream_id" {operator} ? AND "cdc$time" >= ? AND "cdc$time" < ?"#)
}

fn cells(projection: &Projection, detail: Detail) -> Vec<String> {
    let cell = |(_, column): &(_, Column)| {
        let name = quote(&column.name);
        let times = format!("writetime({name}), ttl({name})");
        if detail.has_value_of(column) { format!("{name}, {times}") } else { times }
    };
    projection.columns.iter().map(cell).collect()
}

fn log_columns(projection: &Projection) -> Vec<String> {
    const HEADER: &str = r#""cdc$batch_seq_no", "cdc$end_of_batch", "cdc$operation", "cdc$ttl""#;
    let cell = |(_, Column { name, is_multi_cell, .. }): &(_, Column)| {
        let prefixes = ["", "cdc$deleted_"].into_iter();
        let prefixes = prefixes.chain(is_multi_cell.then_some("cdc$deleted_elements_"));
        prefixes.map(|prefix| quote(&format!("{prefix}{name}"))).collect::<Vec<_>>().join(", ")
    };
    let start = [ENTRY.to_owned(), HEADER.to_owned(), names(&projection.table.key_columns)];
    start.into_iter().chain(projection.columns.iter().map(cell)).collect()
}

fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}
