//! The text of every statement that the service sends. Identifiers are quoted and values bound.
//!
//! All are within ScyllaDB's `VECTOR_SEARCH_INDEXING` grant.

use pilotfish_model::{Column, IndexDefinition, quote};

use crate::Detail;

/// The most keys that ScyllaDB allows in an `IN`.
pub(crate) const MOST_IN: usize = 100;

/// How many rows [`HISTORY`] asks for.
pub(crate) const HISTORY_ROWS: usize = 16;

pub(crate) const HISTORY: &str = "SELECT state_id, description FROM system.group0_history \
    WHERE key = 'history' ORDER BY state_id DESC LIMIT 16";

pub(crate) const INDEXES: &str = "SELECT keyspace_name, table_name, index_name, options \
    FROM system_schema.indexes WHERE kind = 'CUSTOM' ALLOW FILTERING";

pub(crate) const TABLES: &str =
    "SELECT table_name, id FROM system_schema.tables WHERE keyspace_name = ?";

pub(crate) const COLUMNS: &str = "SELECT table_name, column_name, kind, position, \
    clustering_order, type FROM system_schema.columns WHERE keyspace_name = ?";

pub(crate) const TYPES: &str =
    "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?";

pub(crate) const STREAM_SETS: &str =
    "SELECT timestamp FROM system.cdc_timestamps WHERE keyspace_name = ? AND table_name = ?";

pub(crate) const STREAMS: &str = "SELECT stream_id FROM system.cdc_streams \
    WHERE keyspace_name = ? AND table_name = ? AND timestamp = ? AND stream_state = 0";

/// Binds the first and the last token. Gives the token, the key, then the cells.
pub(crate) fn scan(index: &IndexDefinition, detail: Detail) -> String {
    let token = format!("token({})", names(&index.key_columns[..index.partition_key_length()]));
    format!(
        "SELECT {token}, {}, {} FROM {} WHERE {token} >= ? AND {token} <= ? BYPASS CACHE",
        names(&index.key_columns),
        cells(index, detail),
        index.table.quoted(),
    )
}

/// Binds the first `key_length` key columns. Gives the cells of the first row that has them.
pub(crate) fn row(index: &IndexDefinition, key_length: usize) -> String {
    let equal = |column: &Column| format!("{} = ?", quote(&column.name));
    let key: Vec<String> = index.key_columns[..key_length].iter().map(equal).collect();
    format!(
        "SELECT {} FROM {} WHERE {} LIMIT 1 BYPASS CACHE",
        cells(index, Detail::Vectors),
        index.table.quoted(),
        key.join(" AND "),
    )
}

/// Value, write time and TTL of the vector, then of each value column.
fn cells(index: &IndexDefinition, detail: Detail) -> String {
    let times = |name: &str| format!("writetime({0}), ttl({0})", quote(name));
    let whole = |name: &str| format!("{}, {}", quote(name), times(name));
    let mut cells = vec![match detail {
        Detail::Vectors => whole(&index.vector_column),
        Detail::Timestamps => times(&index.vector_column),
    }];
    cells.extend(index.value_columns.iter().map(|column| whole(&column.name)));
    cells.join(", ")
}

const ENTRY: &str = r#""cdc$stream_id", "cdc$time""#;
const WINDOW: &str = r#""cdc$stream_id" IN ? AND "cdc$time" >= ? AND "cdc$time" < ?"#;

/// Binds streams and two times. Gives only what names each entry.
pub(crate) fn log_names(index: &IndexDefinition) -> String {
    format!("SELECT {ENTRY} FROM {} WHERE {WINDOW} BYPASS CACHE", index.table.log().quoted())
}

/// Binds streams and two times.
pub(crate) fn log_window(index: &IndexDefinition) -> String {
    log_rows(index, WINDOW)
}

/// Binds a stream and a list of times.
pub(crate) fn log_entries(index: &IndexDefinition) -> String {
    log_rows(index, r#""cdc$stream_id" = ? AND "cdc$time" IN ?"#)
}

fn log_rows(index: &IndexDefinition, condition: &str) -> String {
    let values = index.value_columns.iter().map(|column| &column.name);
    let cells: Vec<String> = std::iter::once(&index.vector_column)
        .chain(values)
        .map(|name| format!("{}, {}", quote(name), quote(&format!("cdc$deleted_{name}"))))
        .collect();
    format!(
        "SELECT {ENTRY}, \"cdc$batch_seq_no\", \"cdc$end_of_batch\", \"cdc$operation\", \
         \"cdc$ttl\", {}, {} FROM {} WHERE {condition} BYPASS CACHE",
        names(&index.key_columns),
        cells.join(", "),
        index.table.log().quoted(),
    )
}

fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| quote(&column.name)).collect::<Vec<_>>().join(", ")
}
