//! Finds the vector from the first rows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::detect::{self, is_vector_name};
use super::source::VectorSource;
use crate::names::normalized;
use crate::plan::error::{PlanError, resolve};
use crate::record::{Fields, Value};
use crate::row_error::VectorError;
use crate::vector;

/// A place that holds vectors.
#[derive(Clone, Debug)]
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
    /// As `--float-bits` gives it.
    float_bits: Option<usize>,
}

impl Sample {
    pub(super) fn new(rows: Vec<Fields>, float_bits: Option<usize>) -> Self {
        let headers = rows.iter().map(|row| &row.header).dedup_by(|last, next| last.is(next));
        let names = headers.flat_map(|header| header.names()).unique().cloned().collect();
        Self { rows, names, float_bits }
    }

    /// The places that hold vectors, the likeliest first. `expected` are the table's own names.
    pub(super) fn candidates(&self, expected: &[&str]) -> Vec<Candidate> {
        let numbered = self.numbered().into_values().filter(|names| self.are_numbers(names));
        let places = self.lists().into_iter().map(|place| vec![place]).chain(numbered);
        let mut found: Vec<_> = places.map(|columns| self.measure(columns)).collect();
        found.sort_by_cached_key(|Candidate { source, dimensions }| {
            let place = source.columns[0].as_str();
            let name = place.rsplit('.').next().filter(|_| source.is_path).unwrap_or(place);
            let is_expected = expected.iter().any(|other| normalized(other) == normalized(name));
            // Elided vectors are the longest of all, and no other column may stand in for them.
            let length = match dimensions {
                Ok(length) => *length,
                Err(error) => usize::from(*error == VectorError::Elided) * usize::MAX,
            };
            // Words and ids such as `clip` are base64 of unknown width too.
            let is_packed = *dimensions == Err(VectorError::UnknownWidth);
            let is_vector = length > 0 || (is_packed && self.is_surely_packed(name, place));
            let is_named = is_vector_name(name);
            let by_name = (is_named, is_named && !source.is_path);
            std::cmp::Reverse((is_expected, is_vector, by_name, length, is_packed))
        });
        found
    }

    /// Whether a place is called an embedding outright, and holds more than any word or hash.
    fn is_surely_packed(&self, name: &str, place: &str) -> bool {
        const LONGEST_HASH_BYTES: usize = 96;
        let is_long = |value: Cow<'_, Value>| {
            vector::packed(&value).is_some_and(|bytes| bytes.len() > LONGEST_HASH_BYTES)
        };
        ["embedding", "vector", "emb", "vec"].iter().any(|end| normalized(name).ends_with(end))
            && self.values(place).any(is_long)
    }

    /// The place that `--vector-column` names.
    pub(super) fn chosen(&self, wanted: &[String]) -> Result<Vec<String>, PlanError> {
        let found = resolve("--vector-column", wanted, &self.names, |name| name);
        let found = found.map(|names| Vec::from_iter(names.into_iter().cloned()));
        let [only] = wanted else { return found };
        match (found, self.numbered().remove(&normalized(only.trim_end_matches('*')))) {
            (Ok(names), _) => {
                let inside = format!("{}.", names[0]);
                let is_inside = |it: &String| it.starts_with(&inside) && !self.names.contains(it);
                Ok(self.lists().into_iter().find(is_inside).map_or(names, |path| vec![path]))
            }
            (_, Some(names)) => Ok(names),
            _ if self.values(only).next().is_some() => Ok(wanted.to_vec()),
            (unknown, _) => unknown,
        }
    }

    pub(super) fn measure(&self, columns: Vec<String>) -> Candidate {
        let values = || self.values(&columns[0]);
        let bits = self.float_bits.map_or_else(|| vector::float_bits(values()), Ok);
        let lengths = |bits| values().map(move |value| Ok(vector::parse(&value, bits)?.len()));
        let dimensions = match columns.len() {
            1 => bits.clone().and_then(|bits| mode(&Vec::from_iter(lengths(bits)))),
            components => Ok(components),
        };
        let (is_path, float_bits) = (!self.names.contains(&columns[0]), bits.unwrap_or(32));
        Candidate { source: VectorSource { columns, is_path, float_bits }, dimensions }
    }

    /// The values of a column or at a dotted path, without those that are missing.
    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = Cow<'_, Value>> {
        self.rows.iter().map(|row| row.get(name)).filter(|value| value.is_filled())
    }

    /// Columns, and paths into them, at which most values are vectors.
    fn lists(&self) -> Vec<String> {
        let fields = self.rows.iter().flat_map(Fields::iter).filter(|(_, it)| it.is_filled());
        let filled = fields.clone().counts_by(|(name, _)| name);
        let places = fields.filter_map(|(name, value)| {
            let place = detect::longest(name, value).map(|(path, _)| path);
            Some((name, place.or_else(|| detect::dimensions(name, value).map(|_| name.into()))?))
        });
        let usual =
            places.counts().into_iter().filter(|((name, _), count)| count * 2 >= filled[name]);
        usual.sorted().map(|((_, place), _)| place).collect()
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

    fn are_numbers(&self, names: &[String]) -> bool {
        let values: Vec<_> = names.iter().take(2).flat_map(|name| self.values(name)).collect();
        let numbers =
            values.iter().filter(|value| vector::component((0, &value.to_text())).is_ok());
        numbers.count() * 2 > values.len()
    }
}

/// Of lengths that are as common, the first met.
fn mode(lengths: &[Result<usize, VectorError>]) -> Result<usize, VectorError> {
    let counts = lengths.iter().flatten().counts();
    let mode = lengths.iter().flatten().rev().max_by_key(|length| counts[length]);
    let first = || lengths.first().cloned().unwrap_or(Err(VectorError::Missing));
    mode.map_or_else(first, |length| Ok(*length))
}
