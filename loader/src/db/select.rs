//! One SELECT, of a row by its key or of the rows nearest to a vector, in wire bytes.

use itertools::Itertools;
use pilotfish_model::{TableName, identifier, identifiers, table_name};
use scylla::client::session::Session;
use scylla::deserialize::row::ColumnIterator;
use scylla::errors::SerializationError;
use scylla::frame::response::result::ColumnType;
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::{CellWriter, WrittenCellProof};

use super::error::DbError;

/// A value's wire bytes, or null.
pub(crate) type Cell = Option<Vec<u8>>;

/// A bound value that is already serialized.
pub(crate) struct Raw<'a>(pub(crate) &'a [u8]);

impl SerializeValue for Raw<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType<'_>,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        writer.set_value(self.0).map_err(SerializationError::new)
    }
}

/// One comparison of a WHERE clause.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub(crate) column: String,
    /// `=`, `<`, `<=`, `>`, `>=`, `IN`, `CONTAINS` or `CONTAINS KEY`.
    pub(crate) operator: &'static str,
    pub(crate) values: Vec<Vec<u8>>,
}

impl Term {
    pub(crate) fn equal(column: &str, value: &[u8]) -> Self {
        Self { column: column.to_owned(), operator: "=", values: vec![value.to_owned()] }
    }
}

pub(crate) struct Select<'a> {
    pub(crate) table: &'a TableName,
    pub(crate) columns: Vec<&'a str>,
    pub(crate) terms: &'a [Term],
    /// For a search: the column, the vector and the limit.
    pub(crate) near: Option<(&'a str, &'a [u8], usize)>,
}

impl Select<'_> {
    pub(crate) async fn run(&self, session: &Session) -> Result<Vec<Vec<Cell>>, DbError> {
        // Older releases of ScyllaDB filter a search again, on what was selected. A restricted column
        // that is missing there fails the query, or crashes the node.
        let mut selected = self.columns.clone();
        for Term { column, .. } in self.terms {
            if self.near.is_some() && !selected.contains(&column.as_str()) {
                selected.push(column);
            }
        }
        let mut cql = format!("SELECT {} FROM {}", identifiers(&selected), table_name(self.table));
        let mut values = Vec::new();
        for Term { column, operator, values: compared } in self.terms {
            let keyword = if values.is_empty() { "WHERE" } else { "AND" };
            let markers = compared.iter().map(|_| "?").join(", ");
            let markers = if *operator == "IN" { format!("({markers})") } else { markers };
            cql += &format!(" {keyword} {} {operator} {markers}", identifier(column));
            values.extend(compared.iter().map(|value| Raw(value)));
        }
        if let Some((column, vector, limit)) = self.near {
            let filtering = if self.terms.is_empty() { "" } else { " ALLOW FILTERING" };
            cql += &format!(" ORDER BY {} ANN OF ? LIMIT {limit}{filtering}", identifier(column));
            values.push(Raw(vector));
        }
        let result = session.query_unpaged(cql, values).await?;
        let result = result.into_rows_result().map_err(DbError::unreadable)?;
        let rows = result.rows::<ColumnIterator<'_, '_>>().map_err(DbError::unreadable)?;
        let cells = |row: ColumnIterator<'_, '_>| {
            let wanted = row.take(self.columns.len());
            wanted.map(|column| Ok(column?.slice.map(|slice| slice.as_slice().to_vec()))).collect()
        };
        rows.map(|row| row.and_then(cells).map_err(DbError::unreadable)).collect()
    }
}
