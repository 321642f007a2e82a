//! A filter whose values have been read as their columns' types.

use crate::{Filter, IndexDefinition, Operator, Restriction, ValueError, View, excerpt};

/// What a row must satisfy. A null satisfies neither a comparison nor its negation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Predicate {
    /// Every part holds. With no parts, every row passes.
    And(Vec<Predicate>),
    /// At least one part holds.
    Or(Vec<Predicate>),
    /// The part does not hold.
    Not(Box<Predicate>),
    /// A comparison holds.
    Compare(Comparison),
}

/// A comparison of a tuple of columns, often of one, with tuples of values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// Positions among the [`columns`](IndexDefinition::columns) of the index that is searched.
    pub columns: Vec<usize>,
    /// What is compared of each of the columns.
    pub view: View,
    /// How the tuples are compared, which is lexicographically.
    pub operator: Operator,
    /// The right-hand tuples, with a sort key for each column. Only `IN` has more than one.
    pub tuples: Vec<Vec<Vec<u8>>>,
}

/// Why a filter makes no predicate for an index.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum BindError {
    #[error("the index cannot filter on column {0:?} in this way")]
    UnknownColumn(String),
    #[error("in the filter on column {column:?}: {cause}")]
    Value { column: String, cause: ValueError },
}

impl Predicate {
    /// The predicate that every row satisfies.
    pub const TRUE: Self = Self::And(Vec::new());
}

impl Filter {
    /// Reads the filter's values as the types of the index's columns.
    pub fn bind(&self, index: &IndexDefinition) -> Result<Predicate, BindError> {
        let parts = self.restrictions.iter().map(|each| bind(each, index).map(Predicate::Compare));
        Ok(Predicate::And(parts.collect::<Result<_, _>>()?))
    }
}

/// Tuples with a null are left out, since no row can satisfy them.
fn bind(restriction: &Restriction, index: &IndexDefinition) -> Result<Comparison, BindError> {
    let find = |name: &String| {
        index.field(name, restriction.view()).ok_or_else(|| BindError::UnknownColumn(excerpt(name)))
    };
    let (columns, fields): (Vec<_>, Vec<_>) =
        restriction.columns().iter().map(find).collect::<Result<_, _>>()?;
    let mut tuples = Vec::new();
    for values in restriction.tuples() {
        let mut tuple = Vec::with_capacity(fields.len());
        for (field, json) in fields.iter().zip(values) {
            let invalid = |cause| BindError::Value { column: field.column().name.clone(), cause };
            if let Some(wire) = field.term_type().parse_json(json).map_err(invalid)? {
                tuple.push(field.sort_key(&wire).map_err(invalid)?);
            }
        }
        tuples.extend((tuple.len() == values.len()).then_some(tuple));
    }
    Ok(Comparison { columns, view: fields[0].view(), operator: restriction.operator(), tuples })
}
