//! Reads the body of a search request.
//!
//! Coordinators put the vector first. Then [`numbers`] reads it into a buffer that the thread
//! reuses, and `serde_json` reads only the few members after it. Any other body, and any faulty
//! one, goes to `serde_json` whole, which alone decides what is wrong.
//!
//! `docs/http-api.md` compares its speed with that of readers built from libraries.

use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use bytes::Bytes;
use pilotfish_model::{Filter, excerpt, first_not_finite};
use serde::de::{Error, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::numbers::{self, skip_space};
use crate::limits;

/// What a search can say that ScyllaDB's contract lacks: members of [`AnnRequest`], restrictions of
/// fields, and the channel to say it on.
pub(crate) const EXTENSIONS: [&str; 6] = ["channel", "ef", "exact", "fields", "fresh", "pinned"];

/// A search that has not been read yet.
#[derive(Clone)]
pub(crate) enum Body {
    /// An [`AnnRequest`].
    Json(Bytes),
    /// The vector as CQL packs it, and a JSON object with the other members.
    Packed { vector: Bytes, members: Bytes, quiet: Duration },
}

impl Body {
    /// How many bytes of JSON it has.
    pub(crate) fn json_length(&self) -> usize {
        let (Self::Json(json) | Self::Packed { members: json, .. }) = self;
        json.len()
    }

    pub(crate) fn parse(&self) -> Result<AnnRequest, BadRequest> {
        match self {
            Self::Json(json) => AnnRequest::parse(json),
            Self::Packed { vector, members, quiet } => {
                Ok(AnnRequest { quiet: *quiet, ..AnnRequest::unpack(vector, members)? })
            }
        }
    }

    /// The body for a peer, given what was [parsed](Self::parse) from this one.
    pub(crate) fn into_json(self, parsed: &AnnRequest) -> Bytes {
        match self {
            Self::Json(json) => json,
            Self::Packed { members, .. } => {
                let vector = format!("{{\"vector\":{:?}", parsed.vector());
                let rest = skip_space(&skip_space(&members)[1..]);
                let comma = if rest.starts_with(b"}") { "" } else { "," };
                [vector.as_bytes(), comma.as_bytes(), rest].concat().into()
            }
        }
    }
}

/// A search. Members that are not listed here are ignored.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(expecting = "an object such as {\"vector\": [0.1, 0.2], \"limit\": 10}")]
pub struct AnnRequest {
    /// The query: finite numbers, as many as the index has dimensions.
    #[serde(default)]
    #[schema(value_type = Vec<f32>, required, min_items = 1, max_items = 16_000)]
    vector: Vector,
    /// The most results wanted.
    #[serde(default = "one", deserialize_with = "limit")]
    #[schema(default = 1, minimum = 1, maximum = 100_000)]
    pub(crate) limit: usize,
    /// The WHERE clause.
    #[schema(value_type = Option<super::filter::Filter>)]
    pub(crate) filter: Option<Filter>,
    /// The width of this search's beam, in place of the index's `search_beam_width`.
    #[serde(default, deserialize_with = "ef")]
    #[schema(minimum = 1, maximum = 100_000)]
    pub(crate) ef: Option<usize>,
    /// Compare the query with every matching row.
    #[serde(default)]
    pub(crate) exact: bool,
    /// Answer only once every write acknowledged before this request is applied.
    #[serde(default)]
    pub(crate) fresh: bool,
    /// Only the index that is named may answer, though another on its column suits the filter better.
    #[serde(default)]
    pub(crate) pinned: bool,
    /// For how long the table is known to have had no write. Only a frame says so.
    #[serde(skip)]
    pub(crate) quiet: Duration,
}

/// Why a body is no search request.
#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    /// The body is not JSON.
    #[error("the body is not valid JSON: {0}")]
    Syntax(String),
    /// A member has the wrong type, or is out of range.
    #[error("the request is invalid: {0}")]
    Shape(String),
    /// A component is a NaN or an infinity, or too large for an `f32`.
    #[error("the vector holds {0}, which is not a finite 32-bit number")]
    NotFinite(String),
    /// The body is no object with a `vector`.
    #[error("the request has no vector; send {{\"vector\": [0.1, 0.2], \"limit\": 10}}")]
    NoVector,
    /// A frame on a channel is not laid out as a search.
    #[error(
        "the frame is not two times, two names, a vector, and a JSON object of the other members"
    )]
    Frame,
    /// The body nests deeper than [`limits::NESTING`].
    #[error("the body nests arrays and objects more than {} deep", limits::NESTING)]
    TooDeep,
}

impl AnnRequest {
    /// The query's components.
    pub fn vector(&self) -> &[f32] {
        &self.vector
    }

    /// Reads a request's body.
    pub fn parse(body: &[u8]) -> Result<Self, BadRequest> {
        Self::parse_quickly(body).map_or_else(|| Self::parse_generally(body), Ok)
    }

    fn unpack(packed: &[u8], members: &[u8]) -> Result<Self, BadRequest> {
        let (others, mut vector) = (Self::members(members)?, Vector::reused());
        vector.0.extend(packed.as_chunks().0.iter().copied().map(f32::from_be_bytes));
        if let Some(position) = first_not_finite(&vector) {
            return Err(BadRequest::NotFinite(vector[position].to_string()));
        }
        let is_sound = skip_space(members).starts_with(b"{") && others.vector.is_empty();
        if is_sound { Ok(Self { vector, ..others }) } else { Err(BadRequest::Frame) }
    }

    fn parse_quickly(body: &[u8]) -> Option<Self> {
        let mut rest = body;
        for token in ["{", "\"vector\"", ":"] {
            rest = skip_space(rest).strip_prefix(token.as_bytes())?;
        }
        let mut vector = Vector::reused();
        rest = numbers::read_array(skip_space(rest), limits::DIMENSIONS, &mut vector.0)?;
        let others = match skip_space(rest) {
            [b',', others @ ..] if skip_space(others).starts_with(b"\"") => others,
            end @ [b'}', ..] => end,
            _ => return None,
        };
        let others = Self::members(&[b"{", others].concat()).ok()?;
        others.vector.is_empty().then_some(Self { vector, ..others })
    }

    pub(super) fn parse_generally(body: &[u8]) -> Result<Self, BadRequest> {
        let request = Self::members(body)?;
        // Serde also takes an array for a struct.
        let has_vector = skip_space(body).starts_with(b"{") && !request.vector.is_empty();
        if has_vector { Ok(request) } else { Err(BadRequest::NoVector) }
    }

    fn members(json: &[u8]) -> Result<Self, BadRequest> {
        if nests_too_deep(json) {
            return Err(BadRequest::TooDeep);
        }
        serde_json::from_slice(json).map_err(|error| BadRequest::of(json, &error))
    }
}

impl BadRequest {
    pub(crate) fn of(json: &[u8], error: &serde_json::Error) -> Self {
        // The message may quote a string, which may be as long as the body.
        let message = error.to_string().chars().take(300).collect();
        let word = word_at(json, error);
        if error.is_data() {
            Self::Shape(message)
        } else if word.parse().is_ok_and(|number: f32| !number.is_finite()) {
            // A coordinator prints a NaN or an infinity as a bare word, which is not JSON.
            Self::NotFinite(excerpt(word))
        } else {
            Self::Syntax(message)
        }
    }
}

/// The number or bare word in which `serde_json` stopped.
fn word_at<'a>(json: &'a [u8], error: &serde_json::Error) -> &'a str {
    let line = json.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1));
    let line = line.unwrap_or_default();
    let ends_word = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte);
    let (before, after) = line.split_at(error.column().saturating_sub(1).min(line.len()));
    let start = before.iter().rposition(ends_word).map_or(0, |position| position + 1);
    let end = before.len() + after.iter().position(ends_word).unwrap_or(after.len());
    str::from_utf8(&line[start..end]).unwrap_or_default()
}

/// `serde_json` sets no limit on values that it skips or keeps as text.
fn nests_too_deep(json: &[u8]) -> bool {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) if depth == limits::NESTING => return true,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

fn one() -> usize {
    1
}

fn limit<'a, D: Deserializer<'a>>(json: D) -> Result<usize, D::Error> {
    Ok(json.deserialize_any(Count("limit"))?.unwrap_or_else(one))
}

fn ef<'a, D: Deserializer<'a>>(json: D) -> Result<Option<usize>, D::Error> {
    json.deserialize_any(Count("ef"))
}

/// Reads the member of this name as a number of results. A null stands for no member.
struct Count(&'static str);

impl Visitor<'_> for Count {
    type Value = Option<usize>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} to be a whole number from 1 to {}", self.0, limits::RESULTS)
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_u64<E: Error>(self, count: u64) -> Result<Self::Value, E> {
        if (1..=limits::RESULTS as u64).contains(&count) {
            Ok(Some(count as usize))
        } else {
            Err(E::invalid_value(Unexpected::Unsigned(count), &self))
        }
    }
}

/// A query's components. Its buffer is left to the next request on the thread that drops it.
#[derive(Debug, Default)]
struct Vector(Vec<f32>);

thread_local!(static SPARE: Cell<Vec<f32>> = const { Cell::new(Vec::new()) });

impl Vector {
    fn reused() -> Self {
        Self(SPARE.take())
    }
}

impl Drop for Vector {
    fn drop(&mut self) {
        if self.0.capacity() > 0 {
            self.0.clear();
            _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}

impl Deref for Vector {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.0
    }
}

impl<'a> Deserialize<'a> for Vector {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_seq(Self::reused())
    }
}

impl<'a> Visitor<'a> for Vector {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the vector to be an array of 1 to {} numbers", limits::DIMENSIONS)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut components: A) -> Result<Self, A::Error> {
        while let Some(component) = components.next_element::<Option<f32>>()? {
            if self.len() == limits::DIMENSIONS {
                return Err(Error::invalid_value(Unexpected::Other("a longer array"), &self));
            }
            // Many JSON libraries write a null for a NaN.
            let position = self.len();
            self.0.push(component.ok_or_else(|| {
                Error::custom(format!("component {position} of the vector is not a finite number"))
            })?);
        }
        if self.is_empty() { Err(Error::invalid_length(0, &self)) } else { Ok(self) }
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    const SEEDS: [&str; 4] = [
        r#"{"vector":[0.25,-1,1e-07],"limit":2}"#,
        r#" { "vector" : [ 0.10000000149011612 , -3.4e38 , 16777217 ] } "#,
        r#"{"vector":[1,2],"ef":9,"exact":true,"fresh":false,"later":{"a":["\"]"]}}"#,
        r#"{"vector":[0],"filter":{"restrictions":[{"type":"IN","lhs":"a","rhs":[1,"x"]}]}}"#,
    ];

    fn fault(body: &str) -> String {
        AnnRequest::parse(body.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_coordinators_request_takes_the_quick_path() {
        for body in SEEDS {
            assert!(AnnRequest::parse_quickly(body.as_bytes()).is_some(), "{body}");
        }
    }

    #[test]
    fn members_may_come_in_any_order() {
        let request = AnnRequest::parse(br#"{"limit":3,"ef":null,"vector":[1,2.5]}"#).unwrap();
        assert_eq!((&*request.vector, request.limit, request.ef), (&[1.0, 2.5][..], 3, None));
    }

    #[test]
    fn the_next_request_reuses_the_buffer_and_none_of_its_numbers() {
        let buffer = AnnRequest::parse(br#"{"vector":[1,2,3]}"#).unwrap().vector.as_ptr();
        let next = AnnRequest::parse(br#"{"vector":[4]}"#).unwrap();
        assert_eq!((next.vector.as_ptr(), &*next.vector), (buffer, &[4.0][..]));
    }

    #[test]
    fn a_number_that_is_not_finite_is_named_however_it_is_written() {
        for word in ["nan", "-nan", "NaN", "inf", "-inf", "Infinity", "-Infinity", "1e39", "null"] {
            for vector in [format!("[{word}]"), format!("[1,\n{word},2]")] {
                let message = fault(&format!(r#"{{"vector":{vector}}}"#));
                assert!(message.contains("not a finite"), "{vector}: {message}");
            }
        }
    }

    #[test]
    fn nesting_counts_brackets_outside_strings_only() {
        let nested = |depth| {
            format!(r#"{{"vector":[1],"x":{}"\"[["{}}}"#, "[".repeat(depth), "]".repeat(depth))
        };
        assert!(AnnRequest::parse(nested(limits::NESTING - 1).as_bytes()).is_ok());
        assert!(fault(&nested(limits::NESTING)).contains("more than 64 deep"));
    }

    /// `FUZZ_ROUNDS` makes it run for longer.
    #[test]
    fn whatever_the_quick_path_takes_serde_json_reads_alike() {
        const PIECES: [&str; 12] =
            ["\"vector\":[7],", ",", "]", "}", "e", "-", ".", "0", "99999999999", " ", "\"", "\\"];
        let rounds = std::env::var("FUZZ_ROUNDS").map_or(50_000, |text| text.parse().unwrap());
        let mut random = StdRng::seed_from_u64(3);
        let mut taken = 0;
        for _ in 0..rounds {
            let mut body = SEEDS.choose(&mut random).unwrap().as_bytes().to_vec();
            for _ in 0..random.random_range(1..4) {
                let start = random.random_range(0..=body.len());
                let end = body.len().min(start + random.random_range(0..3));
                let piece = match random.random_range(0..4) {
                    0 => vec![],
                    1 => vec![random.random()],
                    _ => PIECES.choose(&mut random).unwrap().as_bytes().to_vec(),
                };
                body.splice(start..end, piece);
            }
            let general = AnnRequest::parse_generally(&body);
            if let Some(quick) = AnnRequest::parse_quickly(&body) {
                let quick = Ok::<_, BadRequest>(quick);
                assert_eq!(format!("{quick:?}"), format!("{general:?}"), "{}", body.escape_ascii());
                taken += 1;
            }
        }
        assert!(taken > rounds / 20, "only {taken} mutants were valid");
    }
}
