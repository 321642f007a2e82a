//! What the reader of each format provides, and its account of what else the file held.

use std::collections::BTreeMap;

use serde::Serialize;

use super::error::FileError;
use crate::record::Fields;

/// The next row and, in a text file, the line on which it starts.
pub(super) type NextRow = Result<Option<(Fields, Option<u64>)>, FileError>;

/// Gives a file's rows, one at each call.
pub(super) type Rows = Box<dyn FnMut(&mut ReadLog) -> NextRow>;

/// The rows of a file that has no lines.
pub(super) fn binary(
    mut next: impl FnMut() -> Result<Option<Fields>, FileError> + 'static,
) -> Rows {
    Box::new(move |_| Ok(next()?.map(|fields| (fields, None))))
}

/// What was met while reading, besides the rows.
#[derive(Default)]
pub(crate) struct ReadLog {
    /// What the user should know of how the files are read.
    pub(crate) notes: Vec<String>,
    pub(crate) lines: LineCounts,
}

/// What became of each line of CSV and JSON Lines: `read` is the sum of the other counts.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LineCounts {
    /// Every line.
    pub read: u64,
    /// Lines that begin a row, which is either loaded or rejected.
    pub rows: u64,
    /// Lines that begin no row, by the reason.
    pub skipped: BTreeMap<&'static str, u64>,
}

impl LineCounts {
    pub(super) fn skip(&mut self, reason: &'static str, lines: u64) {
        if lines > 0 {
            *self.skipped.entry(reason).or_default() += lines;
        }
    }
}
