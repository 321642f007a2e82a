//! Conditions on the very bytes of a row's key, which sort keys cannot express.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::{Column, ColumnKind, PrimaryKey};

/// What a row's primary key must satisfy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyTest {
    /// The key column at this position has one of these byte strings.
    Bytes(usize, BTreeSet<Vec<u8>>),
    /// The first so many columns of the key are those of one of these keys.
    Prefixes(usize, Arc<HashSet<PrimaryKey>>),
    /// The key, which has these columns, [has a JSON form](PrimaryKey::has_json_form).
    HasJsonForm(Vec<Column>),
}

impl KeyTest {
    /// Tests a key.
    pub fn passes(&self, key: &PrimaryKey) -> bool {
        match self {
            Self::Bytes(position, choices) => {
                key.values().nth(*position).is_some_and(|wire| choices.contains(wire))
            }
            Self::Prefixes(length, keys) => keys.contains(&key.prefix(*length)),
            Self::HasJsonForm(columns) => key.has_json_form(columns),
        }
    }
}

impl PrimaryKey {
    /// Whether a coordinator that reads the key's JSON finds this row by it.
    pub fn has_json_form(&self, key_columns: &[Column]) -> bool {
        key_columns.iter().zip(self.values()).all(|(column, wire)| column.has_json_form(wire))
    }
}

impl Column {
    /// A partition is found by its key's bytes, and a row within it by any value that is equal.
    pub(crate) fn has_json_form(&self, wire: &[u8]) -> bool {
        self.cql_type.is_read_from_json(wire)
            && (self.kind != ColumnKind::Partition || self.cql_type.keeps_bytes_in_json(wire))
    }
}
