//! Searches and their answers as they travel on a channel. `docs/http-api.md` has the format.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use http::StatusCode;
use pilotfish_model::{IndexName, PrimaryKey};

use super::found::Found;
use super::request::{BadRequest, Body};
use super::statistics;

/// What a caller puts in `Upgrade` to turn its connection into a channel.
pub(crate) const PROTOCOL: &str = "pilotfish/1";

/// A frame's header: the length of what follows it, and the number that the caller gave the search.
pub(crate) const HEADER_BYTES: usize = 8;

/// Reads the contents of a search's frame: how long its caller waits, the index, and the request.
pub(crate) fn read_search(mut frame: Bytes) -> Result<(Duration, IndexName, Body), BadRequest> {
    let mut time = || Some(Duration::from_millis(frame.try_get_u32().ok()?.into()));
    let (patience, quiet) = time().zip(time()).ok_or(BadRequest::Frame)?;
    let mut part = |unit: usize| {
        let length = unit * usize::from(frame.try_get_u16().ok()?);
        (length <= frame.len()).then(|| frame.split_to(length))
    };
    let mut name = || String::from_utf8(part(1)?.to_vec()).ok();
    let (keyspace, index) = name().zip(name()).ok_or(BadRequest::Frame)?;
    let vector = part(size_of::<f32>()).ok_or(BadRequest::Frame)?;
    Ok((patience, IndexName { keyspace, index }, Body::Packed { vector, members: frame, quiet }))
}

/// The contents of an answer's frame, after its status: each row's score and key. A page of a
/// keyword search begins with its statistics.
pub(crate) fn write_hits(found: &Found) -> Vec<u8> {
    let mut out = Vec::with_capacity(found.hits.len() * 24);
    if let Some(text) = found.statistics.as_ref().map(statistics::write) {
        out.put_u16(text.len() as u16);
        out.put_slice(text.as_bytes());
    }
    found.hits.iter().for_each(|hit| write_row(found.score(hit), &hit.key, &mut out));
    out
}

pub(super) fn write_row(score: f32, key: &PrimaryKey, out: &mut Vec<u8>) {
    out.put_f32(score);
    for value in key.values() {
        // The database allows no longer value in a key.
        out.put_u16(value.len() as u16);
        out.put_slice(value);
    }
}

/// Appends the whole frame of an answer.
pub(crate) fn write_answer(number: u32, status: StatusCode, body: &[u8], out: &mut Vec<u8>) {
    out.put_u32((size_of::<u16>() + body.len()) as u32);
    out.put_u32(number);
    out.put_u16(status.as_u16());
    out.put_slice(body);
}
