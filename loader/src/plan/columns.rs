//! Which field fills which column: of a table designed here, or of one that exists.

use itertools::{Itertools, chain};
use pilotfish_model::{Column, ColumnKind, CqlType};

use super::error::{PlanError, resolve};
use super::infer::{Field, InferredSchema};
use crate::choices::{Choices, IdChoice};
use crate::db::{Destination, Table};
use crate::literal::Notation;
use crate::names::{self, PANDAS_INDEX, excerpt, listed, normalized};

/// A column and what fills it.
#[derive(Clone, Debug)]
pub(crate) struct Mapping {
    pub(crate) column: Column,
    pub(crate) source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Field(String, Notation),
    RowNumber { first: u32 },
}

impl From<&Field> for Source {
    fn from(field: &Field) -> Self {
        Self::Field(field.name.clone(), field.notation)
    }
}

/// The key's columns in its order and then the others, and the vector's column.
type Layout = (Vec<Mapping>, Column);

/// Fits the fields to the destination's table, or designs one for them.
pub(super) fn lay_out(
    inferred: &InferredSchema,
    choices: &Choices,
    destination: &Destination,
    notes: &mut Vec<String>,
) -> Result<Layout, PlanError> {
    let mut fields = Vec::from_iter(inferred.fields.values());
    let skipped = resolve("--skip-columns", &choices.skipped, &fields, |field| &field.name)?;
    let skipped = Vec::from_iter(skipped.into_iter().map(|field| field.name.clone()));
    fields.retain(|Field { name, profile, .. }| {
        let is_index = name == PANDAS_INDEX;
        let is_counter =
            is_index && inferred.id.as_ref() != Some(name) && profile.key_type() == CqlType::BigInt;
        let is_padding = profile.is_empty() && (is_index || name.starts_with("column_"));
        !is_counter && !is_padding && !skipped.contains(name)
    });
    let mut mapper = Mapper { inferred, choices, destination, fields, notes };
    match &destination.table {
        Some(table) => mapper.fit(table),
        None => mapper.design(),
    }
}

struct Mapper<'a> {
    inferred: &'a InferredSchema,
    choices: &'a Choices,
    destination: &'a Destination,
    /// The fields that are to be stored.
    fields: Vec<&'a Field>,
    notes: &'a mut Vec<String>,
}

impl<'a> Mapper<'a> {
    fn field(&self, name: &str) -> Option<&'a Field> {
        names::find(&self.fields, |field| &field.name, name).copied()
    }

    /// The fields that a flag names, each once.
    fn named(&self, flag: &'static str, names: &[String]) -> Result<Vec<&'a Field>, PlanError> {
        Ok(resolve(flag, names, &self.fields, |field| &field.name)?.into_iter().copied().collect())
    }

    fn guessed_id(&self) -> Option<&'a Field> {
        self.field(self.inferred.id.as_ref()?)
    }

    /// `wanted`, or failing that `otherwise`, lengthened until no field has it.
    fn free_name(&self, wanted: &str, otherwise: &str) -> String {
        let is_taken = |name: &str| self.fields.iter().any(|field| field.name == name);
        let mut name = if is_taken(wanted) { otherwise } else { wanted }.to_owned();
        while is_taken(&name) {
            name.push('_');
        }
        name
    }

    fn design(&mut self) -> Result<Layout, PlanError> {
        let partition = self.named("--partition-by", &self.choices.partition_by)?;
        let (ids, first) = match &self.choices.id {
            IdChoice::Guess => (Vec::from_iter(self.guessed_id()), 0),
            IdChoice::Columns(names) => (self.named("--id-column", names)?, 0),
            IdChoice::RowNumbers(first) => (Vec::new(), *first),
        };
        let id_kind = match partition[..] {
            [] => ColumnKind::Partition,
            _ => ColumnKind::Clustering { descending: false },
        };
        // Each field takes the first of these places that it is named for.
        let places = chain!(
            partition.iter().map(|field| (*field, ColumnKind::Partition)),
            ids.iter().map(|field| (*field, id_kind)),
            self.fields.clone().into_iter().map(|field| (field, ColumnKind::Regular)),
        );
        let places = places.unique_by(|(field, _)| field.name.clone());
        let mut mappings: Vec<_> = places.map(|(it, kind)| self.mapping(it, kind)).try_collect()?;
        if ids.is_empty() {
            let column = Column::new(self.free_name("id", "row_number"), CqlType::BigInt, id_kind);
            let source = Source::RowNumber { first };
            mappings.insert(partition.len(), Mapping { column, source });
        } else if mappings.iter().all(|mapping| mapping.column.kind != id_kind) {
            return Err(PlanError::PartitionIsKey);
        }
        let vector = Column::new(
            self.free_name(self.inferred.vector.name(), "vector"),
            CqlType::Vector(CqlType::Float.into(), self.inferred.dimensions),
            ColumnKind::Regular,
        );
        Ok((mappings, vector))
    }

    fn mapping(&mut self, field: &Field, kind: ColumnKind) -> Result<Mapping, PlanError> {
        let mut chosen = None;
        for (name, cql_type) in &self.choices.types {
            if self.named("--type", std::slice::from_ref(name))?[0].name == field.name {
                chosen = Some(cql_type.clone());
            }
        }
        let (is_key, plain) = (kind.is_key(), field.profile.cql_type(field.notation.mark));
        let may_be_vector = matches!(plain, CqlType::Blob | CqlType::Text)
            || plain == CqlType::List(CqlType::Double.into());
        let mut filters = self.choices.filter_columns.iter().filter_map(|name| self.field(name));
        let is_filter = filters.any(|other| other.name == field.name);
        let dimensions = field.dimensions.filter(|_| may_be_vector && !is_filter);
        let guessed = if is_key {
            field.profile.key_type()
        } else if is_filter && self.destination.is_scylladb && !plain.is_native() {
            let name = excerpt(&field.name);
            self.notes.push(format!("ScyllaDB filters on no collection, so {name} is not one"));
            CqlType::Text
        } else {
            dimensions.map_or(plain, |length| CqlType::Vector(CqlType::Float.into(), length))
        };
        if chosen.is_none() && guessed == CqlType::Text {
            self.notes.extend(field.profile.why_text(&field.name, is_key));
        }
        // CQL cannot compare one entry of a frozen map.
        let is_multi_cell = chosen.is_none() && matches!(guessed, CqlType::Map(..));
        let name = match field.name.as_str() {
            PANDAS_INDEX if is_key => self.free_name("id", "row_label"),
            PANDAS_INDEX => self.free_name("row_label", "row_label"),
            name => name.to_owned(),
        };
        let column = Column { is_multi_cell, ..Column::new(name, chosen.unwrap_or(guessed), kind) };
        Ok(Mapping { column, source: field.into() })
    }

    fn fit(&mut self, table: &Table) -> Result<Layout, PlanError> {
        let vector = self.vector_column(table)?;
        let columns: Vec<_> = table.columns.iter().filter(|column| **column != vector).collect();
        let by_name = |column: &Column| {
            let index = || self.field(PANDAS_INDEX).filter(|_| column.name == "row_label");
            let field = self.field(&column.name).or_else(index)?;
            // Of the columns `Name` and `name`, the field `name` feeds only its own.
            let owner = names::find(&columns, |column| &column.name, &field.name);
            owner.is_none_or(|owner| *owner == column).then(|| Source::from(field))
        };
        let mut sources: Vec<_> = columns.iter().map(|column| by_name(column)).collect();
        let key = columns.partition_point(|column| column.kind.is_key());
        self.fill_key(&columns[..key], &mut sources)?;

        let unused = self.fields.iter().filter(|it| !sources.contains(&Some(Source::from(**it))));
        let unused = listed(unused.map(|field| &field.name));
        if !unused.is_empty() {
            self.notes.push(format!("left out {unused}, for which the table has no column"));
        }
        if !self.choices.types.is_empty() {
            self.notes.push("--type has no effect, since the table exists".to_owned());
        }
        let mapping = |(it, source): (&Column, Option<_>)| {
            Some(Mapping { column: it.clone(), source: source? })
        };
        Ok((columns.into_iter().zip(sources).filter_map(mapping).collect(), vector))
    }

    /// Gives the last key columns the id, where the user says so or no field has their name.
    fn fill_key(&self, key: &[&Column], sources: &mut [Option<Source>]) -> Result<(), PlanError> {
        let whole = [CqlType::Int, CqlType::BigInt, CqlType::VarInt];
        let ids: Vec<Source> = match &self.choices.id {
            IdChoice::Columns(names) => {
                self.named("--id-column", names)?.into_iter().map(Source::from).collect()
            }
            IdChoice::RowNumbers(first) => vec![Source::RowNumber { first: *first }],
            IdChoice::Guess if sources[..key.len()].last().is_some_and(Option::is_none) => {
                let id = self.guessed_id().map(Source::from);
                let unused = id.filter(|id| !sources.iter().flatten().contains(id));
                let is_whole = key.last().is_some_and(|last| whole.contains(&last.cql_type));
                Vec::from_iter(unused.or(is_whole.then_some(Source::RowNumber { first: 0 })))
            }
            IdChoice::Guess => Vec::new(),
        };
        if ids.len() > key.len() {
            return Err(PlanError::TooManyIds(listed(key.iter().map(|column| &column.name))));
        }
        let sources = &mut sources[..key.len()];
        let ids: Vec<_> = ids.into_iter().map(Some).filter(|id| !sources.contains(id)).collect();
        sources[key.len() - ids.len()..].clone_from_slice(&ids);
        match sources.iter().position(Option::is_none) {
            Some(position) => Err(PlanError::NoKeySource(key[position].name.clone())),
            None => Ok(()),
        }
    }

    fn vector_column(&self, table: &Table) -> Result<Column, PlanError> {
        let all: Vec<_> = table.vector_columns().collect();
        let (name, found) = (normalized(self.inferred.vector.name()), self.inferred.dimensions);
        let named = all.iter().filter(|(column, _)| normalized(&column.name) == name);
        let fitting = all.iter().filter(|(_, dimensions)| *dimensions == found || all.len() == 1);
        match named.exactly_one().ok().or(fitting.exactly_one().ok()).copied() {
            Some((column, expected)) if expected == found => Ok(column.clone()),
            Some((column, expected)) => {
                Err(PlanError::OtherDimensions { column: column.name.clone(), found, expected })
            }
            None if all.is_empty() => Err(PlanError::NoVectorColumn),
            None => Err(PlanError::SeveralVectorColumns(listed(all.iter().map(|it| &it.0.name)))),
        }
    }
}
