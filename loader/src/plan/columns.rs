//! Which field fills which column: of a table designed here, or of one that exists.

use pilotfish_model::{Column, ColumnKind, CqlType};

use super::error::PlanError;
use super::infer::{Field, InferredSchema};
use crate::choices::{Choices, IdChoice};
use crate::db::Table;
use crate::literal::Notation;
use crate::names::{self, PANDAS_INDEX, listed, normalized};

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
pub(super) type Layout = (Vec<Mapping>, Column);

pub(super) struct Mapper<'a> {
    inferred: &'a InferredSchema,
    choices: &'a Choices,
    /// The fields that are to be stored.
    fields: Vec<&'a Field>,
    pub(super) notes: Vec<String>,
    /// The columns whose type `--type` gives.
    pub(super) typed: Vec<String>,
}

impl<'a> Mapper<'a> {
    pub(super) fn new(
        inferred: &'a InferredSchema,
        choices: &'a Choices,
    ) -> Result<Self, PlanError> {
        let fields = inferred.fields.iter().collect();
        let mut mapper = Self { inferred, choices, fields, notes: Vec::new(), typed: Vec::new() };
        let skipped = mapper.named("--skip-columns", &choices.skipped)?;
        mapper.fields.retain(|field| {
            let is_counter = field.name == PANDAS_INDEX
                && inferred.id.as_ref() != Some(&field.name)
                && field.profile.key_type() == CqlType::BigInt;
            let is_padding = field.profile.is_empty()
                && (field.name == PANDAS_INDEX || field.name.starts_with("column_"));
            !is_counter && !is_padding && !skipped.iter().any(|other| other.name == field.name)
        });
        Ok(mapper)
    }

    fn field(&self, name: &str) -> Option<&'a Field> {
        names::find(&self.fields, |field| &field.name, name).copied()
    }

    /// The fields that a flag names, each once.
    fn named(&self, flag: &'static str, names: &[String]) -> Result<Vec<&'a Field>, PlanError> {
        let mut found: Vec<&Field> = Vec::new();
        for name in names {
            let known = self.fields.iter().map(|field| &field.name);
            let field =
                self.field(name).ok_or_else(|| PlanError::unknown_column(flag, name, known))?;
            if !found.iter().any(|other| other.name == field.name) {
                found.push(field);
            }
        }
        Ok(found)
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

    pub(super) fn design(&mut self) -> Result<Layout, PlanError> {
        let partition = self.named("--partition-by", &self.choices.partition_by)?;
        let (ids, first) = match &self.choices.id {
            IdChoice::Guess => (Vec::from_iter(self.guessed_id()), 0),
            IdChoice::Columns(names) => (self.named("--id-column", names)?, 0),
            IdChoice::RowNumbers(first) => (Vec::new(), *first),
        };
        let is_among =
            |field: &Field, all: &[&Field]| all.iter().any(|other| other.name == field.name);
        let id_kind = match partition[..] {
            [] => ColumnKind::Partition,
            _ => ColumnKind::Clustering { descending: false },
        };
        let mut mappings = Vec::new();
        for field in &partition {
            mappings.push(self.mapping(field, ColumnKind::Partition)?);
        }
        for field in ids.iter().filter(|field| !is_among(field, &partition)) {
            mappings.push(self.mapping(field, id_kind)?);
        }
        if ids.is_empty() {
            let name = self.free_name("id", "row_number");
            let column = Column::new(name, CqlType::BigInt, id_kind);
            mappings.push(Mapping { column, source: Source::RowNumber { first } });
        } else if mappings.len() == partition.len() {
            return Err(PlanError::PartitionIsKey);
        }
        for field in self.fields.clone() {
            if !is_among(field, &partition) && !is_among(field, &ids) {
                mappings.push(self.mapping(field, ColumnKind::Regular)?);
            }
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
        let is_key = kind.is_key();
        let plain = field.profile.cql_type(field.notation.mark);
        let may_be_vector = matches!(plain, CqlType::Blob | CqlType::Text)
            || plain == CqlType::List(CqlType::Double.into());
        let mut filters = self.choices.filter_columns.iter().filter_map(|name| self.field(name));
        let is_filter = filters.any(|other| other.name == field.name);
        let guessed = match field.dimensions {
            _ if is_key => field.profile.key_type(),
            _ if is_filter => field.profile.filter_type(field.notation.mark),
            Some(length) if may_be_vector => CqlType::Vector(CqlType::Float.into(), length),
            _ => plain,
        };
        if chosen.is_some() {
            self.typed.push(field.name.clone());
        } else if guessed == CqlType::Text {
            self.notes.extend(field.profile.why_text(&field.name, is_key));
        }
        let name = match field.name.as_str() {
            PANDAS_INDEX if is_key => self.free_name("id", "row_label"),
            PANDAS_INDEX => self.free_name("row_label", "row_label"),
            name => name.to_owned(),
        };
        Ok(Mapping {
            column: Column::new(name, chosen.unwrap_or(guessed), kind),
            source: field.into(),
        })
    }

    pub(super) fn fit(&mut self, table: &Table) -> Result<Layout, PlanError> {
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
        self.fill_key(table.key(), &mut sources)?;

        let mappings = columns.into_iter().zip(sources);
        let mappings = mappings.filter_map(|(column, source)| {
            Some(Mapping { column: column.clone(), source: source? })
        });
        let mappings: Vec<_> = mappings.collect();
        let is_used = |field: &&&Field| {
            mappings.iter().any(|mapping| mapping.source == Source::from(**field))
        };
        let unused = self.fields.iter().filter(|field| !is_used(field)).map(|field| &field.name);
        let unused = listed(unused);
        if !unused.is_empty() {
            self.notes.push(format!("left out {unused}, for which the table has no column"));
        }
        if !self.choices.types.is_empty() {
            self.notes.push("--type has no effect, since the table exists".to_owned());
        }
        Ok((mappings, vector))
    }

    /// Gives the last key columns the id, where the user says so or no field has their name.
    fn fill_key(&self, key: &[Column], sources: &mut [Option<Source>]) -> Result<(), PlanError> {
        let is_whole = |column: &Column| {
            matches!(column.cql_type, CqlType::Int | CqlType::BigInt | CqlType::VarInt)
        };
        let ids: Vec<Source> = match &self.choices.id {
            IdChoice::Columns(names) => {
                self.named("--id-column", names)?.into_iter().map(Source::from).collect()
            }
            IdChoice::RowNumbers(first) => vec![Source::RowNumber { first: *first }],
            IdChoice::Guess if sources[..key.len()].last().is_some_and(Option::is_none) => {
                let unused = self
                    .guessed_id()
                    .map(Source::from)
                    .filter(|id| !sources.contains(&Some(id.clone())));
                let numbers =
                    key.last().is_some_and(is_whole).then_some(Source::RowNumber { first: 0 });
                Vec::from_iter(unused.or(numbers))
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
        let found = self.inferred.dimensions;
        let named = all.iter().filter(|(column, _)| {
            normalized(&column.name) == normalized(self.inferred.vector.name())
        });
        let fitting = all.iter().filter(|(_, dimensions)| *dimensions == found || all.len() == 1);
        let (named, fitting): (Vec<_>, Vec<_>) = (named.collect(), fitting.collect());
        let (column, expected) = match (&named[..], &fitting[..]) {
            ([only], _) | (_, [only]) => **only,
            _ if all.is_empty() => return Err(PlanError::NoVectorColumn),
            _ => {
                let names = all.iter().map(|(column, _)| &column.name);
                return Err(PlanError::SeveralVectorColumns(listed(names)));
            }
        };
        if found != expected {
            return Err(PlanError::OtherDimensions {
                column: column.name.clone(),
                found,
                expected,
            });
        }
        Ok(column.clone())
    }
}
