//! Binary files of vectors, row after row: fvecs, fbin and their kin, and the body of an npy file.

use std::io::Read;
use std::path::Path;

use super::error::FileError;
use super::rows::Rows;
use super::stream;
use crate::element::Element;
use crate::limits::MAX_DIMENSIONS;
use crate::names::{Header, VECTOR_COLUMN};
use crate::record::{Fields, Value, hex};
use crate::row_error::RowError;

pub(super) fn checked_dimensions(dimensions: u64) -> Result<usize, FileError> {
    let allowed = usize::try_from(dimensions).ok();
    allowed
        .filter(|count| (1..=MAX_DIMENSIONS).contains(count))
        .ok_or(FileError::Dimensions(dimensions))
}

/// A known number of rows of one length.
pub(super) struct Matrix {
    /// `None` when only the rows' number is wanted.
    body: Option<Box<dyn Read>>,
    header: Header,
    element: Element,
    row: Vec<u8>,
    rows_left: u64,
    note: Option<String>,
}

impl Matrix {
    pub(super) fn new(
        body: Option<Box<dyn Read>>,
        element: Element,
        rows: u64,
        dimensions: usize,
    ) -> Self {
        let header = Header::new([VECTOR_COLUMN]);
        let row = vec![0; dimensions * element.size];
        Self { body, header, element, row, rows_left: rows, note: None }
    }
}

impl Rows for Matrix {
    fn next_row(&mut self) -> Result<Option<(Fields, Option<u64>)>, FileError> {
        let Some(rows_left) = self.rows_left.checked_sub(1) else { return Ok(None) };
        self.rows_left = rows_left;
        let mut floats = Vec::new();
        if let Some(body) = &mut self.body {
            body.read_exact(&mut self.row)?;
            floats = self.element.floats(&self.row);
        }
        Ok(Some((Fields::new(&self.header, vec![Value::Floats(floats)]), None)))
    }

    fn notes(&self) -> Vec<String> {
        self.note.iter().cloned().collect()
    }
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
) -> Result<Matrix, FileError> {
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
    let body = (wants_vectors || length.is_none()).then_some(reader);
    // The billion-row sets are published to be downloaded in part, header and all.
    let note = (rows < claimed)
        .then(|| format!("its header counts {claimed} rows, but it holds only the first {rows}"));
    Ok(Matrix { note, ..Matrix::new(body, element, rows, dimensions) })
}

/// Rows that each begin with their dimension.
pub(super) struct Vecs {
    reader: Box<dyn Read>,
    header: Header,
    element: Element,
    dimensions: usize,
    row: u64,
}

pub(super) fn open_vecs(file: &Path, element: Element) -> Result<Vecs, FileError> {
    let dimensions = checked_dimensions(read_word(&mut stream::bytes(file)?.reader)?)?;
    let reader = stream::bytes(file)?.reader;
    Ok(Vecs { reader, header: Header::new([VECTOR_COLUMN]), element, dimensions, row: 0 })
}

impl Rows for Vecs {
    fn next_row(&mut self) -> Result<Option<(Fields, Option<u64>)>, FileError> {
        let length = 4 + self.dimensions * self.element.size;
        let bytes = stream::read_up_to(&mut self.reader, length)?;
        self.row += 1;
        if bytes.is_empty() {
            return Ok(None);
        } else if bytes.len() < length {
            return Ok(Some((Fields::broken(hex(&bytes), RowError::CutOff), None)));
        }
        let mut bytes = bytes.as_slice();
        let found = read_word(&mut bytes)?;
        if found != self.dimensions as u64 {
            let (row, first) = (self.row, self.dimensions);
            let why = format!("row {row} has {found} components where the first has {first}");
            return Err(FileError::damaged("vecs", why));
        }
        let values = vec![Value::Floats(self.element.floats(bytes))];
        Ok(Some((Fields::new(&self.header, values), None)))
    }
}
