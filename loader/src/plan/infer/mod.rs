//! Schema inference: the vector and the id from the first rows, and the types from all of them.
//!
//! Types taken from a sample would reject the row, a million down, that first has a fraction.

mod candidate;
mod detect;
mod profile;
mod source;

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::{Itertools, chain};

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
use crate::read::ReadLog;
use crate::record::{Origin, Record, Value};
use crate::row_error::VectorError;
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
    pub(crate) log: ReadLog,
    /// The columns beside the vector, in the order met.
    pub(crate) fields: IndexMap<String, Field>,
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
        let own = candidates.iter().find(|other| other.source.columns == [name]);
        let float_bits = own.map_or(32, |own| own.source.float_bits);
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
        self.dimensions.take_if(|usual| value.is_filled() && !fits(*usual));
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
        let (vector, dimensions) = find_vector(input, &sample, &candidates, choices)?;
        let is_rival =
            |other: &&Candidate| matches!(other.dimensions, Ok(_) | Err(VectorError::UnknownWidth));
        if let Some(Candidate { source: other, .. }) = candidates.iter().skip(1).find(is_rival)
            && choices.vector_columns.is_empty()
        {
            notes.push(format!("the vector is {vector}, not {other}; --vector-column chooses"));
        }
        if let ([name], None) = (&vector.columns[..], input.options.float_bits)
            && sample.values(name).any(|value| vector::packed(&value).is_some())
        {
            let bits = vector.float_bits;
            notes.push(format!("{vector} is read as {bits}-bit floats; --float-bits chooses"));
        }
        let has_commas = vector.columns.len() > 1
            && sample.values(&vector.columns[0]).any(|value| value.to_text().contains(','));
        let (id, log, fields) = (find_id(&sample, &vector), ReadLog::default(), IndexMap::new());
        let mut inferred = Self { rows: 0, vector, dimensions, log, fields, id, notes };
        inferred.profile(input, &paths(&sample, choices, table), &candidates, progress)?;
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
        let own: HashSet<_> = self.vector.columns.iter().map(String::as_str).collect();
        for record in input.records(own.iter().copied().exactly_one().ok(), &self.log) {
            let Record { origin, fields } = record?;
            self.rows += 1;
            if self.rows.is_multiple_of(1024) {
                progress(self.rows);
            }
            if !self.vector.may_be_in(&fields) {
                continue;
            }
            let fields = self.vector.remainder(&fields);
            let nested = paths.iter().map(|path| (path.as_str(), fields.get(path)));
            let nested = Vec::from_iter(nested.filter(|(_, value)| **value != Value::Null));
            let all = fields.iter().chain(nested.iter().map(|(path, value)| (*path, &**value)));
            for (name, value) in all.filter(|(name, _)| !own.contains(name)) {
                let field = self.fields.entry(name.to_owned());
                field.or_insert_with(|| Field::new(name, candidates)).add(value, &origin);
                if self.fields.len() > MAX_COLUMNS {
                    return Err(PlanError::TooManyColumns(origin.to_string()));
                }
            }
        }
        self.notes.extend(self.log.notes.take());
        Ok(())
    }

    /// A column whose own numbers do not show their mark follows the others.
    fn choose_notations(&mut self, chosen: Option<DecimalMark>, has_commas: bool) {
        let shown = |mark| self.fields.values().any(|field| field.profile.mark() == Some(mark));
        let usual = match (has_commas || shown(DecimalMark::Comma), shown(DecimalMark::Point)) {
            (true, false) => Some(DecimalMark::Comma),
            (false, true) => Some(DecimalMark::Point),
            _ => None,
        };
        for Field { name, profile, notation, .. } in self.fields.values_mut() {
            let known = chosen.or(profile.mark()).or(usual);
            notation.mark = known.unwrap_or(DecimalMark::Point);
            notation.order = profile.order();
            if let (None, Some(number), name) = (known, profile.ambiguous(), excerpt(name)) {
                self.notes.push(format!(
                    "the comma of {number} in column {name} is taken to group thousands; \
                     if it starts a fraction, pass --decimal-mark comma"
                ));
            }
        }
    }
}

/// The vectors of the input's first rows, for searches: at least one, and at most `most`.
pub fn first_vectors(input: &Input, most: usize) -> Result<Vec<Vec<f32>>, PlanError> {
    let sample = sample(input)?;
    let (source, _) = find_vector(input, &sample, &sample.candidates(&[]), &Choices::default())?;
    let vectors = sample.rows.iter().take(most).map(|row| source.read(row));
    let unreadable = |error| PlanError::UnreadableVectors { place: source.to_string(), error };
    vectors.collect::<Result<_, _>>().map_err(unreadable)
}

fn sample(input: &Input) -> Result<Sample, PlanError> {
    let (mut rows, mut bytes, mut failure) = (Vec::new(), 0, None);
    for record in input.records(None, &ReadLog::default()) {
        let Record { origin, fields } = record?;
        if let Some(error) = fields.error {
            failure.get_or_insert(PlanError::NoReadableRow { origin: origin.to_string(), error });
            continue;
        }
        bytes += fields.heap_bytes();
        rows.push(fields);
        if rows.len() == SAMPLE_ROWS || bytes > SAMPLE_BYTES {
            break;
        }
    }
    if rows.is_empty() {
        return Err(failure.unwrap_or(PlanError::NoRows));
    }
    Ok(Sample::new(rows, input.options.float_bits))
}

/// The dotted paths that a flag or the existing table names. Each becomes a field of its own.
fn paths<'a>(sample: &Sample, choices: &'a Choices, table: Option<&'a Table>) -> Vec<&'a String> {
    let ids = if let IdChoice::Columns(names) = &choices.id { &names[..] } else { &[] };
    let typed = choices.types.iter().map(|(name, _)| name);
    let existing = table.iter().flat_map(|table| &table.columns).map(|column| &column.name);
    let named = chain!(ids, &choices.partition_by, &choices.filter_columns, typed, existing);
    let is_column = |name: &str| names::find(&sample.names, |name| name, name).is_some();
    named.filter(|name| name.contains('.') && !is_column(name)).collect()
}

/// Where the vectors are, and their dimensions.
fn find_vector(
    input: &Input,
    sample: &Sample,
    candidates: &[Candidate],
    choices: &Choices,
) -> Result<(VectorSource, usize), PlanError> {
    let Candidate { source, dimensions } = match (nested_rows(sample, candidates), candidates) {
        _ if !choices.vector_columns.is_empty() => {
            sample.measure(sample.chosen(&choices.vector_columns)?)
        }
        (Some(path), _) if input.has_json() => {
            return Err(PlanError::NestedRows(names::printable(&path, 200)));
        }
        (Some(path), _) if path != "." => return Err(PlanError::ListsOfLists(path)),
        (_, [best, ..]) => best.clone(),
        (_, []) => return Err(PlanError::NoVectors(listed(&sample.names))),
    };
    let chosen = choices.dimensions.filter(|_| dimensions != Err(VectorError::UnknownWidth));
    match chosen.map_or(dimensions, Ok) {
        Ok(dimensions @ 1..=MAX_DIMENSIONS) => Ok((source, dimensions)),
        Ok(dimensions) => Err(PlanError::TooManyDimensions(dimensions)),
        Err(error) => Err(PlanError::UnreadableVectors { place: source.to_string(), error }),
    }
}

/// The path to the true rows, if what was read as a row is a container of them.
fn nested_rows(sample: &Sample, candidates: &[Candidate]) -> Option<String> {
    let best = candidates.first().filter(|best| best.dimensions.is_ok());
    if let Some(Candidate { source: VectorSource { columns, is_path, .. }, .. }) = best {
        let is_named = columns.len() == 1 && !is_path && detect::is_vector_name(&columns[0]);
        if let (true, Some((list, rest))) = (is_path, columns[0].split_once(".0"))
            && sample.values(&format!("{list}.1{rest}")).next().is_some()
        {
            return Some(list.to_owned());
        } else if sample.rows.len() > 1 || is_named {
            return None;
        }
    }
    let alike =
        candidates.iter().filter(|it| Some(&it.dimensions) == best.map(|it| &it.dimensions));
    let inner = sample.rows[0].iter().find_map(|(name, value)| detect::several(name, value));
    inner.or((alike.count() > 1).then(|| ".".to_owned()))
}

fn find_id(sample: &Sample, vector: &VectorSource) -> Option<String> {
    let rows: Vec<_> = sample.rows.iter().filter(|row| vector.may_be_in(row)).collect();
    let is_unique = |name: &&String| {
        rows.iter().map(|row| row.get(name).to_text()).chain([String::new()]).all_unique()
    };
    let called = |wanted: &str| sample.names.iter().find(|name| normalized(name) == wanted);
    let suffixed = sample.names.iter().filter(|name| {
        ["_id", " id", " ID", " Id", "-id", "Id", "ID"].iter().any(|suffix| name.ends_with(suffix))
    });
    let index = sample.names.iter().filter(|name| *name == PANDAS_INDEX);
    let mut likely = LIKELY_ID_NAMES.into_iter().filter_map(called).chain(suffixed).chain(index);
    // A batch's output has an `id` of the service's own beside the user's `custom_id`.
    let mut sure = ID_NAMES.into_iter().filter_map(called);
    let sure = if vector.is_path { sure.next_back() } else { sure.next() };
    sure.or_else(|| likely.find(is_unique)).cloned()
}
