//! One SELECT: of a row by its key, or of the rows nearest to a vector.

use pilotfish_model::TableName;
use scylla::client::session::Session;
use scylla::deserialize::row::ColumnIterator;
use scylla::statement::Statement;

use super::error::DbError;
use super::value::{Bound, Cell};
use crate::cql::{identifier, identifiers, table_name};

/// One comparison of a WHERE clause.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub(crate) column: String,
    /// `=`, `<`, `<=`, `>`, `>=` or `IN`.
    pub(crate) operator: &'static str,
    pub(crate) values: Vec<Vec<u8>>,
}

impl Term {
    pub(crate) fn equal(column: &str, value: &[u8]) -> Self {
        Self { column: column.to_owned(), operator: "=", values: vec![value.to_owned()] }
    }

    fn to_cql(&self) -> String {
        let (column, markers) = (identifier(&self.column), vec!["?"; self.values.len()].join(", "));
        match self.operator {
            "IN" => format!("{column} IN ({markers})"),
            operator => format!("{column} {operator} {markers}"),
        }
    }
}

pub(crate) struct Select<'a> {
    pub(crate) table: &'a TableName,
    pub(crate) columns: Vec<&'a str>,
    pub(crate) terms: &'a [Term],
}

impl Select<'_> {
    /// The row, if the terms give a whole key and it is there.
    pub(crate) async fn row(&self, session: &Session) -> Result<Option<Vec<Cell>>, DbError> {
        Ok(self.run(session, self.to_cql(), None).await?.pop())
    }

    /// The rows nearest to a vector, the nearest first.
    pub(crate) async fn nearest(
        &self,
        session: &Session,
        (column, vector): (&str, &[u8]),
        limit: usize,
    ) -> Result<Vec<Vec<Cell>>, DbError> {
        let (select, column) = (self.to_cql(), identifier(column));
        let filtering = if self.terms.is_empty() { "" } else { " ALLOW FILTERING" };
        let select = format!("{select} ORDER BY {column} ANN OF ? LIMIT {limit}{filtering}");
        self.run(session, select, Some(vector)).await
    }

    fn to_cql(&self) -> String {
        let select =
            format!("SELECT {} FROM {}", identifiers(&self.columns), table_name(self.table));
        let terms: Vec<_> = self.terms.iter().map(Term::to_cql).collect();
        if terms.is_empty() { select } else { format!("{select} WHERE {}", terms.join(" AND ")) }
    }

    async fn run(
        &self,
        session: &Session,
        select: String,
        vector: Option<&[u8]>,
    ) -> Result<Vec<Vec<Cell>>, DbError> {
        let values = self.terms.iter().flat_map(|term| &term.values).map(Vec::as_slice);
        let values: Vec<_> = values.chain(vector).map(Bound::Value).collect();
        let result = session.query_unpaged(Statement::new(select), values).await?;
        let result = result.into_rows_result().map_err(DbError::unreadable)?;
        let rows = result.rows::<ColumnIterator<'_, '_>>().map_err(DbError::unreadable)?;
        let cells = |row: ColumnIterator<'_, '_>| {
            row.map(|column| Ok(column?.slice.map(|slice| slice.as_slice().to_vec()))).collect()
        };
        rows.map(|row| row.and_then(cells).map_err(DbError::unreadable)).collect()
    }
}
