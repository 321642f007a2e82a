//! Names of tables and indexes, as stored: case-sensitive and unquoted.

use std::fmt;

/// An identifier as it is written in a CQL statement, safe whatever it holds.
pub fn quote(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// An identifier for people to read, quoted only if its characters require it.
pub(crate) fn quote_if_needed(identifier: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
    if identifier.starts_with(|first: char| first.is_ascii_lowercase())
        && identifier.bytes().all(plain)
    {
        identifier.to_owned()
    } else {
        quote(identifier)
    }
}

/// The identifier at the start of `text`, unquoted, and what follows it.
pub(crate) fn split_identifier(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let rest = text.trim_start_matches(|next: char| next.is_alphanumeric() || next == '_');
        let word = &text[..text.len() - rest.len()];
        return (!word.is_empty()).then(|| (word.to_owned(), rest));
    };
    let mut identifier = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        identifier.push_str(part);
        let Some(after_doubled) = after.strip_prefix('"') else {
            return Some((identifier, after));
        };
        identifier.push('"');
        rest = after_doubled;
    }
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
