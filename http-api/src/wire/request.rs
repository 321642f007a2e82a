//! Reads the body of a search request.
//!
//! Coordinators put the vector first. Then [`numbers`] reads it into a buffer that the thread
//! reuses, and `serde_json` reads only the few members after it. Any other body, and any faulty
//! one, goes to `serde_json` whole, which alone decides what is wrong.
//!
//! `docs/http-api.md` compares its speed with that of readers built from libraries.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use pilotfish_model::{Filter, TextOptions, excerpt, first_not_finite};
use pilotfish_store::{Query, QueryError, Selection, Statistics};
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use super::numbers::{self, skip_space};
use super::ranking::{Fused, keywords};
use super::vector::Vector;
use crate::limits;

/// What a search can say that ScyllaDB's contract lacks: members of [`SearchRequest`], restrictions of
/// fields, and the channel to say it on.
pub(crate) const EXTENSIONS: [&str; 10] =
    ["channel", "ef", "exact", "fields", "fresh", "hybrid", "logic", "paging", "pinned", "text"];

/// Where a body was sent, which decides what it must have.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    Ann,
    Bm25,
    Hybrid,
    /// From a peer, which took it on any of the others.
    Shard,
}

/// A search that has not been read yet.
#[derive(Clone)]
pub(crate) enum Body {
    /// A [`SearchRequest`].
    Json(Route, Bytes),
    /// The vector as CQL packs it, if there is one, and a JSON object with the other members.
    Packed { vector: Bytes, members: Bytes, quiet: Duration },
}

impl Body {
    /// How many bytes of JSON it has.
    pub(crate) fn json_length(&self) -> usize {
        let (Self::Json(_, json) | Self::Packed { members: json, .. }) = self;
        json.len()
    }

    pub(crate) fn parse(&self) -> Result<SearchRequest, BadRequest> {
        let mut request = match self {
            Self::Json(Route::Ann, json) => SearchRequest::parse(json)?,
            Self::Json(_, json) => SearchRequest::parse_any(json)?,
            Self::Packed { vector, members, quiet } => {
                SearchRequest { quiet: *quiet, ..SearchRequest::unpack(vector, members)? }
            }
        };
        match self {
            Self::Json(Route::Bm25, _) if !request.has_keywords() => {
                return Err(BadRequest::NoQuery);
            }
            Self::Json(Route::Hybrid, _) if request.fuse.is_empty() => {
                return Err(BadRequest::Fusion);
            }
            Self::Json(Route::Ann | Route::Bm25, _) => request.fuse.clear(),
            _ if request.fuse.len() >= limits::FUSED => return Err(BadRequest::Fusion),
            _ => {}
        }
        Ok(request)
    }

    /// The body for a peer, given what was [parsed](Self::parse) from this one.
    pub(crate) fn to_json(&self, parsed: &SearchRequest) -> Bytes {
        match self {
            Self::Json(_, json) => json.clone(),
            Self::Packed { vector, members, .. } if vector.is_empty() => members.clone(),
            Self::Packed { members, .. } => {
                let vector = format!("{{\"vector\":{:?}", parsed.vector());
                let rest = skip_space(&skip_space(members)[1..]);
                let comma = if rest.starts_with(b"}") { "" } else { "," };
                [vector.as_bytes(), comma.as_bytes(), rest].concat().into()
            }
        }
    }
}

/// A search. Members that are not listed here are ignored.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(expecting = "an object such as {\"vector\": [0.1, 0.2], \"limit\": 10}")]
#[schema(as = AnnRequest)]
pub struct SearchRequest {
    /// The query for a vector index: finite numbers, as many as the index has dimensions.
    #[serde(default)]
    #[schema(value_type = Vec<f32>, min_items = 1, max_items = 16_000)]
    vector: Vector,
    /// The query for a full-text index, in place of `vector`.
    query: Option<String>,
    /// Take `query` as words of which any may match, with no operators.
    #[serde(default)]
    plain: bool,
    /// For `/hybrid`: from 1 to 7 more searches.
    #[serde(default)]
    pub(crate) fuse: Vec<Fused>,
    /// For `/hybrid`: how many rows each search gives. It is four times `limit` by default, and must
    /// be the same for all pages.
    #[serde(default, deserialize_with = "depth")]
    #[schema(minimum = 1, maximum = 100_000)]
    depth: Option<usize>,
    /// Leave out the rows that score less.
    min_score: Option<f32>,
    /// The most rows wanted of one partition of the table.
    #[serde(default, deserialize_with = "per_partition_limit")]
    #[schema(minimum = 1, maximum = 100_000)]
    per_partition_limit: Option<usize>,
    /// Give a `cursor` with the answer.
    #[serde(default)]
    pub(super) paged: bool,
    /// The `cursor` of the page before. It implies `paged`.
    #[serde(default, deserialize_with = "super::cursor::deserialize")]
    #[schema(value_type = Option<String>)]
    pub(super) after: Option<super::cursor::After>,
    /// The most results wanted.
    #[serde(default = "one", deserialize_with = "limit")]
    #[schema(default = 1, minimum = 1, maximum = 100_000)]
    pub(crate) limit: usize,
    /// The WHERE clause.
    #[schema(value_type = Option<super::filter::Filter>)]
    pub(crate) filter: Option<Arc<Filter>>,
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
    /// The body for `/bm25` has no `query`, or has a `vector`.
    #[error(
        "the request needs a query and no vector; send {{\"query\": \"red kettle\", \"limit\": 10}}"
    )]
    NoQuery,
    /// A hybrid search has too few or too many parts, or one that is no search.
    #[error("`fuse` must list from 1 to {} searches, each with an index and a vector or a query", limits::FUSED - 1)]
    Fusion,
    /// A frame on a channel is not laid out as a search.
    #[error(
        "the frame is not two times, two names, a vector, and a JSON object of the other members"
    )]
    Frame,
    /// The body nests deeper than [`limits::NESTING`].
    #[error("the body nests arrays and objects more than {} deep", limits::NESTING)]
    TooDeep,
}

impl SearchRequest {
    /// The query's components.
    pub fn vector(&self) -> &[f32] {
        &self.vector
    }

    /// Whether it searches a full-text index.
    pub(crate) fn has_keywords(&self) -> bool {
        self.vector.is_empty() && self.query.is_some()
    }

    pub(crate) fn keywords(&self, options: TextOptions) -> Result<Query, QueryError> {
        keywords(options, self.query.as_deref().unwrap_or_default(), self.plain)
    }

    pub(crate) fn selection(&self) -> Selection<'_> {
        let Self { limit, min_score, per_partition_limit: per_partition, paged, .. } = *self;
        let after = self.after.as_ref().map(|after| &after.cursor);
        Selection { limit, min_score, per_partition, is_paged: paged || after.is_some(), after }
    }

    /// What the earlier pages of a keyword search were scored by.
    pub(crate) fn statistics(&self) -> Option<Statistics> {
        self.after.as_ref()?.statistics.clone().filter(|_| self.has_keywords())
    }

    /// One of the searches of a hybrid request, of which the first is its own.
    pub(crate) fn leg(&self, at: usize) -> Result<Self, BadRequest> {
        let (vector, query, plain) = match at.checked_sub(1).map(|at| self.fuse.get(at)) {
            None => (&self.vector, &self.query, self.plain),
            Some(Some(it)) if it.vector.is_empty() == it.query.is_some() => {
                (&it.vector, &it.query, it.plain)
            }
            Some(_) => return Err(BadRequest::Fusion),
        };
        Ok(Self {
            vector: vector.clone(),
            query: query.clone(),
            plain,
            limit: self.depth.unwrap_or(limits::RESULTS.min(4 * self.limit)),
            filter: self.filter.clone(),
            fuse: Vec::new(),
            min_score: None,
            paged: false,
            after: None,
            ..*self
        })
    }

    /// Reads a body that has a vector or a query.
    fn parse_any(body: &[u8]) -> Result<Self, BadRequest> {
        let request = Self::parse_quickly(body).map_or_else(|| Self::members(body), Ok)?;
        let has_one = !request.vector.is_empty() || request.query.is_some();
        if has_one && skip_space(body).starts_with(b"{") {
            Ok(request)
        } else {
            Err(BadRequest::NoQuery)
        }
    }

    /// Reads the body of a search by a vector.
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

fn depth<'a, D: Deserializer<'a>>(json: D) -> Result<Option<usize>, D::Error> {
    json.deserialize_any(Count("depth"))
}

fn per_partition_limit<'a, D: Deserializer<'a>>(json: D) -> Result<Option<usize>, D::Error> {
    json.deserialize_any(Count("per_partition_limit"))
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
        SearchRequest::parse(body.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_coordinators_request_takes_the_quick_path() {
        for body in SEEDS {
            assert!(SearchRequest::parse_quickly(body.as_bytes()).is_some(), "{body}");
        }
    }

    #[test]
    fn members_may_come_in_any_order() {
        let request = SearchRequest::parse(br#"{"limit":3,"ef":null,"vector":[1,2.5]}"#).unwrap();
        assert_eq!((&*request.vector, request.limit, request.ef), (&[1.0, 2.5][..], 3, None));
    }

    #[test]
    fn the_next_request_reuses_the_buffer_and_none_of_its_numbers() {
        let buffer = SearchRequest::parse(br#"{"vector":[1,2,3]}"#).unwrap().vector.as_ptr();
        let next = SearchRequest::parse(br#"{"vector":[4]}"#).unwrap();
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
        assert!(SearchRequest::parse(nested(limits::NESTING - 1).as_bytes()).is_ok());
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
            let general = SearchRequest::parse_generally(&body);
            if let Some(quick) = SearchRequest::parse_quickly(&body) {
                let quick = Ok::<_, BadRequest>(quick);
                assert_eq!(format!("{quick:?}"), format!("{general:?}"), "{}", body.escape_ascii());
                taken += 1;
            }
        }
        assert!(taken > rounds / 20, "only {taken} mutants were valid");
    }
}
