//! Writes a search's answer straight into its buffer.

use std::collections::BTreeMap;

use pilotfish_model::{IndexDefinition, ValueError};
use pilotfish_store::Hit;
use serde::Serialize;
use utoipa::ToSchema;

/// The nearest rows, best first, with one array for each column.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes to OpenAPI what `write` writes")]
pub(crate) struct AnnResponse {
    /// The values of each primary-key column, as CQL's `fromJson` reads them.
    primary_keys: BTreeMap<String, Vec<serde_json::Value>>,
    /// Ascending: `1 - cos`, the squared L2 distance, `1 - dot`, or with `b1` the Hamming distance.
    distances: Vec<f32>,
    /// Descending, as CQL's `similarity_*` functions give them.
    similarity_scores: Vec<f32>,
}

/// Coordinators count the results by `distances` or by `similarity_scores`, by their release.
pub(crate) fn write(index: &IndexDefinition, hits: &[Hit]) -> Result<Vec<u8>, ValueError> {
    let mut out = Vec::with_capacity(128 + hits.len() * (24 + 16 * index.key_columns.len()));
    out.extend_from_slice(b"{\"primary_keys\":{");
    for (position, column) in index.key_columns.iter().enumerate() {
        push(&mut out, &column.name);
        out.extend_from_slice(b":[");
        for hit in hits {
            let value = hit.key.values().nth(position).unwrap_or_default();
            column.cql_type.write_json(value, &mut out)?;
            out.push(b',');
        }
        close(&mut out, b"],");
    }
    close(&mut out, b"},\"distances\":");
    push_numbers(&mut out, hits.iter().map(|hit| hit.distance));
    out.extend_from_slice(b",\"similarity_scores\":");
    push_numbers(&mut out, hits.iter().map(|hit| index.options.score(hit.distance)));
    out.push(b'}');
    Ok(out)
}

fn push_numbers(out: &mut Vec<u8>, numbers: impl Iterator<Item = f32>) {
    out.push(b'[');
    for number in numbers {
        push(out, &number);
        out.push(b',');
    }
    close(out, b"]");
}

fn push(out: &mut Vec<u8>, value: &impl Serialize) {
    // Neither a string nor a number can fail to go into memory.
    _ = serde_json::to_writer(out, value);
}

/// Ends an array or an object, in place of the comma after its last member.
fn close(out: &mut Vec<u8>, end: &[u8]) {
    out.pop_if(|last| *last == b',');
    out.extend_from_slice(end);
}
