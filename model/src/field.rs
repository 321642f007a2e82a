//! What a filter tests of a column: its value or its elements, as they are or folded.

use serde::Deserialize;

use crate::{Column, ColumnKind, CqlType, Folding, ValueError};

/// The part of a column that is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The value itself.
    #[default]
    Whole,
    /// Each element of a set or a list, or each value of a map, as for `CONTAINS`.
    Values,
    /// Each key of a map, as for `CONTAINS KEY`.
    Keys,
    /// Each key of a map with its value, as for `m[?] = ?`.
    Entries,
    /// The token of the partition key that the column is part of.
    Token,
}

impl Part {
    /// Whether a row can have any number of them. It passes a comparison if one of them does.
    pub fn is_plural(self) -> bool {
        matches!(self, Self::Values | Self::Keys | Self::Entries)
    }
}

/// A way to look at a column. The default is its value as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View {
    /// What is compared.
    pub part: Part,
    /// What the comparison overlooks.
    pub folding: Folding,
}

impl From<Part> for View {
    fn from(part: Part) -> Self {
        Self { part, folding: Folding::default() }
    }
}

/// A column in one view. The view turns each value into *terms*, which filters compare.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    column: Column,
    view: View,
    term_type: CqlType,
}

impl Field {
    /// The column's value as it is.
    pub fn plain(column: Column) -> Self {
        Self { term_type: column.cql_type.clone(), column, view: View::default() }
    }

    /// The column in a view, unless it has no such part. Folding that its type ignores is dropped.
    pub fn new(column: &Column, View { part, folding }: View) -> Option<Self> {
        use CqlType::{List, Map, Set};
        let term_type = match (part, &column.cql_type) {
            (Part::Whole, whole) if !column.is_multi_cell => whole.clone(),
            (Part::Values, List(of) | Set(of) | Map(_, of)) | (Part::Keys, Map(of, _)) => {
                *of.clone()
            }
            (Part::Entries, Map(key, value)) => CqlType::Tuple(vec![*key.clone(), *value.clone()]),
            (Part::Token, _) if column.kind == ColumnKind::Partition => CqlType::BigInt,
            _ => return None,
        };
        let view = View { part, folding: folding.for_type(&term_type) };
        Some(Self { column: column.clone(), view, term_type })
    }

    /// What an index that lists a column can filter on: every part that it has, unfolded.
    pub fn all_of(column: &Column) -> impl Iterator<Item = Self> + Clone {
        let parts = [Part::Whole, Part::Values, Part::Keys, Part::Entries];
        parts.into_iter().filter_map(|part| Self::new(column, part.into()))
    }

    /// The column that is looked at.
    pub fn column(&self) -> &Column {
        &self.column
    }

    /// How the column is looked at.
    pub fn view(&self) -> View {
        self.view
    }

    /// The type of the terms. A map's entry is a tuple of its key and its value.
    pub fn term_type(&self) -> &CqlType {
        &self.term_type
    }

    /// The [sort key](CqlType::write_sort_key) of one term, given its wire bytes.
    pub fn sort_key(&self, term: &[u8]) -> Result<Vec<u8>, ValueError> {
        let mut key = Vec::with_capacity(term.len() + 16);
        self.term_type.write_sort_key(&self.view.folding.apply(term), &mut key).map(|()| key)
    }

    /// The sort keys of the terms of a value of the column: ascending, and each once.
    pub fn sort_keys(&self, wire: &[u8]) -> Result<Vec<Vec<u8>>, ValueError> {
        let terms = self.column.cql_type.terms(self.view.part, wire)?;
        let mut keys = terms.iter().map(|it| self.sort_key(it)).collect::<Result<Vec<_>, _>>()?;
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }
}
