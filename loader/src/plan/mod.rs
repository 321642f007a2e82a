//! What will be created and written, decided before the database is touched.

mod columns;
mod error;
mod index;
mod infer;

use itertools::Itertools;
use pilotfish_model::{
    Column, ColumnKind, CqlType, IndexName, TableName, identifier, identifiers, table_name,
};

pub(crate) use self::columns::{Mapping, Source};
pub use self::error::PlanError;
pub(crate) use self::index::IndexPlan;
pub use self::infer::first_vectors;
use self::infer::{InferredSchema, VectorSource};
use crate::choices::{Choices, IdChoice};
use crate::db::Destination;
use crate::input::Input;
use crate::names::{PANDAS_INDEX, excerpt};
use crate::read::LineCounts;

/// How an input becomes rows of a table.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The table.
    pub table: TableName,
    /// How many rows the input has, bad ones included.
    pub rows: u64,
    /// What becomes of each line of the text files.
    pub lines: LineCounts,
    /// The components of each vector.
    pub dimensions: usize,
    /// Guesses and omissions that the user should know of.
    pub notes: Vec<String>,
    pub(crate) input: Input,
    /// The key's columns in its order, then the others.
    pub(crate) mappings: Vec<Mapping>,
    pub(crate) vector_column: Column,
    pub(crate) vector_source: VectorSource,
    pub(crate) index: IndexPlan,
    /// Whether the table is new, and so has no older rows or indexes.
    pub creates_table: bool,
    /// Whether rows are numbered only for want of an id.
    pub(crate) numbers_by_default: bool,
    /// The same for the same files read in the same way.
    pub(crate) fingerprint: u64,
    /// Set if the keyspace is to be created.
    replication_factor: Option<usize>,
}

impl Plan {
    /// Reads the whole input once, telling `progress` how many rows it has seen.
    pub fn make(
        input: Input,
        choices: &Choices,
        destination: &Destination,
        progress: &dyn Fn(u64),
    ) -> Result<Self, PlanError> {
        let table = destination.table.as_ref();
        let inferred = InferredSchema::infer(&input, choices, table, progress)?;
        let mut notes = inferred.notes.clone();
        let (mappings, vector_column) =
            columns::lay_out(&inferred, choices, destination, &mut notes)?;
        let columns: Vec<_> = match table {
            Some(table) => table.columns.iter().collect(),
            None => mappings.iter().map(|mapping| &mapping.column).collect(),
        };
        let index =
            IndexPlan::choose(destination, &columns, &vector_column.name, choices, &mut notes)?;
        if destination.new_replication.is_none() && choices.replication_factor.is_some() {
            notes.push("--replication-factor has no effect, since the keyspace exists".to_owned());
        }
        let is_numbered =
            mappings.iter().any(|mapping| matches!(mapping.source, Source::RowNumber { .. }));
        Ok(Self {
            table: destination.name.clone(),
            rows: inferred.rows,
            dimensions: inferred.dimensions,
            notes,
            lines: inferred.log.lines.take(),
            fingerprint: input.fingerprint(choices),
            input,
            mappings,
            vector_column,
            vector_source: inferred.vector,
            index,
            creates_table: table.is_none(),
            numbers_by_default: is_numbered && choices.id == IdChoice::Guess,
            replication_factor: (destination.new_replication)
                .map(|usual| choices.replication_factor.unwrap_or(usual)),
        })
    }

    /// The columns that are written: the key's, the others, and last the vector's.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.mappings.iter().map(|mapping| &mapping.column).chain([&self.vector_column])
    }

    pub(crate) fn key(&self) -> &[Mapping] {
        &self.mappings[..self.mappings.partition_point(|mapping| mapping.column.kind.is_key())]
    }

    /// The index that will find the rows.
    pub fn index_name(&self) -> IndexName {
        let index = self.index.statement.name.clone().unwrap_or_default();
        IndexName { keyspace: self.table.keyspace.clone(), index }
    }

    /// The two main guesses, in words.
    pub fn guesses(&self) -> String {
        let mut key = self.key().iter().map(|mapping| match &mapping.source {
            Source::Field(name, _) if name == PANDAS_INDEX => "pandas' index".to_owned(),
            Source::Field(name, _) => excerpt(name),
            Source::RowNumber { first } => format!("the row number from {first}"),
        });
        let (Self { vector_source: vector, dimensions, .. }, key) = (self, key.join(" and "));
        format!("the vector is {vector} ({dimensions} dimensions), the key is {key}")
    }

    /// Creates the keyspace and the table, where they are missing.
    pub fn statements_before(&self) -> Vec<String> {
        let keyspace = self.replication_factor.map(|factor| {
            format!(
                "CREATE KEYSPACE IF NOT EXISTS {}\n  WITH replication = {{'class': \
                 'NetworkTopologyStrategy', 'replication_factor': {factor}}}\n  \
                 AND tablets = {{'enabled': true}}",
                identifier(&self.table.keyspace)
            )
        });
        keyspace.into_iter().chain(self.creates_table.then(|| self.create_table())).collect()
    }

    fn create_table(&self) -> String {
        let declare = |Column { name, cql_type, is_multi_cell, .. }: &Column| match cql_type {
            CqlType::Map(key, value) if *is_multi_cell => {
                format!("{} map<{key}, {value}>", identifier(name))
            }
            _ => format!("{} {cql_type}", identifier(name)),
        };
        let (table, declared) =
            (table_name(&self.table), self.columns().map(declare).join(",\n  "));
        let mut key = Vec::from_iter(self.key().iter().map(|it| identifier(&it.column.name)));
        let partition = self.columns().filter(|it| it.kind == ColumnKind::Partition).count();
        if partition > 1 {
            key[0].insert(0, '(');
            key[partition - 1].push(')');
        }
        let key = key.join(", ");
        format!("CREATE TABLE IF NOT EXISTS {table} (\n  {declared},\n  PRIMARY KEY ({key})\n)")
    }

    /// Writes one row.
    pub fn insert(&self) -> String {
        let names = identifiers(self.columns().map(|column| &column.name));
        let markers = vec!["?"; self.mappings.len() + 1].join(", ");
        format!("INSERT INTO {} ({names}) VALUES ({markers})", table_name(&self.table))
    }

    /// Creates the index, if it is missing. It comes after the rows, because an index turns the
    /// CDC log on, and each row would then be written twice.
    pub fn statement_after(&self) -> Option<String> {
        (!self.index.exists).then(|| self.index.statement.to_string())
    }

    /// A search as an application would prepare it.
    pub fn search(&self) -> String {
        // Older releases of ScyllaDB fail a search that restricts a column without selecting it.
        let restricted = &self.index.statement.partition;
        let names = self.mappings.iter().map(|mapping| &mapping.column.name).enumerate();
        let shown = names.filter(|(at, name)| *at < 4 || restricted.contains(name));
        let shown = identifiers(shown.map(|(_, name)| name));
        let partition = restricted.iter().enumerate().map(|(at, name)| {
            format!(" {} {} = ?", if at == 0 { "WHERE" } else { "AND" }, identifier(name))
        });
        let (table, partition) = (table_name(&self.table), partition.collect::<String>());
        let vector = identifier(&self.vector_column.name);
        format!("SELECT {shown} FROM {table}{partition} ORDER BY {vector} ANN OF ? LIMIT 10")
    }
}
