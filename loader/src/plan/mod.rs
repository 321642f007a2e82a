//! What will be created and written, decided before the database is touched.

mod columns;
mod error;
mod index;
mod infer;

use pilotfish_model::{Column, ColumnKind, CqlType, IndexName, TableName};

use self::columns::Mapper;
pub(crate) use self::columns::{Mapping, Source};
pub use self::error::PlanError;
pub(crate) use self::index::IndexPlan;
pub use self::infer::first_vectors;
use self::infer::{InferredSchema, VectorSource};
use crate::choices::{Choices, IdChoice};
use crate::cql::{identifier, identifiers, table_name};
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
    /// The width of the vector's floats, if they are written as bytes.
    pub(crate) float_bits: usize,
    pub(crate) index: IndexPlan,
    pub(crate) creates_table: bool,
    /// Whether rows are numbered only for want of an id.
    pub(crate) numbers_by_default: bool,
    /// The same for the same files read in the same way.
    pub(crate) fingerprint: u64,
    /// Set if the keyspace is to be created.
    replication_factor: Option<usize>,
    /// The columns whose type `--type` gives.
    typed: Vec<String>,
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
        let mut mapper = Mapper::new(&inferred, choices)?;
        let (mappings, vector_column) = match table {
            Some(table) => mapper.fit(table),
            None => mapper.design(),
        }?;
        let columns: Vec<_> = match table {
            Some(table) => table.columns.iter().collect(),
            None => mappings.iter().map(|mapping| &mapping.column).collect(),
        };
        let index = IndexPlan::choose(destination, &columns, &vector_column.name, choices)?;
        let mut notes = [inferred.notes.as_slice(), &mapper.notes].concat();
        if destination.keyspace_exists && choices.replication_factor.is_some() {
            notes.push("--replication-factor has no effect, since the keyspace exists".to_owned());
        }
        let others = table.iter().flat_map(|table| &table.indexes);
        let mut others = others.filter(|other| other.vector_column == vector_column.name);
        if let Some(other) = others.find(|other| other.options.similarity != index.similarity) {
            notes.push(format!(
                "{} measures this column by {}; a search goes to the newest index that can \
                 answer it, so drop the one that is not wanted",
                other.name, other.options.similarity
            ));
        }
        let typed = mapper.typed;
        let is_numbered =
            mappings.iter().any(|mapping| matches!(mapping.source, Source::RowNumber { .. }));
        Ok(Self {
            table: destination.name.clone(),
            rows: inferred.rows,
            dimensions: inferred.dimensions,
            notes,
            lines: inferred.lines,
            fingerprint: input.fingerprint(choices),
            input,
            mappings,
            vector_column,
            vector_source: inferred.vector,
            float_bits: inferred.float_bits,
            index,
            typed,
            creates_table: table.is_none(),
            numbers_by_default: is_numbered && choices.id == IdChoice::Guess,
            replication_factor: (!destination.keyspace_exists)
                .then(|| choices.replication_factor.unwrap_or(destination.usual_replication)),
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
        IndexName { keyspace: self.table.keyspace.clone(), index: self.index.name.clone() }
    }

    /// Whether the table is new, and so has no older rows or indexes.
    pub fn creates_table(&self) -> bool {
        self.creates_table
    }

    /// The two main guesses, in words.
    pub fn guesses(&self) -> String {
        let key = self.key().iter().map(|mapping| match &mapping.source {
            Source::Field(name, _) if name == PANDAS_INDEX => "pandas' index".to_owned(),
            Source::Field(name, _) => excerpt(name),
            Source::RowNumber { first } => format!("the row number from {first}"),
        });
        let key = key.collect::<Vec<_>>().join(" and ");
        format!(
            "the vector is {} ({} dimensions), the key is {key}",
            self.vector_source, self.dimensions
        )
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
        let declare = |Column { name, cql_type, kind, .. }: &Column| match cql_type {
            // CQL cannot compare one entry of a frozen map.
            CqlType::Map(key, value) if !kind.is_key() && !self.typed.contains(name) => {
                format!("  {} map<{key}, {value}>,\n", identifier(name))
            }
            _ => format!("  {} {cql_type},\n", identifier(name)),
        };
        let declared: String = self.columns().map(declare).collect();
        let (partition, clustering): (Vec<&Column>, Vec<&Column>) = self
            .key()
            .iter()
            .map(|mapping| &mapping.column)
            .partition(|column| column.kind == ColumnKind::Partition);
        let mut key = identifiers(partition.iter().map(|column| &column.name));
        if partition.len() > 1 {
            key = format!("({key})");
        }
        key.extend(clustering.iter().map(|column| format!(", {}", identifier(&column.name))));
        format!(
            "CREATE TABLE IF NOT EXISTS {} (\n{declared}  PRIMARY KEY ({key})\n)",
            table_name(&self.table)
        )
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
        let IndexPlan { name, exists: false, similarity, partition, filtering } = &self.index
        else {
            return None;
        };
        let mut target = identifiers([&self.vector_column.name].into_iter().chain(filtering));
        if !partition.is_empty() {
            target = format!("({}), {target}", identifiers(partition));
        }
        Some(format!(
            "CREATE CUSTOM INDEX IF NOT EXISTS {} ON {} ({target})\n  \
             USING 'vector_index' WITH OPTIONS = {{'similarity_function': '{similarity}'}}",
            identifier(name),
            table_name(&self.table)
        ))
    }

    /// A search as an application would prepare it.
    pub fn search(&self) -> String {
        let shown = identifiers(self.mappings.iter().take(4).map(|mapping| &mapping.column.name));
        let partition = self.index.partition.iter().enumerate().map(|(position, name)| {
            format!(" {} {} = ?", if position == 0 { "WHERE" } else { "AND" }, identifier(name))
        });
        let (table, partition) = (table_name(&self.table), partition.collect::<String>());
        let vector = identifier(&self.vector_column.name);
        format!("SELECT {shown} FROM {table}{partition} ORDER BY {vector} ANN OF ? LIMIT 10")
    }
}
