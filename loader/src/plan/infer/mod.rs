//! Schema inference: the vector and the id from the first rows, and the types from all of them.
//!
//! Types taken from a sample would reject the row, a million down, that first has a fraction.

mod candidate;
mod detect;
mod profile;
mod source;

use std::collections::{HashMap, HashSet};

use self::candidate::{Candidate, Sample};
pub(crate) use self::profile::Profile;
pub(crate) use self::source::VectorSource;
use crate::choices::{Choices, IdChoice};
use crate::db::Table;
use crate::input::Input;
use crate::limits::{MAX_COLUMNS, MAX_DIMENSIONS};
use crate::literal::{DecimalMark, Notation};
use crate::names::{self, PANDAS_INDEX, excerpt, listed, normalized};
use crate::plan::error::PlanError;
use crate::read::LineCounts;
use crate::record::{Fields, Origin, Value};
use crate::row_error::{RowError, VectorError};
use crate::vector;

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
    pub(crate) float_bits: usize,
    pub(crate) lines: LineCounts,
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
    /// Set if the field is a further embedding: every value is a vector of this length.
    pub(crate) dimensions: Option<usize>,
}

impl Field {
    /// `candidates` are the places that hold vectors in the first rows.
    fn new(name: &str, candidates: &[Candidate]) -> Self {
        let own = candidates.iter().find(|other| other.source.columns() == [name]);
        let float_bits = own.and_then(|own| own.float_bits.clone().ok()).unwrap_or(32);
        // Other lists of numbers would lose digits as 32-bit floats.
        let lower = name.to_lowercase();
        let is_named = lower.contains("embed")
            || lower.contains("vec")
            || lower.split(['_', ' ', '-']).any(|word| word == "emb");
        let dimensions = own.and_then(|own| own.dimensions.clone().ok()).filter(|_| is_named);
        let notation = Notation { float_bits, ..Notation::PLAIN };
        Self { name: name.to_owned(), profile: Profile::default(), notation, dimensions }
    }

    fn add(&mut self, value: &Value, origin: &Origin) {
        let length = || vector::parse(value, self.notation.float_bits).map(|vector| vector.len());
        let fits = |usual| detect::is_bracketed_or_packed(value) && length() == Ok(usual);
        self.dimensions.take_if(|usual| vector::may_be_one(value) && !fits(*usual));
        self.profile.add(value, origin);
    }
}

impl InferredSchema {
    pub(crate) fn infer(
        input: &Input,
        choices: &Choices,
        table: Option<&Table>,
        progress: &dyn Fn(u64),
    ) -> Result<Self, PlanError> {
        let (sample, mut notes) = (sample(input)?, input.notes.clone());
        let expected = table.iter().flat_map(|table| table.vector_columns());
        let candidates =
            sample.candidates(&Vec::from_iter(expected.map(|(column, _)| &*column.name)));
        let (vector, dimensions, float_bits) = find_vector(input, &sample, &candidates, choices)?;
        let is_rival =
            |other: &&Candidate| matches!(other.dimensions, Ok(_) | Err(VectorError::UnknownWidth));
        if let Some(other) = candidates.iter().skip(1).find(is_rival)
            && choices.vector_columns.is_empty()
        {
            notes.push(format!(
                "the vector is {vector}, not {}; --vector-column chooses",
                other.source
            ));
        }
        if let ([name], None) = (vector.columns(), input.options.float_bits)
            && sample.values(name).any(|value| vector::packed(&value).is_some())
        {
            notes
                .push(format!("{vector} is read as {float_bits}-bit floats; --float-bits chooses"));
        }
        let id = find_id(&sample, &vector);
        let has_commas = sample.rows.iter().any(|row| has_decimal_commas(row, &vector));
        let (paths, lines, fields) =
            (paths(&sample, choices, table), LineCounts::default(), vec![]);
        let mut inferred =
            Self { rows: 0, vector, dimensions, float_bits, lines, fields, id, notes };
        inferred.profile(input, &paths, &candidates, progress)?;
        inferred.choose_notations(choices.decimal_mark, has_commas);
        Ok(inferred)
    }

    fn profile(
        &mut self,
        input: &Input,
        paths: &[&String],
        candidates: &[Candidate],
        progress: &dyn Fn(u64),
    ) -> Result<(), PlanError> {
        let own = self.vector.columns();
        let mut positions: HashMap<String, Option<usize>> =
            own.iter().map(|name| (name.clone(), None)).collect();
        let mut records = input.records(own.first().filter(|_| own.len() == 1).map(String::as_str));
        while let Some(record) = records.read()? {
            self.rows += 1;
            if self.rows.is_multiple_of(1024) {
                progress(self.rows);
            }
            if !self.vector.may_be_in(&record.fields) {
                continue;
            }
            let fields = self.vector.remainder(&record.fields);
            let nested = Vec::from_iter(paths.iter().map(|path| (path.as_str(), fields.get(path))));
            let nested = nested.iter().map(|(path, value)| (*path, &**value));
            for (name, value) in
                fields.iter().chain(nested.filter(|(_, value)| **value != Value::Null))
            {
                if !positions.contains_key(name) {
                    if self.fields.len() == MAX_COLUMNS {
                        return Err(PlanError::TooManyColumns(record.origin.to_string()));
                    }
                    positions.insert(name.to_owned(), Some(self.fields.len()));
                    self.fields.push(Field::new(name, candidates));
                }
                if let Some(position) = positions[name] {
                    self.fields[position].add(value, &record.origin);
                }
            }
        }
        self.notes.extend(records.log.notes);
        self.lines = records.log.lines;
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
        for Field { name, profile, notation, .. } in &mut self.fields {
            let known = chosen.or(profile.mark()).or(usual);
            (notation.mark, notation.order) =
                (known.unwrap_or(DecimalMark::Point), profile.order());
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

/// The vectors of the input's first rows, for searches: at least one, and at most `most`.
pub fn first_vectors(input: &Input, most: usize) -> Result<Vec<Vec<f32>>, PlanError> {
    let sample = sample(input)?;
    let (source, _, float_bits) =
        find_vector(input, &sample, &sample.candidates(&[]), &Choices::default())?;
    let vectors = sample.rows.iter().take(most).map(|row| source.read(row, float_bits));
    let unreadable = |error| PlanError::UnreadableVectors { place: source.to_string(), error };
    vectors.collect::<Result<_, _>>().map_err(unreadable)
}

fn sample(input: &Input) -> Result<Sample, PlanError> {
    let (mut rows, mut bytes, mut first_broken) = (Vec::new(), 0, None::<(String, RowError)>);
    let mut records = input.records(None);
    while let Some(record) = records.read()? {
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
        _ if !rows.is_empty() => Ok(Sample::new(rows, input.options.float_bits)),
        Some((origin, error)) => Err(PlanError::NoReadableRow { origin, error }),
        None => Err(PlanError::NoRows),
    }
}

/// The dotted paths that a flag or the existing table names. Each becomes a field of its own.
fn paths<'a>(sample: &Sample, choices: &'a Choices, table: Option<&'a Table>) -> Vec<&'a String> {
    let ids = if let IdChoice::Columns(names) = &choices.id { &names[..] } else { &[] };
    let named = [ids, &choices.partition_by, &choices.filter_columns].into_iter().flatten();
    let named = named.chain(choices.types.iter().map(|(name, _)| name));
    let named =
        named.chain(table.iter().flat_map(|table| &table.columns).map(|column| &column.name));
    let is_column = |name: &str| names::find(&sample.names, |name| name, name).is_some();
    named.filter(|name| name.contains('.') && !is_column(name)).collect()
}

/// Where the vectors are, their dimensions, and the width of their floats.
fn find_vector(
    input: &Input,
    sample: &Sample,
    candidates: &[Candidate],
    choices: &Choices,
) -> Result<(VectorSource, usize, usize), PlanError> {
    let Candidate { source, dimensions, float_bits } = if choices.vector_columns.is_empty() {
        match (nested_rows(sample, candidates), input.has_json()) {
            (Some(path), true) => return Err(PlanError::NestedRows(names::printable(&path, 200))),
            (Some(path), false) if path != "." => return Err(PlanError::ListsOfLists(path)),
            _ => candidates
                .first()
                .cloned()
                .ok_or_else(|| PlanError::NoVectors(listed(&sample.names)))?,
        }
    } else {
        sample.measure(sample.chosen(&choices.vector_columns)?)
    };
    match (choices.dimensions.map_or(dimensions, Ok), float_bits) {
        (Ok(dimensions @ 1..=MAX_DIMENSIONS), Ok(bits)) => Ok((source, dimensions, bits)),
        (Err(error), _) | (_, Err(error)) => {
            Err(PlanError::UnreadableVectors { place: source.to_string(), error })
        }
        (Ok(dimensions), _) => Err(PlanError::TooManyDimensions(dimensions)),
    }
}

/// The path to the true rows, if what was read as a row is a container of them.
fn nested_rows(sample: &Sample, candidates: &[Candidate]) -> Option<String> {
    let best = candidates.first().filter(|best| best.dimensions.is_ok());
    if let Some(VectorSource::Nested(path)) = best.map(|best| &best.source)
        && let Some((list, rest)) = path.split_once(".0")
        && sample.values(&format!("{list}.1{rest}")).next().is_some()
    {
        return Some(list.to_owned());
    }
    let is_sure = |best: &Candidate| {
        sample.rows.len() > 1
            || matches!(&best.source, VectorSource::Column(name) if detect::is_vector_name(name))
    };
    if best.is_some_and(is_sure) {
        return None;
    }
    let alike = candidates
        .iter()
        .filter(|other| best.is_some_and(|best| best.dimensions == other.dimensions));
    let inner = sample.rows[0].iter().find_map(|(name, value)| detect::several(name, value));
    inner.or((alike.count() > 1).then(|| ".".to_owned()))
}

fn find_id(sample: &Sample, vector: &VectorSource) -> Option<String> {
    let rows: Vec<_> = sample.rows.iter().filter(|row| vector.may_be_in(row)).collect();
    let is_unique = |name: &&String| {
        let mut seen = HashSet::from([String::new()]);
        rows.iter().all(|row| seen.insert(row.get(name).to_text()))
    };
    let called = |wanted: &str| sample.names.iter().find(|name| normalized(name) == wanted);
    let suffixed = sample.names.iter().filter(|name| {
        ["_id", " id", " ID", " Id", "-id", "Id", "ID"].iter().any(|suffix| name.ends_with(suffix))
    });
    let index = sample.names.iter().filter(|name| *name == PANDAS_INDEX);
    let mut likely = LIKELY_ID_NAMES.into_iter().filter_map(called).chain(suffixed).chain(index);
    // A batch's output has an `id` of the service's own beside the user's `custom_id`.
    let is_batch = matches!(vector, VectorSource::Nested(_));
    let mut sure = ID_NAMES.into_iter().filter_map(called);
    let sure = if is_batch { sure.next_back() } else { sure.next() };
    sure.or_else(|| likely.find(is_unique)).cloned()
}

fn has_decimal_commas(row: &Fields, vector: &VectorSource) -> bool {
    let VectorSource::Components(names) = vector else { return false };
    matches!(&*row.get(&names[0]), Value::Scalar(_, text) if text.contains(','))
}
