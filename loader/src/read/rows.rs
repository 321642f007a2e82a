//! What the reader of each format provides.

use super::error::FileError;
use crate::record::Fields;

/// The part of reading that differs between formats.
pub(super) trait Rows {
    /// The next row and, in a text file, the line on which it starts.
    fn next_row(&mut self) -> Result<Option<(Fields, Option<u64>)>, FileError>;

    /// What the user should know of how the file is being read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}
