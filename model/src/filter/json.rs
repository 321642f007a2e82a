//! Reading restrictions from JSON, within the limits of a filter.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Filter, Operator, Restriction, Test, flatten};
use crate::value::excerpt;
use crate::{Folding, Part, View};

#[derive(Deserialize)]
pub(super) struct WireRestriction {
    r#type: String,
    #[serde(default, deserialize_with = "even_null")]
    lhs: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "even_null")]
    rhs: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "branches")]
    any: Vec<Branch>,
}

#[derive(Deserialize)]
struct Branch(#[serde(deserialize_with = "restrictions")] Vec<Restriction>);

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
pub(super) enum Malformed {
    #[error("missing field `{0}`")]
    Missing(&'static str),
    #[error("the rhs of `:` must be a text")]
    Text,
    #[error("`OR` needs `any`: an array of arrays of restrictions, of which none is empty")]
    Branches,
    #[error(
        "`{0}` is not an operator; use ==, !=, <, <=, >, >=, IN, NOT IN, IS NULL, IS NOT NULL, :, OR, or a tuple form such as ()==()"
    )]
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
        WireRestriction { r#type: name, lhs, rhs, any }: WireRestriction,
    ) -> Result<Self, Malformed> {
        let of = |test, columns| Self {
            test,
            operator: Operator::In,
            columns,
            view: View::default(),
            values: Vec::new(),
        };
        if name == "OR" {
            let branches: Vec<_> = any.into_iter().map(|branch| branch.0).collect();
            let is_sound = !branches.is_empty() && branches.iter().all(|it| !it.is_empty());
            return is_sound
                .then(|| of(Test::AnyOf(branches), Vec::new()))
                .ok_or(Malformed::Branches);
        }
        let (lhs, rhs) =
            (lhs.ok_or(Malformed::Missing("lhs"))?, rhs.ok_or(Malformed::Missing("rhs")));
        let test = match &*name {
            "IS NULL" => Test::IsNull,
            "IS NOT NULL" => Test::IsNotNull,
            ":" => Test::Words(serde_json::from_str(rhs?.get()).or(Err(Malformed::Text))?),
            _ => return Self::comparison(name, &lhs, rhs?),
        };
        Ok(of(test, vec![serde_json::from_str(lhs.get()).or(Err(Malformed::Name(name)))?]))
    }
}

impl Restriction {
    fn comparison(name: String, lhs: &RawValue, rhs: Box<RawValue>) -> Result<Self, Malformed> {
        let of_tuples = name.strip_prefix("()").and_then(|rest| rest.strip_suffix("()"));
        let (test, symbol) = match of_tuples.unwrap_or(&name) {
            "!=" => (Test::Fails, "=="),
            "NOT IN" => (Test::Fails, "IN"),
            symbol => (Test::Holds, symbol),
        };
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
            return Ok(Self { test, operator, columns: vec![column], view, values: choices });
        }
        if of_tuples.is_none() {
            let column = serde_json::from_str(lhs.get()).map_err(|_| Malformed::Name(name))?;
            return Ok(Self { test, operator, columns: vec![column], view, values: choices });
        }
        let columns: Vec<String> = array(lhs, Filter::MAX_COLUMNS)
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
        Ok(Self { test, operator, columns, view, values })
    }
}

/// Reads an array, and gives up as soon as it is longer than `most`.
fn array<'a, T: Deserialize<'a>>(json: &'a RawValue, most: usize) -> Option<Vec<T>> {
    let admit = |all: &[T]| if all.len() > most { Err(String::new()) } else { Ok(()) };
    json.deserialize_seq(Limited { admit, all: Vec::new() }).ok()
}

fn even_null<'a, D: Deserializer<'a>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(json).map(Some)
}

pub(super) fn restrictions<'a, D: Deserializer<'a>>(json: D) -> Result<Vec<Restriction>, D::Error> {
    json.deserialize_seq(Limited {
        admit: |all: &[_]| check_limits(&flatten(all)),
        all: Vec::new(),
    })
}

fn branches<'a, D: Deserializer<'a>>(json: D) -> Result<Vec<Branch>, D::Error> {
    let admit = |all: &[Branch]| match all.last() {
        Some(Branch(last)) if last.is_empty() => Err(Malformed::Branches.to_string()),
        _ => check_limits(&Vec::from_iter(all.iter().flat_map(|branch| flatten(&branch.0)))),
    };
    json.deserialize_seq(Limited { admit, all: Vec::new() })
}

fn check_limits(all: &[&Restriction]) -> Result<(), String> {
    let total = |count: fn(&Restriction) -> usize| all.iter().map(|it| count(it)).sum::<usize>();
    if all.len() > Filter::MAX_RESTRICTIONS {
        Err(format!("a filter may hold at most {} restrictions", Filter::MAX_RESTRICTIONS))
    } else if total(|it| it.columns.len()) > Filter::MAX_MENTIONS {
        Err(format!("a filter may mention columns at most {} times", Filter::MAX_MENTIONS))
    } else if total(|it| it.values.len()) > Filter::MAX_VALUES {
        Err(Malformed::TooManyValues.to_string())
    } else if total(|it| matches!(it.test, Test::Words(_)).into()) > Filter::MAX_WORD_TESTS {
        Err(format!(
            "a filter may look for words with `:` at most {} times",
            Filter::MAX_WORD_TESTS
        ))
    } else {
        Ok(())
    }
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
