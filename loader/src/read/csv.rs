//! CSV, TSV and word-vector text, as spreadsheets, databases and scripts write them.

use std::iter;
use std::path::Path;
use std::sync::Arc;

use super::cells::{Row, Splitter};
use super::dialect::{self, Dialect};
use super::error::FileError;
use super::format::{self, Quoting, ReadOptions};
use super::quoting;
use super::rows::{ReadLog, Rows};
use super::stream::{self, Text};
use crate::names::{Header, listed};
use crate::record::{Fields, Kind, Value};
use crate::row_error::RowError;

/// Enough for three rows of the longest vectors.
const SNIFFED_BYTES: usize = 1 << 20;

/// Finds the separator and the header from the file's start, and the quoting from all of it.
pub(super) fn inspect(file: &Path, options: &ReadOptions) -> Result<Dialect, FileError> {
    let open = || stream::text(file, options.encoding);
    let start = stream::read_up_to(open()?, SNIFFED_BYTES)?;
    let split = |separator, quoting| {
        let mut splitter = Splitter::new(start.as_slice(), separator, quoting);
        let rows = iter::from_fn(|| splitter.next().ok()?);
        let rows = rows.filter(|row| row.skip_reason().is_none()).take(200);
        let mut rows: Vec<_> = rows.map(|row| row.cells).collect();
        rows.truncate(rows.len() - usize::from(start.len() == SNIFFED_BYTES && rows.len() > 1));
        rows
    };
    let mut dialect = dialect::sniff(options.separator, options.quoting, split);
    if dialect.stated_rows.is_some() {
        // Read as CSV, the lines between two words with a quote would be one row.
        dialect.is_revised = stream::holds(open()?, b'"')?;
    } else if options.quoting.is_none() {
        let quoting = quoting::choose(&dialect, open)?;
        if quoting != dialect.quoting {
            dialect = dialect::sniff(Some(dialect.separator), Some(quoting), split);
            dialect.is_revised = true;
        }
    }
    // A plain list of ids has no header, whatever its first line looks like.
    if format::extension(file) == "txt" && dialect.names.len() == 1 && dialect.header.is_some() {
        dialect = Dialect { preamble: 0, header: None, names: vec!["id".to_owned()], ..dialect };
    }
    Ok(dialect)
}

pub(super) fn open(file: Arc<Path>, text: Text, dialect: Dialect, log: ReadLog) -> Rows {
    if dialect.preamble > 0 {
        log.note(&file, &format!("passed over {} line(s) above the table", dialect.preamble));
    }
    if dialect.header.is_none() && !dialect.names.is_empty() {
        let names = listed(&dialect.names);
        log.note(&file, &format!("it has no header, so its columns are called {names}"));
    }
    if dialect.quoting != Quoting::Csv && dialect.stated_rows.is_none() {
        log.note(&file, &format!("it is read as with --quoting {}", dialect.quoting.name()));
    }
    let mut splitter = Splitter::new(text, dialect.separator, dialect.quoting);
    let (header, mut above, mut rows) = (Header::new(&dialect.names), dialect.rows_above(), 0);
    // Spaces around the names show that those around the values are padding too.
    let is_padded = dialect.names.iter().any(|name| name.trim() != name);
    let mut next = move || {
        while let Some(row) = splitter.next()? {
            let reason = match row.skip_reason() {
                Some(reason) => reason,
                None if above > 0 && row.error == Some(RowError::NotUtf8) => {
                    return Err(FileError::damaged("CSV", RowError::NotUtf8));
                }
                // Files joined by `cat` repeat their header.
                None if dialect.header.as_ref() == Some(&row.cells) => "header",
                None if above > 0 && dialect.stated_rows.is_some() => "header",
                None if above > 0 => "above the table",
                None => {
                    rows += 1;
                    log.lines.borrow_mut().rows += 1;
                    log.skip("inside a quoted cell", row.more_lines);
                    let line = Some(row.line);
                    return Ok(Some(Fields { line, ..fields(row, &dialect, &header, is_padded) }));
                }
            };
            above = above.saturating_sub(row.skip_reason().is_none().into());
            log.skip(reason, 1 + row.more_lines);
        }
        log.lines.borrow_mut().read += splitter.lines.count;
        if let Some(stated) = dialect.stated_rows.filter(|stated| *stated != rows) {
            log.note(&file, &format!("its header counts {stated} rows, but it holds {rows}"));
        }
        Ok(None)
    };
    Box::new(iter::from_fn(move || next().transpose()))
}

fn fields(mut row: Row, dialect: &Dialect, header: &Header, is_padded: bool) -> Fields {
    let is_whole = dialect.fit(&mut row.cells);
    let miscount = RowError::CellCount { found: row.cells.len(), expected: dialect.names.len() };
    if let Some(error) = row.error.or((!is_whole).then_some(miscount)) {
        return Fields::broken(row.cells.join(&char::from(dialect.separator).to_string()), error);
    }
    let value = |cell: String| match if is_padded { cell.trim().to_owned() } else { cell } {
        cell if cell.is_empty() => Value::Null,
        cell => Value::Scalar(Kind::Cell, cell),
    };
    Fields::new(header, row.cells.into_iter().map(value).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_vectors_with_a_quote_do_not_resume_a_load_that_read_them_as_csv() {
        let folder = tempfile::tempdir().unwrap();
        let is_revised = |text| {
            let file = folder.path().join("words.vec");
            std::fs::write(&file, text).unwrap();
            inspect(&file, &ReadOptions::default()).unwrap().is_revised
        };
        assert!(is_revised("3 2\nc 0.5 1.5\n\"a 0.5 1.5\nb\" 2.5 3.5\n"));
        assert!(!is_revised("2 2\na 0.5 1.5\nb 2.5 3.5\n"));
    }
}
