//! One file as a stream of records. Each format has a module; `format` chooses between them.

mod cells;
mod csv;
mod dialect;
mod document;
mod error;
mod format;
mod json;
mod matrix;
mod npy;
mod parquet;
mod quoting;
mod rows;
mod stream;

use std::path::Path;
use std::sync::Arc;

use self::dialect::Dialect;
pub use self::error::{FileError, ReadError};
pub use self::format::{Format, Quoting, ReadOptions, UnknownFormat};
pub use self::rows::LineCounts;
pub(crate) use self::rows::ReadLog;
use self::rows::Rows;
use crate::names::VECTOR_COLUMN;
use crate::record::{Origin, Record};

/// A folder of a thousand shards needs no thousand notes.
const MAX_NOTES: usize = 32;

/// A file, and how it is to be read.
#[derive(Clone, Debug)]
pub(crate) struct DataFile {
    pub(crate) path: Arc<Path>,
    pub(crate) format: Format,
    /// Meaningful only for CSV.
    pub(crate) dialect: Dialect,
    /// Whether the file adds columns to another's vectors. If not, a flat array is one vector.
    pub(crate) is_beside_vectors: bool,
}

impl DataFile {
    pub(crate) fn inspect(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        let format = Format::of(path, options).map_err(|error| error.in_file(path))?;
        let dialect = (format == Format::Csv).then(|| csv::inspect(path, options)).transpose();
        let dialect = dialect.map_err(|error| error.in_file(path))?.unwrap_or_default();
        Ok(Self { path: path.into(), format, dialect, is_beside_vectors: true })
    }

    /// `skipped` names a column of vectors that will not be looked at. Where it can be passed over
    /// unread, each of its values is an empty list.
    pub(crate) fn open(
        &self,
        options: &ReadOptions,
        skipped: Option<&str>,
        log: &mut ReadLog,
    ) -> Result<Reader, ReadError> {
        let (file, wants_vectors) = (&*self.path, skipped != Some(VECTOR_COLUMN));
        let text = || stream::text(file, options.encoding);
        let rows = in_file(file, log, |log| match self.format {
            Format::Parquet => parquet::open(file, skipped),
            Format::Npy => npy::open(file, wants_vectors, self.is_beside_vectors),
            Format::Vecs(element) => matrix::open_vecs(file, element),
            Format::Bin(element) => matrix::open_bin(file, element, wants_vectors, log),
            Format::Json => json::open(text()?, options.rows.clone()),
            Format::Csv => Ok(csv::open(text()?, self.dialect.clone(), log)),
        })?;
        Ok(Reader { file: self.path.clone(), rows, row: 0 })
    }
}

/// The records of one file. Stop at its end, or at its first error.
pub(crate) struct Reader {
    file: Arc<Path>,
    rows: Rows,
    row: u64,
}

impl Reader {
    pub(crate) fn read(&mut self, log: &mut ReadLog) -> Result<Option<Record>, ReadError> {
        self.row += 1;
        let origin = |line| Origin { file: self.file.clone(), row: self.row, line, joined: vec![] };
        let row = in_file(&self.file, log, &mut self.rows)?;
        Ok(row.map(|(fields, line)| Record { origin: origin(line), fields }))
    }
}

/// Puts the file's name before the notes and the error of one step of reading.
fn in_file<T>(
    file: &Path,
    log: &mut ReadLog,
    step: impl FnOnce(&mut ReadLog) -> Result<T, FileError>,
) -> Result<T, ReadError> {
    let (known, outcome) = (log.notes.len(), step(log));
    log.notes[known..].iter_mut().for_each(|note| *note = format!("{}: {note}", file.display()));
    log.notes.truncate(MAX_NOTES);
    outcome.map_err(|error| error.in_file(file))
}
