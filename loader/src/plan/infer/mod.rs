//! Schema inference: the vector and the id from the first rows, and the types from all of them.
//!
//! Types taken from a sample would reject the row, a million down, that first has a fraction.

mod candidate;
mod detect;
mod nested;
mod profile;
mod source;

use std::collections::{HashMap, HashSet};

use self::candidate::{Candidate, Sample};
pub(crate) use self::profile::Profile;
pub(crate) use self::source::{VectorReader, VectorSource};
use crate::choices::Choices;
use crate::input::Input;
use crate::limits::{MAX_COLUMNS, MAX_DIMENSIONS};
use crate::literal::{DecimalMark, Notation};
use crate::names::{PANDAS_INDEX, excerpt, listed, normalized};
use crate::plan::error::PlanError;
use crate::record::{Fields, Value};
use crate::row_error::RowError;

const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 16 << 20;

/// Names that mean an id, the surest first.
const ID_NAMES: [&str; 2] = ["id", "customid"];
/// Names that mean an id if no value repeats.
const LIKELY_ID_NAMES: [&str; 7] = ["key", "pk", "uuid", "guid", "sku", "docid", "rowid"];

/// What the input holds.
pub(crate) struct InferredSchema {
    pub(crate) rows: u64,
    pub(crate) vector: VectorSource,
    pub(crate) dimensions: usize,
    /// The columns beside the vector, in the order met.
    pub(crate) fields: Vec<Field>,
    /// The name of the field that seems to be the id.
    pub(crate) id: Option<String>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) profile: Profile,
    pub(crate) notation: Notation,
}

impl InferredSchema {
    /// `expected` are the vector columns of the table, if it exists.
    pub(crate) fn infer(
        input: &Input,
        choices: &Choices,
        expected: &[&str],
        progress: &dyn Fn(u64),
    ) -> Result<Self, PlanError> {
        let mut notes = input.notes.clone();
        let sample = sample(input)?;
        let (vector, dimensions) = find_vector(&sample, choices, expected, &mut notes)?;
        let is_bytes = |value: &Value| matches!(value, Value::Bytes(_));
        if matches!(&vector, VectorSource::Column(name) if sample.values(name).any(is_bytes)) {
            notes.push(format!(
                "the bytes in {vector} are read as {dimensions} floats of 32 or 64 bits; \
                 if they have 16, save them as a list"
            ));
        }
        let id = find_id(&sample, &vector);
        let has_commas = sample.rows.iter().any(|row| has_decimal_commas(row, &vector));
        drop(sample);
        let mut inferred = Self { rows: 0, vector, dimensions, fields: Vec::new(), id, notes };
        inferred.profile(input, progress)?;
        inferred.choose_notations(choices.decimal_mark, has_commas);
        Ok(inferred)
    }

    fn profile(&mut self, input: &Input, progress: &dyn Fn(u64)) -> Result<(), PlanError> {
        let own = self.vector.own_columns();
        let mut positions: HashMap<String, Option<usize>> =
            own.iter().map(|name| (name.clone(), None)).collect();
        let mut vectors = VectorReader::new(&self.vector);
        let mut records = input.records(own.first().filter(|_| own.len() == 1).map(String::as_str));
        for record in &mut records {
            let record = record?;
            self.rows += 1;
            if self.rows.is_multiple_of(1024) {
                progress(self.rows);
            }
            if !vectors.may_find_one(&record.fields) {
                continue;
            }
            for (name, value) in record.fields.iter() {
                if !positions.contains_key(name) {
                    if self.fields.len() == MAX_COLUMNS {
                        return Err(PlanError::TooManyColumns(record.origin.to_string()));
                    }
                    positions.insert(name.to_owned(), Some(self.fields.len()));
                    let (name, profile) = (name.to_owned(), Profile::default());
                    self.fields.push(Field { name, profile, notation: Notation::PLAIN });
                }
                if let Some(place) = positions[name] {
                    self.fields[place].profile.add(value, &record.origin);
                }
            }
        }
        self.notes.extend(records.notes());
        Ok(())
    }

    /// A column whose own numbers do not show their mark follows the others.
    fn choose_notations(&mut self, chosen: Option<DecimalMark>, has_commas: bool) {
        let shown = |mark| self.fields.iter().any(|field| field.profile.mark() == Some(mark));
        let usual = match (has_commas || shown(DecimalMark::Comma), shown(DecimalMark::Point)) {
            (true, false) => Some(DecimalMark::Comma),
            (false, true) => Some(DecimalMark::Point),
            _ => None,
        };
        for Field { name, profile, notation } in &mut self.fields {
            let known = chosen.or(profile.mark()).or(usual);
            *notation =
                Notation { mark: known.unwrap_or(DecimalMark::Point), order: profile.order() };
            if let (None, Some(number)) = (known, profile.ambiguous()) {
                self.notes.push(format!(
                    "the comma of {} in column {} is taken to group thousands; \
                     if it starts a fraction, pass --decimal-mark comma",
                    excerpt(number),
                    excerpt(name)
                ));
            }
        }
    }
}

/// The first vector of the input, for a search.
pub fn first_vector(input: &Input) -> Result<Vec<f32>, PlanError> {
    let sample = sample(input)?;
    let (source, _) = find_vector(&sample, &Choices::default(), &[], &mut Vec::new())?;
    let vector = VectorReader::new(&source).read(&sample.rows[0]);
    vector.map_err(|error| PlanError::UnreadableVectors { place: source.to_string(), error })
}

fn sample(input: &Input) -> Result<Sample, PlanError> {
    let (mut rows, mut bytes, mut first_broken) = (Vec::new(), 0, None::<(String, RowError)>);
    for record in input.records(None) {
        let record = record?;
        if let Some(error) = record.fields.error {
            first_broken.get_or_insert_with(|| (record.origin.to_string(), error));
            continue;
        }
        bytes += record.fields.heap_bytes();
        rows.push(record.fields);
        if rows.len() == SAMPLE_ROWS || bytes > SAMPLE_BYTES {
            break;
        }
    }
    match first_broken {
        _ if !rows.is_empty() => Ok(Sample::new(rows)),
        Some((origin, error)) => Err(PlanError::NoReadableRow { origin, error }),
        None => Err(PlanError::NoRows),
    }
}

fn find_vector(
    sample: &Sample,
    choices: &Choices,
    expected: &[&str],
    notes: &mut Vec<String>,
) -> Result<(VectorSource, usize), PlanError> {
    let Candidate { source, dimensions } = if choices.vector_columns.is_empty() {
        let mut candidates = sample.candidates(expected).into_iter();
        let best = candidates.next();
        if let ([only], None | Some(VectorSource::Nested { .. })) =
            (&sample.rows[..], best.as_ref().map(|best| &best.source))
            && let Some((name, _)) = only.iter().find(|(_, value)| nested::holds_several(value))
        {
            return Err(PlanError::OneDocument(name.to_owned()));
        }
        let best = best.ok_or_else(|| PlanError::NoVectors(listed(&sample.names)))?;
        if let Some(Candidate { source: other, .. }) =
            candidates.find(|other| other.dimensions.is_ok())
        {
            let best = &best.source;
            notes.push(format!("the vector is {best}, not {other}; --vector-column chooses"));
        }
        best
    } else {
        sample.chosen(&choices.vector_columns)?
    };
    match choices.dimensions.map_or(dimensions, Ok) {
        Ok(dimensions @ 1..=MAX_DIMENSIONS) => Ok((source, dimensions)),
        Ok(dimensions) => Err(PlanError::TooManyDimensions(dimensions)),
        Err(error) => Err(PlanError::UnreadableVectors { place: source.to_string(), error }),
    }
}

fn find_id(sample: &Sample, vector: &VectorSource) -> Option<String> {
    let mut vectors = VectorReader::new(vector);
    let has_vector: Vec<_> = sample.rows.iter().map(|row| vectors.may_find_one(row)).collect();
    let is_unique = |name: &&String| {
        let mut seen = HashSet::from([String::new()]);
        let mut values = sample.values(name).zip(&has_vector).filter(|(_, has)| **has);
        values.all(|(value, _)| seen.insert(value.to_text()))
    };
    let called = |wanted: &str| sample.names.iter().find(|name| normalized(name) == wanted);
    let suffixed = sample.names.iter().filter(|name| {
        ["_id", " id", " ID", " Id", "-id", "Id", "ID"].iter().any(|suffix| name.ends_with(suffix))
    });
    let index = sample.names.iter().filter(|name| *name == PANDAS_INDEX);
    let mut likely = LIKELY_ID_NAMES.into_iter().filter_map(called).chain(suffixed).chain(index);
    // A batch's output has an `id` of the service's own beside the user's `custom_id`.
    let is_batch = matches!(vector, VectorSource::Nested { .. });
    let mut sure = ID_NAMES.into_iter().filter_map(called);
    let sure = if is_batch { sure.next_back() } else { sure.next() };
    sure.or_else(|| likely.find(is_unique)).cloned()
}

fn has_decimal_commas(row: &Fields, vector: &VectorSource) -> bool {
    let VectorSource::Components(names) = vector else { return false };
    let first = row.header.position(&names[0]).map(|position| &row.values[position]);
    matches!(first, Some(Value::Scalar(_, text)) if text.contains(','))
}
