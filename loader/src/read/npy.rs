//! numpy's `.npy`: a matrix of vectors in either order, or a list of ids or labels.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use npyz::{DType, Deserialize, Endianness, NpyHeader, Order, TypeChar, TypeRead, TypeStr};

use super::error::FileError;
use super::matrix::{checked_dimensions, cut, vectors};
use super::rows::Rows;
use super::stream;
use crate::element::{Class, Element};
use crate::limits::MAX_ROW_BYTES;
use crate::names::Header;
use crate::record::{Fields, Kind, Value, hex};
use crate::row_error::RowError;

/// numpy itself refuses longer headers.
const MAX_HEADER_BYTES: usize = 10_000;

/// A matrix in Fortran order is read this much at a time.
const BLOCK_BYTES: usize = 8 << 20;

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
            let value = scalar(&item).ok_or_else(unsupported)?;
            let header = Header::new([column_name(file)]);
            let fields = move |bytes: Vec<u8>| match value(&bytes) {
                Some(value) => Fields::new(&header, vec![value]),
                None => Fields::broken(hex(&bytes), RowError::NotUtf8),
            };
            return Ok(Box::new(cut(reader, rows, size).map(move |bytes| Ok(fields(bytes?)))));
        }
        [rows, dimensions]
        | [rows, 1, dimensions]
        | [1, rows, dimensions]
        | [rows, dimensions, 1] => (rows, checked_dimensions(dimensions)?),
        _ => return Err(FileError::Shape(header.shape().to_vec())),
    };
    let element = element(&item).ok_or_else(unsupported)?;
    Ok(match (header.order(), length) {
        (Order::Fortran, None) => return Err(FileError::NeedsSeeking("an array in Fortran order")),
        (_, Some(_)) if !wants_vectors => vectors(cut(reader, rows, 0), element),
        (Order::C, _) => vectors(cut(reader, rows, dimensions * size), element),
        _ => vectors(transposed(File::open(file)?, start, (rows, dimensions), size), element),
    })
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
    if bytes[12..].iter().filter(|byte| byte.is_ascii_digit()).count() > 18 {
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

fn element(item: &TypeStr) -> Option<Element> {
    let (size, big_endian) = (item.num_bytes()?, item.endianness() == Endianness::Big);
    let class = match (item.type_char(), size) {
        (TypeChar::Float, 2 | 4 | 8) => Class::Float,
        (TypeChar::Int, 1 | 2 | 4 | 8) => Class::Signed,
        (TypeChar::Uint, 1 | 2 | 4 | 8) => Class::Unsigned,
        _ => return None,
    };
    Some(Element { class, size, big_endian })
}

/// What reads one item of a list of ids or labels, if they are numbers, text or booleans.
fn scalar(item: &TypeStr) -> Option<impl Fn(&[u8]) -> Option<Value> + use<>> {
    let (number, text) = (element(item), String::reader(&DType::Plain(item.clone())).ok());
    let is_readable = number.is_some() || text.is_some() || item.type_char() == TypeChar::Bool;
    is_readable.then_some(move |bytes: &[u8]| {
        Some(match (number, &text) {
            (Some(number), _) if number.class == Class::Float => {
                Value::Scalar(Kind::Float, format!("{:?}", number.float(bytes)))
            }
            (Some(number), _) => Value::scalar(Kind::Integer, number.integer(bytes)),
            (_, Some(text)) => Value::Scalar(Kind::Text, text.read_one(bytes).ok()?),
            _ => Value::scalar(Kind::Boolean, bytes != [0]),
        })
    })
}

/// The rows of a matrix that is stored column after column, from `start` on.
fn transposed(
    file: File,
    start: u64,
    (rows, dimensions): (u64, usize),
    size: usize,
) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let (block_rows, mut block) = ((BLOCK_BYTES / (dimensions * size)) as u64, Vec::new());
    (0..rows).map(move |row| {
        let within = (row % block_rows) as usize;
        if within == 0 {
            let length = (rows - row).min(block_rows) as usize * size;
            block = vec![vec![0; length]; dimensions];
            for (dimension, column) in (0..).zip(&mut block) {
                file.read_exact_at(column, start + (dimension * rows + row) * size as u64)?;
            }
        }
        Ok(block.iter().flat_map(|column| &column[within * size..][..size]).copied().collect())
    })
}
