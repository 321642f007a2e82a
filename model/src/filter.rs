//! A WHERE clause, as a coordinator sends it.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::value::excerpt;
use crate::{Folding, Part, View};

/// Restrictions that must all hold.
///
/// Values stay JSON until an index gives their columns' types, and may nest only as deep as those.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Filter {
    /// Empty if the query has no WHERE clause.
    #[serde(deserialize_with = "restrictions")]
    pub restrictions: Vec<Restriction>,
    /// Whether the query says ALLOW FILTERING.
    #[serde(default)]
    pub allow_filtering: bool,
}

impl Filter {
    /// Two bounds on each column of the widest key, and a little more.
    pub const MAX_RESTRICTIONS: usize = 512;
    /// The most columns in one tuple, which is the most in a primary key.
    pub const MAX_COLUMNS: usize = 255;
    /// The most mentions of columns in all the restrictions together.
    pub const MAX_MENTIONS: usize = 1024;
    /// The most values in all the restrictions together.
    pub const MAX_VALUES: usize = 65_535;

    /// Whether [binding](Self::bind) the filter may take over a millisecond or so.
    pub fn is_long(&self) -> bool {
        /// More values than this take a while to read and to look up.
        const MANY_VALUES: usize = 256;
        /// Converting a long number takes quadratic time.
        const MANY_BYTES: usize = 16 << 10;

        let values = self.restrictions.iter().flat_map(Restriction::values);
        let lengths = values.map(|value| value.get().len());
        lengths.clone().count() > MANY_VALUES || lengths.sum::<usize>() > MANY_BYTES
    }

    /// Whether a column's own value is restricted with `=` or `IN`, alone or in a tuple.
    pub fn has_equality(&self, column: &str) -> bool {
        let equalities = self.restrictions.iter().filter(|each| each.is_equality());
        equalities.flat_map(|each| &each.columns).any(|name| name == column)
    }

    /// The name of every restricted column, once for each mention.
    pub fn columns(&self) -> impl Iterator<Item = &str> + Clone {
        self.restrictions.iter().flat_map(|restriction| &restriction.columns).map(String::as_str)
    }
}

/// How columns are compared with values. `=` is `IN` with one choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `=` or `IN`.
    In,
    /// `<`.
    Less,
    /// `<=`.
    LessOrEqual,
    /// `>`.
    Greater,
    /// `>=`.
    GreaterOrEqual,
}

/// A comparison of a tuple of columns, often of one, with tuples of values.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "WireRestriction")]
pub struct Restriction {
    operator: Operator,
    columns: Vec<String>,
    view: View,
    values: Vec<Box<RawValue>>,
}

impl Restriction {
    /// The comparison. Tuples are compared lexicographically.
    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// The names of the columns; never empty.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// What is compared of the column. A tuple of columns is always compared as it is.
    pub fn view(&self) -> View {
        self.view
    }

    /// Whether it names the very values that its columns may have.
    pub fn is_equality(&self) -> bool {
        self.operator == Operator::In && self.view == View::default()
    }

    /// The values of all the right-hand tuples, one tuple after another.
    pub fn values(&self) -> &[Box<RawValue>] {
        &self.values
    }

    /// The right-hand tuples, each with a value for each column. Only `IN` has more than one, and
    /// there is none where the coordinator sent a null in place of a tuple or a list.
    pub fn tuples(&self) -> impl Iterator<Item = &[Box<RawValue>]> {
        self.values.chunks(self.columns.len())
    }
}

#[derive(Deserialize)]
struct WireRestriction {
    r#type: String,
    lhs: Box<RawValue>,
    rhs: Box<RawValue>,
}

/// An lhs that says how to look at its column, which ScyllaDB's contract has no words for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WireField {
    column: String,
    #[serde(default)]
    part: Part,
    #[serde(default)]
    folding: Folding,
}

#[derive(Debug, thiserror::Error)]
enum Malformed {
    #[error("`{0}` is not an operator; use ==, <, <=, >, >= or IN, or a tuple form such as ()==()")]
    Operator(String),
    #[error("the lhs of `{0}` must be the name of a column")]
    Name(String),
    #[error("the lhs of `{0}` names no part of a column: {1}")]
    Field(String, String),
    #[error("the lhs of `{0}` must be an array of 1 to {max} column names", max = Filter::MAX_COLUMNS)]
    Names(String),
    #[error("the rhs of `{0}` must be an array of at most {max} values", max = Filter::MAX_VALUES)]
    List(String),
    #[error("each tuple on the rhs of `{0}` must be an array with one value for each column")]
    Tuple(String),
    #[error("a filter may hold at most {} values", Filter::MAX_VALUES)]
    TooManyValues,
}

impl TryFrom<WireRestriction> for Restriction {
    type Error = Malformed;

    fn try_from(
        WireRestriction { r#type: name, lhs, rhs }: WireRestriction,
    ) -> Result<Self, Malformed> {
        let of_tuples = name.strip_prefix("()").and_then(|rest| rest.strip_suffix("()"));
        let symbol = of_tuples.unwrap_or(&name);
        let operator = match symbol {
            "==" | "IN" => Operator::In,
            "<" => Operator::Less,
            "<=" => Operator::LessOrEqual,
            ">" => Operator::Greater,
            ">=" => Operator::GreaterOrEqual,
            _ => return Err(Malformed::Operator(excerpt(&name))),
        };
        let choices = match symbol {
            "IN" if rhs.get() == "null" => Vec::new(),
            "IN" => array(&rhs, Filter::MAX_VALUES).ok_or_else(|| Malformed::List(name.clone()))?,
            _ => vec![rhs],
        };
        let view = View::default();
        if of_tuples.is_none() && lhs.get().starts_with('{') {
            let WireField { column, part, folding } = serde_json::from_str(lhs.get())
                .map_err(|cause| Malformed::Field(name, excerpt(&cause.to_string())))?;
            let view = View { part, folding };
            return Ok(Self { operator, columns: vec![column], view, values: choices });
        }
        if of_tuples.is_none() {
            let column = serde_json::from_str(lhs.get()).map_err(|_| Malformed::Name(name))?;
            return Ok(Self { operator, columns: vec![column], view, values: choices });
        }
        let columns: Vec<String> = array(&lhs, Filter::MAX_COLUMNS)
            .filter(|columns| !columns.is_empty())
            .ok_or_else(|| Malformed::Names(name.clone()))?;
        let mut values = Vec::new();
        for choice in choices.iter().filter(|choice| choice.get() != "null") {
            let tuple = array(choice, columns.len()).filter(|tuple| tuple.len() == columns.len());
            values.append(&mut tuple.ok_or_else(|| Malformed::Tuple(name.clone()))?);
            if values.len() > Filter::MAX_VALUES {
                return Err(Malformed::TooManyValues);
            }
        }
        Ok(Self { operator, columns, view, values })
    }
}

/// Reads an array, and gives up as soon as it is longer than `most`.
fn array<'a, T: Deserialize<'a>>(json: &'a RawValue, most: usize) -> Option<Vec<T>> {
    let admit = |all: &[T]| if all.len() > most { Err(String::new()) } else { Ok(()) };
    json.deserialize_seq(Limited { admit, all: Vec::new() }).ok()
}

fn restrictions<'a, D: Deserializer<'a>>(json: D) -> Result<Vec<Restriction>, D::Error> {
    let admit = |all: &[Restriction]| {
        if all.len() > Filter::MAX_RESTRICTIONS {
            Err(format!("a filter may hold at most {} restrictions", Filter::MAX_RESTRICTIONS))
        } else if all.iter().map(|each| each.columns.len()).sum::<usize>() > Filter::MAX_MENTIONS {
            Err(format!("a filter may mention columns at most {} times", Filter::MAX_MENTIONS))
        } else if all.iter().map(|each| each.values.len()).sum::<usize>() > Filter::MAX_VALUES {
            Err(Malformed::TooManyValues.to_string())
        } else {
            Ok(())
        }
    };
    json.deserialize_seq(Limited { admit, all: Vec::new() })
}

/// Collects an array, asking after each element whether it is still within its limits.
struct Limited<T, F> {
    admit: F,
    all: Vec<T>,
}

impl<'a, T: Deserialize<'a>, F: Fn(&[T]) -> Result<(), String>> Visitor<'a> for Limited<T, F> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut elements: A) -> Result<Vec<T>, A::Error> {
        while let Some(element) = elements.next_element()? {
            self.all.push(element);
            (self.admit)(&self.all).map_err(A::Error::custom)?;
        }
        Ok(self.all)
    }
}
