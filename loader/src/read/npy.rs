//! numpy's `.npy`: a matrix of vectors in either order, or a list of ids or labels.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};

use super::error::FileError;
use super::matrix::{self, checked_dimensions};
use super::rows::{Rows, binary};
use super::stream;
use crate::element::{Class, Element};
use crate::limits::MAX_ROW_BYTES;
use crate::names::Header;
use crate::record::{Fields, Kind, Value, hex};
use crate::row_error::RowError;

/// numpy itself refuses longer headers.
const MAX_HEADER_BYTES: usize = 10_000;

pub(super) fn open(
    file: &Path,
    wants_vectors: bool,
    is_beside_vectors: bool,
) -> Result<Rows, FileError> {
    let stream::Bytes { mut reader, length } = stream::bytes(file)?;
    let (header, start) = read_header(&mut reader)?;
    let item = match header.dtype() {
        DType::Plain(item) if item.uses_pickled_array() => return Err(FileError::Pickle),
        DType::Plain(item) => item,
        other => return Err(FileError::ItemType(other.descr())),
    };
    let unsupported = || FileError::ItemType(item.to_string());
    let size = item.num_bytes().filter(|size| (1..=MAX_ROW_BYTES).contains(size));
    let size = size.ok_or_else(unsupported)?;
    let end = header.len().saturating_mul(size as u64).saturating_add(start);
    if length.is_some_and(|length| length < end) {
        return Err(FileError::Truncated);
    }
    let is_vector = item.type_char() == TypeChar::Float && !is_beside_vectors;
    let (rows, dimensions) = match *header.shape() {
        [dimensions] if is_vector => (1, checked_dimensions(dimensions)?),
        [rows, 1] if is_vector => (rows, 1),
        [rows] | [rows, 1] => {
            let item = Item::of(&item, size).ok_or_else(unsupported)?;
            return Ok(list(reader, Header::new([column_name(file)]), item, size, rows));
        }
        [rows, dimensions]
        | [rows, 1, dimensions]
        | [1, rows, dimensions]
        | [rows, dimensions, 1] => (rows, checked_dimensions(dimensions)?),
        _ => return Err(FileError::Shape(header.shape().to_vec())),
    };
    let Some(Item::Number(element)) = Item::of(&item, size) else { return Err(unsupported()) };
    let body: Option<Box<dyn Read>> = match (header.order(), length) {
        (Order::Fortran, None) => return Err(FileError::NeedsSeeking("an array in Fortran order")),
        (_, Some(_)) if !wants_vectors => None,
        (Order::C, _) => Some(reader),
        (Order::Fortran, _) => {
            let (file, block) = (File::open(file)?, Cursor::default());
            Some(Box::new(Transposed { file, start, rows, dimensions, size, next_row: 0, block }))
        }
    };
    Ok(matrix::rows(body, element, rows, dimensions))
}

/// The header and its length. Its size and nesting are checked first, as npyz checks neither.
fn read_header(reader: &mut impl Read) -> Result<(NpyHeader, u64), FileError> {
    let damaged = |why: &str| FileError::damaged("npy", why);
    let mut bytes = stream::read_up_to(&mut *reader, 12)?;
    let length = match bytes.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, low, high, _, _]) => 10 + usize::from(u16::from_le_bytes([low, high])),
        Some(&[_, _, a, b, c, d]) => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        _ => return Err(damaged("it does not begin as one")),
    };
    if !(12..=MAX_HEADER_BYTES).contains(&length) {
        return Err(damaged("its header has an impossible length"));
    }
    bytes.resize(length, 0);
    reader.read_exact(&mut bytes[12..])?;
    if bytes[12..].iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(FileError::ItemType("record".to_owned()));
    }
    let counts = String::from_utf8_lossy(&bytes[12..]).into_owned();
    let counts =
        counts.split(|letter: char| !letter.is_ascii_digit()).filter(|run| !run.is_empty());
    if counts.map(str::len).sum::<usize>() > 18 {
        return Err(damaged("its shape is impossibly large"));
    }
    let header = NpyHeader::from_reader(bytes.as_slice());
    Ok((header.map_err(|error| damaged(&error.to_string()))?, length as u64))
}

/// `ids.npy` and its shards `ids_0.npy` and `ids_1.npy` all hold the column `id`.
fn column_name(file: &Path) -> String {
    let stem = file.file_prefix().unwrap_or_default().to_string_lossy();
    let name = stem.trim_end_matches(|last: char| last.is_ascii_digit() || "-_".contains(last));
    let name = name.strip_suffix("ids").map_or(name.to_owned(), |prefix| format!("{prefix}id"));
    if name.is_empty() { "id".to_owned() } else { name }
}

enum Item {
    Number(Element),
    Boolean,
    /// UTF-32 code points, padded with zeros.
    Unicode(Element),
    /// Bytes, padded with zeros.
    Bytes,
}

impl Item {
    fn of(item: &TypeStr, size: usize) -> Option<Self> {
        let big_endian = item.endianness() == Endianness::Big;
        let element = |class, size| Element { class, size, big_endian };
        Some(match (item.type_char(), size) {
            (TypeChar::Float, 2 | 4 | 8) => Self::Number(element(Class::Float, size)),
            (TypeChar::Int, 1 | 2 | 4 | 8) => Self::Number(element(Class::Signed, size)),
            (TypeChar::Uint, 1 | 2 | 4 | 8) => Self::Number(element(Class::Unsigned, size)),
            (TypeChar::Bool, _) => Self::Boolean,
            (TypeChar::UnicodeStr, _) => Self::Unicode(element(Class::Unsigned, 4)),
            (TypeChar::ByteStr, _) => Self::Bytes,
            _ => return None,
        })
    }

    fn value(&self, bytes: &[u8]) -> Option<Value> {
        let text = |text: &str| Value::scalar(Kind::Text, text.trim_end_matches('\0'));
        Some(match self {
            Self::Number(element) if element.class == Class::Float => {
                Value::Scalar(Kind::Float, format!("{:?}", element.float(bytes)))
            }
            Self::Number(element) => Value::scalar(Kind::Integer, element.integer(bytes)),
            Self::Boolean => Value::scalar(Kind::Boolean, bytes != [0]),
            Self::Unicode(element) => {
                let letter = |bytes| char::from_u32(element.integer(bytes) as u32);
                text(&bytes.chunks_exact(4).map(letter).collect::<Option<String>>()?)
            }
            Self::Bytes => text(str::from_utf8(bytes).ok()?),
        })
    }
}

/// An array of one dimension, as a table of one column.
fn list(mut reader: Box<dyn Read>, header: Header, item: Item, size: usize, rows: u64) -> Rows {
    let (mut bytes, mut rows) = (vec![0; size], 0..rows);
    binary(move || {
        let Some(_) = rows.next() else { return Ok(None) };
        reader.read_exact(&mut bytes)?;
        let fields = item.value(&bytes).map(|value| Fields::new(&header, vec![value]));
        Ok(fields.or_else(|| Some(Fields::broken(hex(&bytes), RowError::NotUtf8))))
    })
}

/// A matrix stored column after column, read row after row, a block of rows at a time.
struct Transposed {
    file: File,
    start: u64,
    rows: u64,
    dimensions: usize,
    size: usize,
    next_row: u64,
    block: Cursor<Vec<u8>>,
}

impl Transposed {
    const BLOCK_BYTES: usize = 8 << 20;

    fn read_block(&mut self) -> io::Result<()> {
        let (size, row_bytes) = (self.size, self.dimensions * self.size);
        let rows = (self.rows - self.next_row).min((Self::BLOCK_BYTES / row_bytes) as u64) as usize;
        let mut block = vec![0; rows * row_bytes];
        let mut column = vec![0; rows * size];
        for dimension in 0..self.dimensions {
            let first = dimension as u64 * self.rows + self.next_row;
            self.file.seek(SeekFrom::Start(self.start + first * size as u64))?;
            self.file.read_exact(&mut column)?;
            for (row, item) in block.chunks_exact_mut(row_bytes).zip(column.chunks_exact(size)) {
                row[dimension * size..][..size].copy_from_slice(item);
            }
        }
        self.next_row += rows as u64;
        self.block = Cursor::new(block);
        Ok(())
    }
}

impl Read for Transposed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            self.read_block()?;
        }
        self.block.read(buffer)
    }
}
