//! Why one row cannot be loaded. The other rows go on.

use pilotfish_model::ValueError;

use crate::limits::MAX_ROW_BYTES;
use crate::names::{excerpt, printable};

/// The reason given for a rejected row.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum RowError {
    #[error("it has {found} cells where the header has {expected}")]
    CellCount { found: usize, expected: usize },
    #[error("it is not UTF-8; name the file's encoding, as in --encoding windows-1252")]
    NotUtf8,
    #[error("the quotes or backslashes of {} are unlike the file's others; see --quoting", excerpt(.0))]
    Quoting(String),
    #[error("it is not valid JSON: {0}")]
    NotJson(String),
    #[error("the file ends in the middle of it")]
    CutOff,
    #[error(transparent)]
    Vector(#[from] VectorError),
    #[error("its key column {} is empty", excerpt(.0))]
    EmptyKey(String),
    #[error(
        "it has the same key as an earlier row; choose another with --id-column or --row-numbers"
    )]
    RepeatedKey,
    #[error(
        "its id {} was rounded, as by a spreadsheet, and its digits are lost; \
         export the column as text", excerpt(.0)
    )]
    RoundedKey(String),
    #[error("column {}: {}", excerpt(.column), printable(&.why.to_string(), 300))]
    Unconvertible { column: String, why: ConvertError },
    #[error("it is larger than the {} MiB that a write may be", MAX_ROW_BYTES >> 20)]
    TooLarge,
    #[error("the database refused it: {0}")]
    Refused(String),
}

/// Why a value is not a usable vector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum VectorError {
    #[error("it has no vector")]
    Missing,
    #[error(
        "the vector was printed with `...` in place of most of its numbers, so they are lost; \
         save it again with `.tolist()`, `numpy.save` or as Parquet"
    )]
    Elided,
    #[error("{} is not a vector", excerpt(.0))]
    NotAVector(String),
    #[error("component {} of the vector is {}, not a finite number", .position + 1, excerpt(.value))]
    NotANumber { position: usize, value: String },
    #[error("component {} of the vector, {}, is too large for a 32-bit float", .position + 1, excerpt(.value))]
    TooLarge { position: usize, value: String },
    #[error("the vector has {found} components, not {expected}")]
    Dimensions { found: usize, expected: usize },
    #[error("the vector's bytes are no whole number of {0}-bit floats")]
    NotFloats(usize),
    #[error("the bytes do not show how wide their floats are; `load --float-bits` says it")]
    UnknownWidth,
}

/// Why a field is no value of a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum ConvertError {
    #[error(transparent)]
    Value(#[from] ValueError),
    #[error(transparent)]
    Vector(#[from] VectorError),
    #[error("{} is not a number as this column writes them; see --decimal-mark", excerpt(.0))]
    Number(String),
    #[error("{} is not clearly a date; write it with the year first, as in 2031-03-04", excerpt(.0))]
    Date(String),
    #[error("its bytes are not UTF-8 text")]
    NotText,
}
