//! The body of a search's response.

use std::io;

use pilotfish_model::{Column, CqlType};
use pilotfish_store::Hit;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use utoipa::ToSchema;

use super::cursor;
use super::found::Found;

/// The nearest rows, best first, with one array for each column.
// Coordinators count the results by `distances` or by `similarity_scores`, by their release.
#[derive(Serialize, ToSchema)]
pub(crate) struct AnnResponse<'a> {
    /// The values of each primary-key column, as CQL's `fromJson` reads them.
    #[schema(value_type = BTreeMap<String, Vec<serde_json::Value>>)]
    primary_keys: KeyColumns<'a>,
    /// Ascending: `1 - cos`, the squared L2 distance, `1 - dot`, or with `b1` on the scale of a Hamming distance.
    distances: Vec<f32>,
    /// Descending, as CQL's `similarity_*` functions give them.
    similarity_scores: Vec<f32>,
    /// For a paged search that found any row: the `after` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// The best rows of a keyword or hybrid search, best first, with one array for each column.
#[derive(Serialize, ToSchema)]
pub(crate) struct ScoredResponse<'a> {
    /// The values of each primary-key column, as CQL's `fromJson` reads them.
    #[schema(value_type = BTreeMap<String, Vec<serde_json::Value>>)]
    primary_keys: KeyColumns<'a>,
    /// Descending.
    scores: Vec<f32>,
    /// For a paged search that found any row: the `after` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// Writes an [`AnnResponse`]. It fails only on a key that is malformed for its column's type.
pub(crate) fn write(found: &Found) -> serde_json::Result<Vec<u8>> {
    let ScoredResponse { primary_keys, scores, cursor } = scored(found);
    let distances = found.hits.iter().map(|hit| hit.distance).collect();
    to_json(found, &AnnResponse { primary_keys, distances, similarity_scores: scores, cursor })
}

/// Writes a [`ScoredResponse`].
pub(crate) fn write_scored(found: &Found) -> serde_json::Result<Vec<u8>> {
    to_json(found, &scored(found))
}

fn scored(found: &Found) -> ScoredResponse<'_> {
    ScoredResponse {
        primary_keys: KeyColumns { columns: &found.index.key_columns, hits: &found.hits },
        scores: found.hits.iter().map(|hit| found.score(hit)).collect(),
        cursor: found.cursor().map(cursor::write),
    }
}

fn to_json(
    Found { index, hits, .. }: &Found,
    response: &impl Serialize,
) -> serde_json::Result<Vec<u8>> {
    let mut out = Vec::with_capacity(128 + hits.len() * (24 + 16 * index.key_columns.len()));
    response.serialize(&mut serde_json::Serializer::with_formatter(&mut out, Splicing))?;
    Ok(out)
}

/// The hits' keys, as an object with a member for each key column in the table's order.
struct KeyColumns<'a> {
    columns: &'a [Column],
    hits: &'a [Hit],
}

impl Serialize for KeyColumns<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.collect_map(self.columns.iter().enumerate().map(|(position, column)| {
            (&column.name, KeyColumn { cql_type: &column.cql_type, position, hits: self.hits })
        }))
    }
}

/// The values that the hits have in one key column, as an array.
struct KeyColumn<'a> {
    cql_type: &'a CqlType,
    position: usize,
    hits: &'a [Hit],
}

impl Serialize for KeyColumn<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let mut array = json.serialize_seq(Some(self.hits.len()))?;
        let mut text = Vec::with_capacity(64);
        for hit in self.hits {
            let value = hit.key.values().nth(self.position).unwrap_or_default();
            text.clear();
            self.cql_type.write_json(value, &mut text).map_err(S::Error::custom)?;
            array.serialize_element(&Spliced(&text))?;
        }
        array.end()
    }
}

/// JSON that the model crate wrote, for [`Splicing`] to copy into the response. A `RawValue` would
/// parse it again, which costs about as much as writing the whole response.
struct Spliced<'a>(&'a [u8]);

impl Serialize for Spliced<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        json.serialize_bytes(self.0)
    }
}

/// The compact format, except that bytes are [`Spliced`] JSON and are copied as they are.
struct Splicing;

impl Formatter for Splicing {
    fn write_byte_array<W: io::Write + ?Sized>(
        &mut self,
        out: &mut W,
        json: &[u8],
    ) -> io::Result<()> {
        out.write_all(json)
    }
}
