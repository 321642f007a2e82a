//! Finds the vector from the first rows.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::detect::{self, is_vector_name};
use super::source::VectorSource;
use crate::names::{self, normalized};
use crate::plan::error::PlanError;
use crate::record::{Fields, Value};
use crate::row_error::VectorError;
use crate::vector;

/// A place that holds vectors.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) source: VectorSource,
    /// The commonest length, or why no vector there can be read.
    pub(super) dimensions: Result<usize, VectorError>,
    /// The width of floats that are written as bytes.
    pub(super) float_bits: Result<usize, VectorError>,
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
        let mut headers: Vec<_> = rows.iter().map(|row| &row.header).collect();
        headers.dedup_by(|next, last| next.is(last));
        let mut seen = BTreeSet::new();
        let names = headers.iter().flat_map(|header| header.names());
        let names = names.filter(|name| seen.insert(*name)).cloned().collect();
        Self { rows, names, float_bits }
    }

    /// The places that hold vectors, the likeliest first. `expected` are the table's own names.
    pub(super) fn candidates(&self, expected: &[&str]) -> Vec<Candidate> {
        let numbered = self.numbered().into_values().filter(|names| self.are_numbers(names));
        let sources = self.lists().into_iter().chain(numbered.map(VectorSource::Components));
        let mut found: Vec<_> = sources.map(|source| self.measure(source)).collect();
        found.sort_by_cached_key(|Candidate { source, dimensions, .. }| {
            let (name, is_nested) = match source {
                VectorSource::Nested(path) => (path.rsplit('.').next().unwrap_or(path), true),
                _ => (source.columns()[0].as_str(), false),
            };
            let is_expected = expected.iter().any(|other| normalized(other) == normalized(name));
            // Elided vectors are the longest of all, and no other column may stand in for them.
            let length = match dimensions {
                Ok(length) => *length,
                Err(error) => usize::from(*error == VectorError::Elided) * usize::MAX,
            };
            // Words and ids such as `clip` are base64 of unknown width too.
            let is_packed = *dimensions == Err(VectorError::UnknownWidth);
            let is_vector = length > 0 || (is_packed && self.is_surely_packed(name, source));
            let is_named = is_vector_name(name);
            let by_name = (is_named, is_named && !is_nested);
            std::cmp::Reverse((is_expected, is_vector, by_name, length, is_packed))
        });
        found
    }

    /// Whether a place is called an embedding outright, and holds more than any word or hash.
    fn is_surely_packed(&self, name: &str, source: &VectorSource) -> bool {
        const LONGEST_HASH_BYTES: usize = 96;
        let is_long = |value: Cow<'_, Value>| {
            vector::packed(&value).is_some_and(|bytes| bytes.len() > LONGEST_HASH_BYTES)
        };
        ["embedding", "vector", "emb", "vec"].iter().any(|end| normalized(name).ends_with(end))
            && self.values(&source.columns()[0]).any(is_long)
    }

    /// The place that `--vector-column` names.
    pub(super) fn chosen(&self, wanted: &[String]) -> Result<VectorSource, PlanError> {
        let column = |wanted: &String| {
            let found = names::find(&self.names, |name| name, wanted).cloned();
            found.ok_or_else(|| PlanError::unknown_column("--vector-column", wanted, &self.names))
        };
        let [only] = wanted else {
            return wanted
                .iter()
                .map(column)
                .collect::<Result<_, _>>()
                .map(VectorSource::Components);
        };
        let name =
            match (column(only), self.numbered().remove(&normalized(only.trim_end_matches('*')))) {
                (Err(_), Some(names)) => return Ok(VectorSource::Components(names)),
                (Err(_), _) if self.values(only).next().is_some() => {
                    return Ok(VectorSource::Nested(only.clone()));
                }
                (name, _) => name?,
            };
        let inside = format!("{name}.");
        let is_inside =
            |source: &_| matches!(source, VectorSource::Nested(path) if path.starts_with(&inside));
        Ok(self.lists().into_iter().find(is_inside).unwrap_or(VectorSource::Column(name)))
    }

    pub(super) fn measure(&self, source: VectorSource) -> Candidate {
        if let VectorSource::Components(names) = &source {
            return Candidate { dimensions: Ok(names.len()), float_bits: Ok(32), source };
        }
        let values = || self.values(&source.columns()[0]);
        let float_bits = self.float_bits.map_or_else(|| vector::float_bits(values()), Ok);
        let lengths = |bits| values().map(move |value| Ok(vector::parse(&value, bits)?.len()));
        let dimensions = float_bits.clone().and_then(|bits| mode(&Vec::from_iter(lengths(bits))));
        Candidate { source, dimensions, float_bits }
    }

    /// The values of a column or at a dotted path, without those that are missing.
    pub(super) fn values(&self, name: &str) -> impl Iterator<Item = Cow<'_, Value>> {
        self.rows.iter().map(|row| row.get(name)).filter(|value| vector::may_be_one(value))
    }

    /// Columns, and paths into them, at which most values are vectors.
    fn lists(&self) -> Vec<VectorSource> {
        let (mut filled, mut found) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
        let fields = self.rows.iter().flat_map(Fields::iter);
        for (name, value) in fields.filter(|(_, value)| vector::may_be_one(value)) {
            *filled.entry(name).or_default() += 1;
            let length = detect::dimensions(name, value);
            let deeper =
                if matches!(length, Some(Ok(_))) { None } else { detect::nested(name, value) };
            let source = deeper.map(|(path, _)| VectorSource::Nested(path));
            if let Some(source) = source.or(length.map(|_| VectorSource::Column(name.to_owned()))) {
                *found.entry((name, source)).or_default() += 1;
            }
        }
        found.retain(|(name, _), count| *count * 2 >= filled[name]);
        found.into_keys().map(|(_, source)| source).collect()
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
    let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
    lengths.iter().flatten().for_each(|length| *counts.entry(*length).or_default() += 1);
    let mode = lengths.iter().flatten().rev().max_by_key(|length| counts[length]);
    let first = || lengths.first().cloned().unwrap_or(Err(VectorError::Missing));
    mode.map_or_else(first, |length| Ok(*length))
}
