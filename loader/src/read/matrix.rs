//! Binary files of vectors, row after row: fvecs, fbin and their kin, and the body of an npy file.

use std::io::{self, Read};
use std::iter;
use std::path::Path;

use super::error::FileError;
use super::rows::{ReadLog, Rows};
use super::stream;
use crate::element::Element;
use crate::limits::MAX_DIMENSIONS;
use crate::names::{Header, VECTOR_COLUMN};
use crate::record::{Fields, Value, hex};
use crate::row_error::RowError;

pub(super) fn checked_dimensions(dimensions: u64) -> Result<usize, FileError> {
    let is_allowed = (1..=MAX_DIMENSIONS as u64).contains(&dimensions);
    if is_allowed { Ok(dimensions as usize) } else { Err(FileError::Dimensions(dimensions)) }
}

/// So many rows of one length.
pub(super) fn cut(
    mut body: impl Read,
    rows: u64,
    length: usize,
) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    (0..rows).map(move |_| {
        let mut bytes = vec![0; length];
        body.read_exact(&mut bytes).map(|()| bytes)
    })
}

pub(super) fn vectors(
    rows: impl Iterator<Item = io::Result<Vec<u8>>> + 'static,
    element: Element,
) -> Rows {
    let header = Header::new([VECTOR_COLUMN]);
    Box::new(
        rows.map(move |row| Ok(Fields::new(&header, vec![Value::Floats(element.floats(&row?))]))),
    )
}

fn read_word(reader: &mut impl Read) -> Result<u64, FileError> {
    let mut word = [0; 4];
    reader.read_exact(&mut word)?;
    Ok(u32::from_le_bytes(word).into())
}

pub(super) fn open_bin(
    file: &Path,
    element: Element,
    wants_vectors: bool,
    log: &ReadLog,
) -> Result<Rows, FileError> {
    let stream::Bytes { mut reader, length } = stream::bytes(file)?;
    let claimed = read_word(&mut reader)?;
    let dimensions = checked_dimensions(read_word(&mut reader)?)?;
    let row_bytes = (dimensions * element.size) as u64;
    let body_bytes = length.map_or(claimed * row_bytes, |length| length.saturating_sub(8));
    let rows = body_bytes / row_bytes;
    if body_bytes > claimed * row_bytes {
        let why = format!(
            "it is longer than {claimed} rows of {dimensions}; is it ground truth, or of another type?"
        );
        return Err(FileError::damaged("vector", why));
    } else if body_bytes % row_bytes != 0 {
        return Err(FileError::Truncated);
    }
    // The billion-row sets are published to be downloaded in part, header and all.
    if rows < claimed {
        log.note(
            file,
            &format!("its header counts {claimed} rows, but it holds only the first {rows}"),
        );
    }
    let wanted = if wants_vectors || length.is_none() { row_bytes as usize } else { 0 };
    Ok(vectors(cut(reader, rows, wanted), element))
}

/// Rows that each begin with their dimension.
pub(super) fn open_vecs(file: &Path, element: Element) -> Result<Rows, FileError> {
    let first = checked_dimensions(read_word(&mut stream::bytes(file)?.reader)?)?;
    let (mut reader, header) = (stream::bytes(file)?.reader, Header::new([VECTOR_COLUMN]));
    let (length, mut row) = (4 + first * element.size, 0_u64);
    let mut next = move || {
        let bytes = stream::read_up_to(&mut reader, length)?;
        row += 1;
        if bytes.len() < length {
            return Ok((!bytes.is_empty()).then(|| Fields::broken(hex(&bytes), RowError::CutOff)));
        }
        let found = read_word(&mut bytes.as_slice())?;
        if found != first as u64 {
            let why = format!("row {row} has {found} components where the first has {first}");
            return Err(FileError::damaged("vecs", why));
        }
        Ok(Some(Fields::new(&header, vec![Value::Floats(element.floats(&bytes[4..]))])))
    };
    Ok(Box::new(iter::from_fn(move || next().transpose())))
}
