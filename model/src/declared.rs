//! The options of `CREATE INDEX` that shape no graph.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::{DefinitionError, SchemaIndex, excerpt};

/// The values that `target_recall` may have.
pub const TARGET_RECALLS: RangeInclusive<f64> = 0.5..=0.999;

/// What the database itself adds to an index's options.
const ADDED_BY_DATABASE: [&str; 3] = ["class_name", "index_version", "target"];

/// An index's options as they were typed, and what they say of its searches.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeclaredOptions {
    typed: BTreeMap<String, String>,
    target_recall: Option<f64>,
}

impl DeclaredOptions {
    /// Reads the options of an index in the schema.
    pub fn from_schema(schema: &SchemaIndex) -> Result<Self, DefinitionError> {
        let mut typed = schema.options.clone();
        typed.retain(|name, _| !ADDED_BY_DATABASE.contains(&name.as_str()));
        let target = |text: &String| {
            text.trim().parse().ok().filter(|it| TARGET_RECALLS.contains(it)).ok_or_else(|| {
                let (low, high) = TARGET_RECALLS.into_inner();
                let cause = format!("{:?} is not a number from {low} to {high}", excerpt(text));
                DefinitionError::BadOption { option: "target_recall", cause }
            })
        };
        Ok(Self { target_recall: typed.get("target_recall").map(target).transpose()?, typed })
    }

    /// The name and the value of each option.
    pub fn typed(&self) -> &BTreeMap<String, String> {
        &self.typed
    }

    /// The recall that the index is to choose its beam for.
    pub fn target_recall(&self) -> Option<f64> {
        self.target_recall
    }

    /// The LIMIT for which a coordinator asks for this many rows: it multiplies by `oversampling`,
    /// and rounds up.
    pub fn limit_behind(&self, rows: usize) -> usize {
        let factor = self.typed.get("oversampling").and_then(|text| text.trim().parse().ok());
        let factor: f64 = factor.filter(|factor| *factor >= 1.0).unwrap_or(1.0);
        // The slack is for quotients such as 11 / 1.1, which come out just under a whole number.
        ((rows as f64 / factor + 1e-6) as usize).max(1)
    }

    /// Whether the coordinator ranks the rows again, by the table's own vectors.
    pub fn is_rescored(&self) -> bool {
        self.typed.get("rescoring").is_some_and(|flag| flag.trim().eq_ignore_ascii_case("true"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_recovered_from_the_rows_that_a_coordinator_asks_for() {
        for factor in ["1", "1.1", "2.5", "10", "100"] {
            let typed = [("oversampling".to_owned(), factor.to_owned())].into();
            let options = DeclaredOptions { typed, target_recall: None };
            for limit in [1, 3, 10, 77] {
                let rows = (limit as f64 * factor.parse::<f64>().unwrap() - 1e-9).ceil();
                assert_eq!(options.limit_behind(rows as usize), limit, "{factor}");
            }
        }
    }
}
