//! One file as a stream of records. Each format has a module; `format` chooses between them.

mod csv;
mod dialect;
mod error;
mod format;
mod json;
mod json_split;
mod matrix;
mod npy;
mod parquet;
mod rows;
mod stream;

use std::path::Path;
use std::sync::Arc;

pub use self::error::{FileError, ReadError};
pub use self::format::{Format, ReadOptions, UnknownFormat};
use self::rows::Rows;
use crate::names::VECTOR_COLUMN;
use crate::record::{Origin, Record};

/// What only the caller knows of a file.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ReadHints<'a> {
    /// A column of vectors that will not be looked at. Where it can be passed over unread, each
    /// of its values is an empty list.
    pub(crate) skipped_column: Option<&'a str>,
    /// Whether the file gives more columns to another's vectors. If not, a flat array of floats
    /// is one vector.
    pub(crate) is_beside_vectors: bool,
}

/// The records of one file. It ends after its first error.
pub(crate) struct Reader {
    file: Arc<Path>,
    rows: Option<Box<dyn Rows>>,
    row: u64,
}

impl Reader {
    pub(crate) fn open(
        file: &Path,
        options: &ReadOptions,
        ReadHints { skipped_column, is_beside_vectors }: ReadHints<'_>,
    ) -> Result<Self, ReadError> {
        let open = || -> Result<Box<dyn Rows>, FileError> {
            let wants_vectors = skipped_column != Some(VECTOR_COLUMN);
            Ok(match Format::of(file, options)? {
                Format::Parquet => Box::new(parquet::ParquetRows::open(file, skipped_column)?),
                Format::Npy => npy::open(file, wants_vectors, is_beside_vectors)?,
                Format::Vecs(element) => Box::new(matrix::open_vecs(file, element)?),
                Format::Bin(element) => Box::new(matrix::open_bin(file, element, wants_vectors)?),
                Format::Json => {
                    Box::new(json::JsonRows::new(stream::text(file, options.encoding)?)?)
                }
                Format::Csv => Box::new(csv::CsvRows::open(file, options)?),
            })
        };
        let rows = open().map_err(|problem| problem.in_file(file))?;
        Ok(Self { file: file.into(), rows: Some(rows), row: 0 })
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        let notes = self.rows.iter().flat_map(|rows| rows.notes());
        notes.map(|note| format!("{}: {note}", self.file.display())).collect()
    }
}

impl Iterator for Reader {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        match self.rows.as_mut()?.next_row().transpose()? {
            Ok((fields, line)) => {
                self.row += 1;
                let origin =
                    Origin { file: self.file.clone(), row: self.row, line, joined: Vec::new() };
                Some(Ok(Record { origin, fields }))
            }
            Err(problem) => {
                self.rows = None;
                Some(Err(problem.in_file(&self.file)))
            }
        }
    }
}
