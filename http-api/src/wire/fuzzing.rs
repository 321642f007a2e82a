//! The way in for `tests/fuzz`. Each function reads one form, and panics if it finds that what it
//! has read does not agree with another way of reading or writing it.

use std::sync::Arc;

use bytes::Bytes;
use pilotfish_model::{Filter, IndexDefinition};
use pilotfish_store::Hit;

use super::found::Found;
use super::request::{Body, Route, SearchRequest};
use super::{frame, hits, response};
use crate::limits::DIMENSIONS;

/// The vector and the filter of a body, which `serde_json` alone must read alike.
pub fn read_request(body: &[u8]) -> Option<(Vec<f32>, Option<Filter>)> {
    let request = SearchRequest::parse(body).ok()?;
    Some(assert_same(
        request,
        &SearchRequest::parse_generally(body).expect("serde_json refuses it"),
    ))
}

/// The vector and the filter of a frame, which must reach a peer unchanged.
pub fn read_frame(contents: &[u8]) -> Option<(Vec<f32>, Option<Filter>)> {
    let (.., body) = frame::read_search(Bytes::copy_from_slice(contents)).ok()?;
    let request = body.parse().ok()?;
    // No index has such a length, so every node refuses it, each in its own words.
    if !request.has_keywords() && !(1..=DIMENSIONS).contains(&request.vector().len()) {
        return None;
    }
    let mut at_peer =
        Body::Json(Route::Shard, body.to_json(&request)).parse().expect("a peer refuses it");
    at_peer.quiet = request.quiet;
    Some(assert_same(request, &at_peer))
}

/// The rows in a shard's answer. They must be written as they were read, and as valid JSON.
pub fn read_hits(index: &IndexDefinition, answer: &[u8]) -> Option<Vec<Hit>> {
    let mut found = Vec::new();
    hits::read(answer, index.key_columns.len(), &mut found)?;
    assert_eq!(hits::write(&found), answer);
    let request = SearchRequest::parse(br#"{"vector": [1]}"#).ok()?;
    match response::write(&Found::new(index.clone().into(), found.clone(), &request, None)) {
        Ok(json) => _ = serde_json::from_slice::<serde_json::Value>(&json).expect("it is not JSON"),
        Err(_) => assert!(found.iter().any(|hit| !hit.key.has_json_form(&index.key_columns))),
    }
    Some(found)
}

fn assert_same(request: SearchRequest, other: &SearchRequest) -> (Vec<f32>, Option<Filter>) {
    assert_eq!(format!("{request:?}"), format!("{other:?}"));
    (request.vector().to_vec(), request.filter.map(Arc::unwrap_or_clone))
}
