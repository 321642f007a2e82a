//! Names of tables and indexes, as stored: case-sensitive and unquoted.

use std::fmt;

/// An identifier as it is written in a CQL statement, safe whatever it holds.
pub fn quote(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// An index's full name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IndexName {
    /// The keyspace of the indexed table.
    pub keyspace: String,
    /// Unique within the keyspace.
    pub index: String,
}

impl fmt::Display for IndexName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.keyspace, self.index)
    }
}

/// A table's full name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    /// The keyspace that holds the table.
    pub keyspace: String,
    /// Unique within the keyspace.
    pub table: String,
}

impl TableName {
    /// The name as it is written in a CQL statement.
    pub fn quoted(&self) -> String {
        format!("{}.{}", quote(&self.keyspace), quote(&self.table))
    }

    /// The table that holds this one's CDC log.
    pub fn log(&self) -> Self {
        Self { keyspace: self.keyspace.clone(), table: format!("{}_scylla_cdc_log", self.table) }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.keyspace, self.table)
    }
}
