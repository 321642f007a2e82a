//! Why a whole file cannot be read.

use std::io;
use std::path::{Path, PathBuf};

use crate::limits::{MAX_DIMENSIONS, MAX_ROW_BYTES};

/// Why the files cannot be read as one table.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum ReadError {
    #[error("{}: {problem}", file.display())]
    File { file: PathBuf, problem: FileError },
    #[error(
        "{longer} has more rows than the {rows} of {shorter}; \
         files that stand side by side need one row for each vector"
    )]
    Uneven { shorter: String, longer: String, rows: u64 },
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum FileError {
    #[error("{0}")]
    Io(io::Error),
    #[error("it is not a regular file; input is read twice, so save it to a file first")]
    NotAFile,
    #[error("its folders are nested too deeply; does a link lead back into them?")]
    TooDeep,
    #[error("the folder holds no Parquet, npy, JSON, CSV, fvecs or fbin file")]
    EmptyFolder,
    #[error(
        "it is a Python pickle, which only running it can read; if you trust it, load it in \
         Python and save it with `numpy.save(path, numpy.stack(vectors))` or `DataFrame.to_parquet`"
    )]
    Pickle,
    #[error("it is {what}, which cannot be loaded; {hint}")]
    Unsupported { what: &'static str, hint: &'static str },
    #[error("{0} cannot be read through gzip; run `gunzip` on it first")]
    NeedsSeeking(&'static str),
    #[error("it ends too soon; was it copied or downloaded in full?")]
    Truncated,
    #[error("it is not a readable {format} file: {why}")]
    Damaged { format: &'static str, why: String },
    #[error("its vectors have {0} components; 1 to {MAX_DIMENSIONS} are allowed")]
    Dimensions(u64),
    #[error("its shape is {0:?}; save the array as (rows, dimensions)")]
    Shape(Vec<u64>),
    #[error("its items are of type {0}; convert them with `array.astype('float32')`")]
    ItemType(String),
    #[error(
        "the row on line {line} is longer than {} MiB; is a quote or a bracket left open, \
         or is it a JSON document that needs --rows?",
        MAX_ROW_BYTES >> 20
    )]
    RowTooLong { line: u64 },
    #[error(
        "its quotes or backslashes can be read in two ways that give different text; pass \
         --quoting {0} or --quoting {1}, whichever wrote it"
    )]
    AmbiguousQuoting(&'static str, &'static str),
    #[error("it is not valid JSON, or is cut off, from line {line}")]
    NotJson { line: u64 },
    #[error("it has no rows at --rows {0}")]
    NoRowsAt(String),
}

impl FileError {
    pub(crate) fn in_file(self, file: &Path) -> ReadError {
        ReadError::File { file: file.to_owned(), problem: self }
    }

    pub(super) fn damaged(format: &'static str, why: impl ToString) -> Self {
        Self::Damaged { format, why: why.to_string() }
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Io(error),
        }
    }
}
