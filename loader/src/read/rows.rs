//! What the reader of each format provides, and its account of what else the file held.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use serde::Serialize;

use super::error::FileError;
use crate::record::Fields;

/// A folder of a thousand shards needs no thousand notes.
const MAX_NOTES: usize = 32;

/// A file's rows. Stop at the first error.
pub(super) type Rows = Box<dyn Iterator<Item = Result<Fields, FileError>>>;

/// What was met besides the rows. The readers of one pass over the input share it.
#[derive(Clone, Default)]
pub(crate) struct ReadLog {
    /// What the user should know of how the files are read.
    pub(crate) notes: Rc<RefCell<Vec<String>>>,
    pub(crate) lines: Rc<RefCell<LineCounts>>,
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

impl ReadLog {
    pub(super) fn note(&self, file: &Path, text: &str) {
        self.notes.borrow_mut().push(format!("{}: {text}", file.display()));
        self.notes.borrow_mut().truncate(MAX_NOTES);
    }

    pub(super) fn skip(&self, reason: &'static str, lines: u64) {
        if lines > 0 {
            *self.lines.borrow_mut().skipped.entry(reason).or_default() += lines;
        }
    }
}
