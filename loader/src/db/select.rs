//! One SELECT, of a row by its key or of the best rows of a search, in wire bytes.

use std::ops::ControlFlow::Continue;

use itertools::Itertools;
use pilotfish_model::{TableName, identifier, identifiers, table_name};
use scylla::client::session::Session;
use scylla::deserialize::row::ColumnIterator;
use scylla::errors::SerializationError;
use scylla::frame::response::result::ColumnType;
use scylla::response::PagingState;
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::{CellWriter, WrittenCellProof};
use scylla::statement::Statement;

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

/// The most rows of a search that is not paged.
pub(crate) const MAX_UNPAGED: usize = 1000;

/// The most rows of any search.
pub const MAX_PAGED: usize = 100_000;

/// A piece of a statement, such as one condition of its WHERE, with the values of its markers.
#[derive(Clone, Debug, Default)]
pub(crate) struct Term {
    /// The column that it restricts, if that is one.
    pub(crate) column: String,
    pub(crate) cql: String,
    pub(crate) values: Vec<Vec<u8>>,
}

impl Term {
    pub(crate) fn equal(column: &str, value: &[u8]) -> Self {
        Self::of(column, "{} = ?", vec![value.to_owned()])
    }

    /// `{}` in the form stands for the column.
    pub(crate) fn of(column: &str, form: &str, values: Vec<Vec<u8>>) -> Self {
        Self { column: column.to_owned(), cql: form.replace("{}", &identifier(column)), values }
    }

    /// The terms between `open` and `close`, with `separator` between them.
    pub(crate) fn join<'a>(
        terms: impl IntoIterator<Item = &'a Self>,
        [open, separator, close]: [&str; 3],
    ) -> Self {
        let terms = Vec::from_iter(terms);
        let cql = format!("{open}{}{close}", terms.iter().map(|term| &term.cql).join(separator));
        let values = terms.iter().flat_map(|term| term.values.clone()).collect();
        Self { column: String::new(), cql, values }
    }
}

/// What makes a SELECT a search.
pub(crate) struct Ranking {
    /// It is selected last, and starts with its comma.
    pub(crate) score: Term,
    pub(crate) ordering: Term,
    pub(crate) per_partition: Option<usize>,
    pub(crate) limit: usize,
}

impl Ranking {
    pub(crate) fn near(column: &str, vector: &[u8], limit: usize) -> Self {
        let ordering = Term::of(column, "{} ANN OF ?", vec![vector.to_owned()]);
        Self { score: Term::default(), ordering, per_partition: None, limit }
    }

    fn to_cql(&self, is_filtered: bool) -> Term {
        let Self { ordering, per_partition, limit, .. } = self;
        let groups = per_partition.map(|rows| format!(" PER PARTITION LIMIT {rows}"));
        let filtering = if is_filtered { " ALLOW FILTERING" } else { "" };
        let paged = if *limit > MAX_UNPAGED { " WITH ann_options = {'paged': true}" } else { "" };
        let limits = format!("{} LIMIT {limit}{filtering}{paged}", groups.unwrap_or_default());
        Term::join([ordering], [" ORDER BY ", "", &limits])
    }
}

pub(crate) struct Select<'a> {
    pub(crate) table: &'a TableName,
    pub(crate) columns: Vec<&'a str>,
    pub(crate) terms: &'a [Term],
    pub(crate) near: Option<Ranking>,
}

impl Select<'_> {
    pub(crate) async fn run(&self, session: &Session) -> Result<Vec<Vec<Cell>>, DbError> {
        // Older releases of ScyllaDB filter a search again, on what was selected. A restricted column
        // that is missing there fails the query, or crashes the node.
        let restricted = self.terms.iter().map(|term| term.column.as_str());
        let is_missing =
            |name: &&str| self.near.is_some() && !name.is_empty() && !self.columns.contains(name);
        let added: Vec<_> = restricted.filter(is_missing).unique().collect();
        let select = format!("SELECT {}", identifiers(self.columns.iter().chain(&added)));
        let keyword = if self.terms.is_empty() { "" } else { " WHERE " };
        let from = format!(" FROM {}{keyword}", table_name(self.table));
        let from = Term::join(self.terms, [&from, " AND ", ""]);
        let end = self.near.as_ref().map(|it| it.to_cql(!self.terms.is_empty()));
        let parts = self.near.iter().map(|it| &it.score).chain([&from]).chain(&end);
        let Term { cql, values, .. } = Term::join(parts, [&select, "", ""]);
        let values: Vec<_> = values.iter().map(|value| Raw(value)).collect();
        let cells = |row: ColumnIterator<'_, '_>| {
            row.map(|column| Ok(column?.slice.map(|slice| slice.as_slice().to_vec()))).collect()
        };
        // A paged search that drops many rows cuts its page short, whatever the size.
        let statement = Statement::new(cql).with_page_size(MAX_PAGED as i32);
        let (mut rows, mut next) = (Vec::<Vec<Cell>>::new(), Continue(PagingState::start()));
        while let Continue(state) = next {
            let (page, state) =
                session.query_single_page(statement.clone(), &values, state).await?;
            let page = page.into_rows_result().map_err(DbError::unreadable)?;
            for row in page.rows::<ColumnIterator<'_, '_>>().map_err(DbError::unreadable)? {
                rows.push(row.and_then(cells).map_err(DbError::unreadable)?);
            }
            next = state.into_paging_control_flow();
        }
        let first = self.columns.len();
        rows.iter_mut().for_each(|row| _ = row.drain(first..first + added.len()));
        Ok(rows)
    }
}
