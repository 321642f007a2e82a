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

use std::iter;
use std::path::Path;
use std::sync::Arc;

use self::dialect::Dialect;
pub use self::error::{FileError, ReadError};
pub use self::format::{Format, Quoting, ReadOptions, UnknownFormat};
pub use self::rows::LineCounts;
pub(crate) use self::rows::ReadLog;
use crate::names::VECTOR_COLUMN;
use crate::record::{Origin, Record};

/// Stop at the first error.
pub(crate) type Records<'a> = Box<dyn Iterator<Item = Result<Record, ReadError>> + 'a>;

/// A file, and how it is to be read.
#[derive(Clone, Debug)]
pub(crate) struct DataFile {
    pub(crate) path: Arc<Path>,
    pub(crate) format: Format,
    /// Meaningful only for CSV.
    pub(crate) dialect: Dialect,
    /// Whether the file adds columns to another's vectors. If not, a flat array is one vector.
    pub(crate) is_beside_vectors: bool,
    options: ReadOptions,
}

impl DataFile {
    pub(crate) fn inspect(path: &Path, options: &ReadOptions) -> Result<Self, FileError> {
        let (format, options) = (Format::of(path, options)?, options.clone());
        let dialect = (format == Format::Csv).then(|| csv::inspect(path, &options));
        let dialect = dialect.transpose()?.unwrap_or_default();
        Ok(Self { path: path.into(), format, dialect, is_beside_vectors: true, options })
    }

    /// `skipped` names a column of vectors that will not be looked at. Where it can be passed over
    /// unread, each of its values is an empty list.
    pub(crate) fn records(&self, skipped: Option<&str>, log: ReadLog) -> Records<'_> {
        let (file, wants_vectors) = (&self.path, skipped != Some(VECTOR_COLUMN));
        let text = || stream::text(file, self.options.encoding);
        let rows = match self.format {
            Format::Parquet => parquet::open(file, skipped),
            Format::Npy => npy::open(file, wants_vectors, self.is_beside_vectors),
            Format::Vecs(element) => matrix::open_vecs(file, element),
            Format::Bin(element) => matrix::open_bin(file, element, wants_vectors, &log),
            Format::Json => text().and_then(|it| json::open(it, self.options.rows.clone(), log)),
            Format::Csv => text().map(|it| csv::open(file.clone(), it, self.dialect.clone(), log)),
        };
        let rows = rows.unwrap_or_else(|error| Box::new(iter::once(Err(error))));
        Box::new(rows.zip(1..).map(|(fields, row)| {
            let fields = fields.map_err(|error| error.in_file(file))?;
            let origin = Origin { file: file.clone(), row, line: fields.line, joined: vec![] };
            Ok(Record { origin, fields })
        }))
    }
}
