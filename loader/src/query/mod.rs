//! A search through CQL, as an application makes it, from what a person types.

mod condition;

use itertools::Itertools;
use pilotfish_model::{
    Column, CqlType, CreateIndex, IndexDefinition, IndexOptions, KeyError, Quantization, TableName,
    table_name,
};
use pilotfish_vector::Backend;
use scylla::client::session::Session;

pub use self::condition::{Condition, WhereError};
use crate::convert;
use crate::db::{DbError, Select, Table, Term};
use crate::literal::Notation;
use crate::names::{self, excerpt, listed, printable};
use crate::record::{Kind, Value};
use crate::row_error::{ConvertError, VectorError};
use crate::vector;

const WITHOUT_REASON: &str = "\nThis release does not pass the reason on. 400 means a filter that no \
    index takes; for any other status, see `pilotfish status`";

/// What to search for.
#[derive(Clone, Debug)]
pub enum Target {
    /// Rows near this vector.
    Vector(Vec<f32>),
    /// Rows near the one with this key.
    Like(String),
}

/// A search.
#[derive(Clone, Debug)]
pub struct Query {
    /// The table.
    pub table: TableName,
    /// What to search for.
    pub target: Target,
    /// The indexed column, if the table has several.
    pub vector_column: Option<String>,
    /// What every row must satisfy.
    pub conditions: Vec<Condition>,
    /// The columns to show; if none, all but the vectors.
    pub columns: Vec<String>,
    /// The most rows.
    pub limit: usize,
}

/// The nearest rows, the nearest first.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The names of each hit's values.
    pub columns: Vec<String>,
    /// The rows.
    pub hits: Vec<Hit>,
}

/// One row of an answer.
#[derive(Clone, Debug)]
pub struct Hit {
    /// As CQL's `similarity_*` function for the index gives it; `None` if the row has just lost its vector.
    pub score: Option<f32>,
    /// Each value as JSON.
    pub values: Vec<String>,
}

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum QueryError {
    #[error("there is no table {}; `pilotfish load` makes one from a file", table_name(.0))]
    NoTable(TableName),
    #[error("the table has no vector index; create one with\n  {0};")]
    NoIndex(String),
    #[error("the table has indexes on {0}; choose with --vector-column")]
    SeveralColumns(String),
    #[error("the table has no column {}; it has {known}", excerpt(.name))]
    UnknownColumn { name: String, known: String },
    #[error("column {}: {}", excerpt(.column), printable(&.cause.to_string(), 300))]
    Value { column: String, cause: ConvertError },
    #[error("column {} is compared with no value", excerpt(.0))]
    NoValue(String),
    #[error("--like: {0}")]
    Key(#[from] KeyError),
    #[error("no row with the key {} has a vector", excerpt(.0))]
    NoSuchRow(String),
    #[error(transparent)]
    Vector(#[from] VectorError),
    #[error("the database answered: {0}{hint}", hint = .0.bare_status().map_or("", |_| WITHOUT_REASON))]
    Db(#[from] DbError),
}

impl Query {
    /// Runs the search.
    pub async fn run(&self, session: &Session) -> Result<Answer, QueryError> {
        let table = Table::read(session, &self.table).await?;
        let table = table.ok_or_else(|| QueryError::NoTable(self.table.clone()))?;
        let index = self.index(&table)?;
        let is_shown = |column: &&Column| !matches!(column.cql_type, CqlType::Vector(..));
        let shown: Vec<&Column> = match &self.columns[..] {
            [] => table.columns.iter().filter(is_shown).collect(),
            names => names.iter().map(|name| column(&table, name)).try_collect()?,
        };
        let terms = self.conditions.iter().map(|condition| term(&table, condition));
        let mut terms: Vec<_> = terms.try_collect()?;
        let target = match &self.target {
            Target::Vector(vector) => vector::of_length(vector.clone(), index.options.dimensions)?,
            Target::Like(key) => like(session, index, key, &mut terms).await?,
        };

        let names = shown.iter().map(|column| column.name.as_str());
        let columns = names.clone().chain([index.vector_column.as_str()]).collect();
        let wire = vector::to_wire(&target);
        let near = Some((&*index.vector_column, &*wire, self.limit));
        let rows = Select { table: &self.table, columns, terms: &terms, near }.run(session).await?;
        // Cassandra's own functions would fail the query on a vector of zeros.
        let options = IndexOptions { quantization: Quantization::F32, ..index.options };
        let distance = |wire: Vec<u8>| {
            Backend::Native.distance(&options, &target, &vector::from_wire(&wire)).ok()
        };
        let hits = rows.into_iter().map(|mut cells| Hit {
            score: cells.pop().flatten().and_then(distance).map(|it| options.score(it)),
            values: (cells.iter().zip(&shown))
                .map(|(cell, column)| convert::to_json(cell.as_deref(), &column.cql_type))
                .collect(),
        });
        Ok(Answer { hits: hits.collect(), columns: names.map(str::to_owned).collect() })
    }

    /// A global index of the column, if it has one, and of several the newest, as Pilotfish prefers it.
    fn index<'a>(&self, table: &'a Table) -> Result<&'a IndexDefinition, QueryError> {
        let wanted = self.vector_column.as_ref().map(|name| column(table, name)).transpose()?;
        let is_wanted =
            |index: &&IndexDefinition| wanted.is_none_or(|it| it.name == index.vector_column);
        let indexes = table.indexes.iter().filter(is_wanted);
        let columns = indexes.clone().map(|index| &index.vector_column).sorted().dedup();
        if columns.clone().count() > 1 {
            return Err(QueryError::SeveralColumns(listed(columns)));
        }
        let created = |index: &IndexDefinition| Some(index.version?.get_timestamp()?.to_unix());
        let best = indexes.max_by_key(|index| (index.local_partition.is_empty(), created(index)));
        let column = wanted.or_else(|| Some(table.vector_columns().next()?.0));
        let missing = CreateIndex::on(&self.table, column.map_or("embedding", |it| &it.name));
        best.ok_or_else(|| QueryError::NoIndex(missing.to_string().replace("\n ", "")))
    }
}

fn column<'a>(table: &'a Table, name: &str) -> Result<&'a Column, QueryError> {
    names::find(&table.columns, |column| &column.name, name).ok_or_else(|| {
        let known = listed(table.columns.iter().map(|column| &column.name));
        QueryError::UnknownColumn { name: name.to_owned(), known }
    })
}

fn term(table: &Table, condition: &Condition) -> Result<Term, QueryError> {
    let Column { name, cql_type, .. } = column(table, &condition.column)?;
    let cql_type = match (condition.operator, cql_type) {
        ("CONTAINS KEY", CqlType::Map(of, _)) => of,
        ("CONTAINS", CqlType::List(of) | CqlType::Set(of) | CqlType::Map(_, of)) => of,
        _ => cql_type,
    };
    let wire = |text: &String| {
        convert::to_wire(&Value::scalar(Kind::Text, text), cql_type, Notation::PLAIN)
            .map_err(|cause| QueryError::Value { column: name.clone(), cause })?
            .ok_or_else(|| QueryError::NoValue(name.clone()))
    };
    let values = condition.values.iter().map(wire).collect::<Result<_, _>>()?;
    Ok(Term { column: name.clone(), operator: condition.operator, values })
}

/// A row's vector. A local index is searched in the row's own partition, unless told another.
async fn like(
    session: &Session,
    index: &IndexDefinition,
    key: &str,
    terms: &mut Vec<Term>,
) -> Result<Vec<f32>, QueryError> {
    let values = index.key_from_text(key)?;
    let by_key = index.key_columns.iter().zip(values.values());
    let by_key: Vec<_> = by_key.map(|(column, value)| Term::equal(&column.name, value)).collect();
    let columns =
        index.local_partition.iter().chain([&index.vector_column]).map(String::as_str).collect();
    let select = Select { table: &index.table, columns, terms: &by_key, near: None };
    let mut cells = select.run(session).await?.pop().unwrap_or_default();
    let wire = cells.pop().flatten().ok_or_else(|| QueryError::NoSuchRow(key.to_owned()))?;
    for (name, cell) in index.local_partition.iter().zip(cells) {
        if let Some(value) = cell.filter(|_| !terms.iter().any(|term| term.column == *name)) {
            terms.push(Term::equal(name, &value));
        }
    }
    Ok(vector::from_wire(&wire))
}
