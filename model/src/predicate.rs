//! A filter whose values have been read as their columns' types.

use serde_json::value::RawValue;

use crate::{
    CqlType, Field, Filter, IndexDefinition, KeyTest, Operator, Restriction, Test, ValueError,
    View, excerpt,
};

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
    /// The column at this position is null, as its field in this view shows.
    IsNull(usize, View),
    /// The row's key passes a test.
    Key(KeyTest),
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
        self.bind_with(index, &|column, _| Err(BindError::UnknownColumn(excerpt(column))))
    }

    /// Like [`bind`](Self::bind), with `words` to give the rows whose column has the terms of a text.
    pub fn bind_with<E: From<BindError>>(
        &self,
        index: &IndexDefinition,
        words: &impl Fn(&str, &str) -> Result<Predicate, E>,
    ) -> Result<Predicate, E> {
        let mut parts = bind_all(&self.restrictions, index, words)?;
        parts.extend(self.decimal_partitions(index).into_iter().map(Predicate::Key));
        Ok(Predicate::And(parts))
    }

    /// Equalities on the whole partition key name partitions, and those differ by their bytes: 2.5
    /// is not 2.50. Every other restriction goes by value, as does a number that has lost its scale.
    fn decimal_partitions(&self, index: &IndexDefinition) -> Vec<KeyTest> {
        let columns = &index.key_columns[..index.partition_key_length()];
        if !columns.iter().any(|column| column.cql_type.has_decimal())
            || !columns.iter().all(|column| self.has_equality(&column.name))
        {
            return Vec::new();
        }
        let test = |restriction: &Restriction, at: usize| {
            let position = columns.iter().position(|it| it.name == restriction.columns()[at])?;
            let of = Some(&columns[position].cql_type).filter(|of| of.has_decimal())?;
            let values = || restriction.tuples().map(|tuple| &*tuple[at]);
            let wires = values().filter_map(|json| of.parse_json(json).ok()?);
            values()
                .all(|it| of.states_scales(it))
                .then(|| KeyTest::Bytes(position, wires.collect()))
        };
        let equalities = self.restrictions.iter().filter(|it| it.is_equality());
        equalities
            .flat_map(|it| (0..it.columns().len()).filter_map(move |at| test(it, at)))
            .collect()
    }
}

fn bind_all<E: From<BindError>>(
    restrictions: &[Restriction],
    index: &IndexDefinition,
    words: &impl Fn(&str, &str) -> Result<Predicate, E>,
) -> Result<Vec<Predicate>, E> {
    let is_null = |name: &str| {
        let (position, field) =
            index.any_field(name).ok_or_else(|| BindError::UnknownColumn(excerpt(name)))?;
        Ok::<_, BindError>(Predicate::IsNull(position, field.view()))
    };
    let bind = |it: &Restriction| {
        Ok(match it.test() {
            Test::Holds => Predicate::Compare(bind(it, index)?),
            Test::Fails => Predicate::Not(Predicate::Compare(bind(it, index)?).into()),
            Test::IsNull => is_null(&it.columns()[0])?,
            Test::IsNotNull => Predicate::Not(is_null(&it.columns()[0])?.into()),
            Test::Words(text) => words(&it.columns()[0], text)?,
            Test::AnyOf(branches) => {
                let each = branches.iter().map(|it| bind_all(it, index, words).map(Predicate::And));
                Predicate::Or(each.collect::<Result<_, E>>()?)
            }
        })
    };
    restrictions.iter().map(bind).collect()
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
            if let Some(wire) = operand(field, restriction.operator(), json).map_err(invalid)? {
                tuple.push(field.sort_key(&wire).map_err(invalid)?);
            }
        }
        tuples.extend((tuple.len() == values.len()).then_some(tuple));
    }
    Ok(Comparison { columns, view: fields[0].view(), operator: restriction.operator(), tuples })
}

/// The wire bytes of a value on the right, or `None` for a null.
///
/// JSON has no infinity, so ScyllaDB sends a null for it, as do many libraries. As a bound of a
/// floating-point column, a null is taken for the infinity that leaves that end of the range open.
fn operand(
    field: &Field,
    operator: Operator,
    json: &RawValue,
) -> Result<Option<Vec<u8>>, ValueError> {
    let of = field.term_type();
    let is_infinite = json.get() == "null" && matches!(of, CqlType::Float | CqlType::Double);
    match operator {
        Operator::Less | Operator::LessOrEqual if is_infinite => {
            of.parse_text("Infinity").map(Some)
        }
        Operator::Greater | Operator::GreaterOrEqual if is_infinite => {
            of.parse_text("-Infinity").map(Some)
        }
        _ => of.parse_json(json),
    }
}
