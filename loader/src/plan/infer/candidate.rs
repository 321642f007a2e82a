//! Finds the vector from the first rows.

use std::collections::{BTreeMap, BTreeSet};

use super::detect::{dimensions, is_vector_name};
use super::nested;
use super::source::VectorSource;
use crate::names::{self, normalized};
use crate::plan::error::PlanError;
use crate::record::{Fields, Value};
use crate::row_error::VectorError;
use crate::vector;

/// A place that holds vectors.
#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) source: VectorSource,
    /// The commonest length, or why no vector there can be read.
    pub(super) dimensions: Result<usize, VectorError>,
}

/// The first rows of the input.
pub(super) struct Sample {
    pub(super) rows: Vec<Fields>,
    /// Every column, in the order met.
    pub(super) names: Vec<String>,
}

impl Sample {
    pub(super) fn new(rows: Vec<Fields>) -> Self {
        let mut headers: Vec<_> = rows.iter().map(|row| &row.header).collect();
        headers.dedup_by(|next, last| next.is(last));
        let mut seen = BTreeSet::new();
        let names = headers.iter().flat_map(|header| header.names());
        let names = names.filter(|name| seen.insert(*name)).cloned().collect();
        Self { rows, names }
    }

    /// The places that hold vectors, the likeliest first. `expected` are the table's own names.
    pub(super) fn candidates(&self, expected: &[&str]) -> Vec<Candidate> {
        let mut found = self.lists();
        found.extend(self.numbered().into_values().filter_map(|names| self.components(names)));
        found.sort_by_cached_key(|Candidate { source, dimensions }| {
            let name = match source {
                VectorSource::Column(name) => name,
                VectorSource::Nested { column, path } => path.last().unwrap_or(column),
                VectorSource::Components(names) => &names[0],
            };
            let is_expected = expected.iter().any(|other| normalized(other) == normalized(name));
            // Elided vectors are the longest of all, and no other column may stand in for them.
            let length = match dimensions {
                Ok(length) => *length,
                Err(error) => usize::from(*error == VectorError::Elided) * usize::MAX,
            };
            std::cmp::Reverse((is_expected, length > 0, is_vector_name(name), length))
        });
        found
    }

    /// The place that `--vector-column` names.
    pub(super) fn chosen(&self, wanted: &[String]) -> Result<Candidate, PlanError> {
        let column = |wanted: &String| {
            let found = names::find(&self.names, |name| name, wanted).cloned();
            found.ok_or_else(|| PlanError::unknown_column("--vector-column", wanted, &self.names))
        };
        let components = |names: Vec<String>| Candidate {
            dimensions: Ok(names.len()),
            source: VectorSource::Components(names),
        };
        let [only] = wanted else {
            return Ok(components(wanted.iter().map(column).collect::<Result<_, _>>()?));
        };
        let name =
            match (column(only), self.numbered().remove(&normalized(only.trim_end_matches('*')))) {
                (Err(_), Some(names)) => return Ok(components(names)),
                (name, _) => name?,
            };
        let is_within = |candidate: &Candidate| matches!(&candidate.source, VectorSource::Nested { column, .. } if *column == name);
        Ok(self.lists().into_iter().find(is_within).unwrap_or_else(|| {
            let values = self.values(&name).filter(|value| vector::may_be_one(value));
            let lengths = values.map(|value| vector::parse(value).map(|vector| vector.len()));
            let dimensions = mode(&lengths.collect::<Vec<_>>());
            Candidate { source: VectorSource::Column(name.clone()), dimensions }
        }))
    }

    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.rows.iter().map(move |row| {
            row.header.position(name).map_or(&Value::Null, |position| &row.values[position])
        })
    }

    /// Columns in which most values are vectors, or hold one.
    fn lists(&self) -> Vec<Candidate> {
        let mut filled: BTreeMap<&str, usize> = BTreeMap::new();
        let mut lengths: BTreeMap<(&str, Vec<String>), Vec<_>> = BTreeMap::new();
        let fields = self.rows.iter().flat_map(Fields::iter);
        for (name, value) in fields.filter(|(_, value)| vector::may_be_one(value)) {
            *filled.entry(name).or_default() += 1;
            let (path, length) = match (dimensions(name, value), || nested::find(value)) {
                (Some(Ok(length)), _) => (Vec::new(), Some(Ok(length))),
                (error, deeper) => {
                    deeper().map_or((Vec::new(), error), |(path, length)| (path, Some(Ok(length))))
                }
            };
            lengths.entry((name, path)).or_default().extend(length);
        }
        lengths.retain(|(name, _), lengths| lengths.len() * 2 >= filled[name]);
        let candidate = |((name, path), lengths): ((&str, Vec<String>), Vec<_>)| Candidate {
            dimensions: mode(&lengths),
            source: match name.to_owned() {
                column if path.is_empty() => VectorSource::Column(column),
                column => VectorSource::Nested { column, path },
            },
        };
        lengths.into_iter().map(candidate).collect()
    }

    /// Runs of columns such as `dim_0`, `dim_1`, in the order of their numbers, by prefix.
    fn numbered(&self) -> BTreeMap<String, Vec<String>> {
        let mut groups: BTreeMap<String, BTreeMap<usize, &String>> = BTreeMap::new();
        for name in &self.names {
            let bare = name.trim_end_matches([']', ')']);
            let prefix = bare.trim_end_matches(|last: char| last.is_ascii_digit());
            if let Ok(number) = bare[prefix.len()..].parse() {
                let prefix = normalized(prefix.trim_end_matches(['[', '(', '.']));
                groups.entry(prefix).or_default().insert(number, name);
            }
        }
        groups.retain(|_, group| {
            let counts_from = |first| group.keys().copied().eq(first..first + group.len());
            group.len() > 1 && (counts_from(0) || counts_from(1))
        });
        let groups = groups.into_iter();
        groups.map(|(prefix, group)| (prefix, group.into_values().cloned().collect())).collect()
    }

    fn components(&self, names: Vec<String>) -> Option<Candidate> {
        let values = names.iter().take(2).flat_map(|name| self.values(name));
        let values: Vec<_> = values.filter(|value| vector::may_be_one(value)).collect();
        let numbers =
            values.iter().filter(|value| vector::component((0, &value.to_text())).is_ok());
        (numbers.count() * 2 > values.len()).then_some(Candidate {
            dimensions: Ok(names.len()),
            source: VectorSource::Components(names),
        })
    }
}

/// Of lengths that are as common, the first met.
fn mode(lengths: &[Result<usize, VectorError>]) -> Result<usize, VectorError> {
    let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
    lengths.iter().flatten().for_each(|length| *counts.entry(*length).or_default() += 1);
    let mode = lengths.iter().flatten().rev().max_by_key(|length| counts[length]);
    let first = || lengths.first().cloned().unwrap_or(Err(VectorError::Missing));
    mode.map_or_else(first, |length| Ok(*length))
}
