//! A search through CQL, as an application makes it, from what a person types.

use itertools::Itertools;
use pilotfish_model::{
    Column, CqlType, CreateIndex, IndexDefinition, IndexOptions, KeyError, PrimaryKey,
    Quantization, TableName, table_name,
};
use pilotfish_vector::Backend;
use scylla::client::session::Session;

use crate::convert;
use crate::db::{DbError, MAX_PAGED, MAX_UNPAGED, Ranking, Select, Table, Term};
use crate::literal::Notation;
use crate::names::{self, excerpt, listed, printable};
use crate::record::{Kind, Value};
use crate::row_error::{ConvertError, VectorError};
use crate::vector;

const WITHOUT_REASON: &str = "\nThis release does not pass the reason on. 400 means a filter that no \
    index takes; for any other status, see `pilotfish status`";

/// A filter whose values are still text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Condition {
    /// The operator is spelt as in CQL.
    Compare { column: String, operator: &'static str, values: Vec<String> },
    /// All the conditions of one of these branches.
    Any(Vec<Vec<Condition>>),
}

/// A vector to search for.
#[derive(Clone, Debug)]
pub enum Target {
    /// Rows near this vector.
    Vector(Vec<f32>),
    /// Rows near the one with this key, other than that one.
    Like(String),
}

/// A search.
#[derive(Clone, Debug)]
pub struct Query {
    /// The table.
    pub table: TableName,
    /// The vector to search for. There must be this or `text`, and with both their rankings are fused.
    pub target: Option<Target>,
    /// The indexed column, if the table has several.
    pub vector_column: Option<String>,
    /// The words to search for.
    pub text: Option<String>,
    /// Their indexed column, if the table has several.
    pub text_column: Option<String>,
    /// The most rows of one partition.
    pub per_partition: Option<usize>,
    /// What every row must satisfy.
    pub conditions: Vec<Condition>,
    /// The columns to show; if none, all but the vectors.
    pub columns: Vec<String>,
    /// The most rows.
    pub limit: usize,
}

/// The rows found, the best first.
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
    /// As CQL's `similarity_*`, `BM25` or `RRF` gives it; `None` if the row has just lost its vector,
    /// or the database does not tell.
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
    #[error("the table has no index for this search; create one with\n  {0};")]
    NoIndex(String),
    #[error("the table has indexes on {0}; choose with {1}")]
    SeveralColumns(String, &'static str),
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
        let is_shown = |column: &&Column| !matches!(column.cql_type, CqlType::Vector(..));
        let shown: Vec<&Column> = match &self.columns[..] {
            [] => table.columns.iter().filter(is_shown).collect(),
            names => names.iter().map(|name| column(&table, name)).try_collect()?,
        };
        let terms = self.conditions.iter().map(|condition| term(&table, condition));
        let mut terms: Vec<_> = terms.try_collect()?;
        let (mut near, mut own_key) = (None, None);
        if let Some(target) = &self.target {
            let index = self.index(&table)?;
            let vector = match target {
                Target::Vector(vector) => {
                    vector::of_length(vector.clone(), index.options.dimensions)?
                }
                Target::Like(text) => {
                    let key = own_key.insert(index.key_from_text(text)?);
                    let found = like(session, index, key, &mut terms).await?;
                    found.ok_or_else(|| QueryError::NoSuchRow(text.clone()))?
                }
            };
            near = Some((index, vector));
        }

        let names = shown.iter().map(|column| column.name.as_str());
        let key_columns = near.iter().flat_map(|(index, _)| &index.key_columns);
        let key_columns = key_columns.filter(|_| own_key.is_some()).map(|it| it.name.as_str());
        let columns = names.clone().chain(key_columns).collect();
        let by_vector = near.as_ref().map(|(index, vector)| {
            Ranking::near(&index.vector_column, &vector::to_wire(vector), self.limit).ordering
        });
        let (score, ordering) = match (by_vector, self.by_text(&table)?) {
            (Some(vector), Some(text)) => {
                (Term::of("", ", RRF()", vec![]), Term::join(&[vector, text], ["RRF(", ", ", ")"]))
            }
            // Scored below, because Cassandra's own functions fail the query on a vector of zeros.
            (Some(vector), None) => (Term::of(&vector.column, ", {}", vec![]), vector),
            (None, text) => {
                // ScyllaDB demands this condition.
                terms.push(Term::join(&text, ["", "", " > 0"]));
                (Term::join(&text, [", ", "", ""]), text.unwrap_or_default())
            }
        };
        // The row itself is dropped here, since ScyllaDB has no `!=`. At a limit there is no room for one more.
        let spare =
            usize::from(own_key.is_some() && !matches!(self.limit, MAX_UNPAGED | MAX_PAGED));
        let ranking = Ranking {
            score,
            ordering,
            per_partition: self.per_partition,
            limit: self.limit + spare,
        };
        let mut select = Select { table: &self.table, columns, terms: &terms, near: Some(ranking) };
        let mut rows = match select.run(session).await {
            // ScyllaDB 2026.3 ranks by BM25, but cannot select it.
            Err(DbError::Invalid(_)) if near.is_none() => {
                select.near.iter_mut().for_each(|ranking| ranking.score = Term::default());
                let rows = select.run(session).await?.into_iter();
                rows.map(|cells| [cells, vec![None]].concat()).collect()
            }
            outcome => outcome?,
        };
        if let Some(key) = own_key {
            rows.retain(|cells| {
                key.values()
                    .zip(&cells[shown.len()..])
                    .any(|(own, cell)| cell.as_deref() != Some(own))
            });
        }
        let score = |wire: Vec<u8>| match (&near, &self.text) {
            (Some((index, target)), None) => {
                let options = IndexOptions { quantization: Quantization::F32, ..index.options };
                let distance =
                    Backend::Native.distance(&options, target, &vector::from_wire(&wire));
                distance.ok().map(|it| options.score(it))
            }
            _ => vector::from_wire(&wire).pop(),
        };
        let hits = rows.into_iter().take(self.limit).map(|mut cells| Hit {
            score: cells.pop().flatten().and_then(score),
            values: (cells.iter().zip(&shown))
                .map(|(cell, column)| convert::to_json(cell.as_deref(), &column.cql_type))
                .collect(),
        });
        Ok(Answer { hits: hits.collect(), columns: names.map(str::to_owned).collect() })
    }

    fn by_text(&self, table: &Table) -> Result<Option<Term>, QueryError> {
        let Some(text) = &self.text else { return Ok(None) };
        let wanted = self.text_column.as_ref().map(|name| column(table, name)).transpose()?;
        let mut indexed = table.text_columns.clone();
        indexed.retain(|name| wanted.is_none_or(|column| column.name == *name));
        match &indexed[..] {
            [name] => Ok(Some(Term::of(name, "BM25({}, ?)", vec![text.clone().into_bytes()]))),
            [] => Err(self.no_index(wanted.map_or("body", |it| &it.name), "fulltext_index")),
            _ => Err(QueryError::SeveralColumns(listed(&indexed), "--text-column")),
        }
    }

    fn no_index(&self, column: &str, class: &'static str) -> QueryError {
        let missing = CreateIndex { class, ..CreateIndex::on(&self.table, column) };
        QueryError::NoIndex(missing.to_string().replace("\n ", ""))
    }

    /// A global index of the column, if it has one, and of several the newest, as Pilotfish prefers it.
    fn index<'a>(&self, table: &'a Table) -> Result<&'a IndexDefinition, QueryError> {
        let wanted = self.vector_column.as_ref().map(|name| column(table, name)).transpose()?;
        let is_wanted =
            |index: &&IndexDefinition| wanted.is_none_or(|it| it.name == index.vector_column);
        let indexes = table.indexes.iter().filter(is_wanted);
        let columns = indexes.clone().map(|index| &index.vector_column).sorted().dedup();
        if columns.clone().count() > 1 {
            return Err(QueryError::SeveralColumns(listed(columns), "--vector-column"));
        }
        let created = |index: &IndexDefinition| Some(index.version?.get_timestamp()?.to_unix());
        let best = indexes.max_by_key(|index| (index.local_partition.is_empty(), created(index)));
        let column = wanted.or_else(|| Some(table.vector_columns().next()?.0));
        best.ok_or_else(|| self.no_index(column.map_or("embedding", |it| &it.name), "vector_index"))
    }
}

fn column<'a>(table: &'a Table, name: &str) -> Result<&'a Column, QueryError> {
    names::find(&table.columns, |column| &column.name, name).ok_or_else(|| {
        let known = listed(table.columns.iter().map(|column| &column.name));
        QueryError::UnknownColumn { name: name.to_owned(), known }
    })
}

fn term(table: &Table, condition: &Condition) -> Result<Term, QueryError> {
    let (name, operator, values) = match condition {
        Condition::Compare { column, operator, values } => (column, *operator, values),
        Condition::Any(branches) => {
            let mut any = Vec::new();
            for branch in branches {
                let all: Vec<_> = branch.iter().map(|it| term(table, it)).try_collect()?;
                any.push(Term::join(&all, ["", " AND ", ""]));
            }
            return Ok(Term::join(&any, ["(", " OR ", ")"]));
        }
    };
    let Column { name, cql_type, .. } = column(table, name)?;
    let cql_type = match (operator.trim_start_matches("NOT "), cql_type) {
        ("CONTAINS KEY", CqlType::Map(of, _)) => of,
        ("CONTAINS", CqlType::List(of) | CqlType::Set(of) | CqlType::Map(_, of)) => of,
        _ => cql_type,
    };
    let wire = |text: &String| {
        convert::to_wire(&Value::scalar(Kind::Text, text), cql_type, Notation::PLAIN)
            .map_err(|cause| QueryError::Value { column: name.clone(), cause })?
            .ok_or_else(|| QueryError::NoValue(name.clone()))
    };
    let markers = vec!["?"; values.len()].join(", ");
    let markers = if operator.ends_with("IN") { format!("({markers})") } else { markers };
    let values = values.iter().map(wire).collect::<Result<_, _>>()?;
    Ok(Term::of(name, &format!("{{}} {operator} {markers}"), values))
}

/// A row's vector. A local index is searched in the row's own partition, unless told another.
async fn like(
    session: &Session,
    index: &IndexDefinition,
    key: &PrimaryKey,
    terms: &mut Vec<Term>,
) -> Result<Option<Vec<f32>>, DbError> {
    let by_key = index.key_columns.iter().zip(key.values());
    let by_key: Vec<_> = by_key.map(|(column, value)| Term::equal(&column.name, value)).collect();
    let columns =
        index.local_partition.iter().chain([&index.vector_column]).map(String::as_str).collect();
    let select = Select { table: &index.table, columns, terms: &by_key, near: None };
    let mut cells = select.run(session).await?.pop().unwrap_or_default();
    let wire = cells.pop().flatten();
    for (name, cell) in index.local_partition.iter().zip(cells) {
        if let Some(value) = cell.filter(|_| !terms.iter().any(|term| term.column == *name)) {
            terms.push(Term::equal(name, &value));
        }
    }
    Ok(wire.map(|wire| vector::from_wire(&wire)))
}
