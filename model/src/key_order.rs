//! The order of rows that are equally near to a query.

use crate::{Column, PrimaryKey};

impl PrimaryKey {
    /// Bytes that order keys by the value of each column in turn, ascending whatever the clustering
    /// order. Keys that are equal only by value, as `2.5` and `2.50` are, go by their own bytes.
    pub fn sort_key(&self, key_columns: &[Column]) -> Vec<u8> {
        let mut out = Vec::with_capacity(2 * self.packed().len() + 8);
        for (column, wire) in key_columns.iter().zip(self.values()) {
            // No index holds a malformed key. One from a peer still gets a place, by what follows.
            _ = column.cql_type.write_sort_key(wire, &mut out);
        }
        out.extend_from_slice(self.packed());
        out
    }
}
