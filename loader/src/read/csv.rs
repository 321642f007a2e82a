//! CSV, TSV and word-vector text, as spreadsheets and scripts write them.

use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::dialect::{self, Dialect};
use super::error::FileError;
use super::format::{self, ReadOptions};
use super::rows::Rows;
use super::stream;
use crate::limits::MAX_ROW_BYTES;
use crate::names::{Header, listed};
use crate::record::{Fields, Kind, Value};
use crate::row_error::RowError;

/// Enough for three rows of the longest vectors.
const SNIFFED_BYTES: usize = 1 << 20;

pub(super) struct CsvRows {
    splitter: Splitter<Box<dyn BufRead>>,
    dialect: Dialect,
    header: Header,
    /// Spaces around the names show that those around the values are padding too.
    is_padded: bool,
}

impl CsvRows {
    pub(super) fn open(file: &Path, options: &ReadOptions) -> Result<Self, FileError> {
        let mut text = stream::text(file, options.encoding)?;
        let start = stream::read_up_to(&mut text, SNIFFED_BYTES)?;
        let is_whole = start.len() < SNIFFED_BYTES;
        let mut dialect = dialect::sniff(options.separator, |separator, quoting| {
            let mut splitter = Splitter::new(start.as_slice(), separator, quoting);
            let rows = std::iter::from_fn(|| splitter.next().ok()?).take(200);
            let mut rows: Vec<_> = rows.map(|row| row.cells).collect();
            if !is_whole && rows.len() > 1 {
                rows.pop();
            }
            rows
        });
        // A plain list of ids has no header, whatever its first line looks like.
        if format::extension(file) == "txt" && dialect.names.len() == 1 && dialect.header.is_some()
        {
            dialect =
                Dialect { preamble: 0, header: None, names: vec!["id".to_owned()], ..dialect };
        }
        let text: Box<dyn BufRead> = Box::new(Cursor::new(start).chain(text));
        let mut splitter = Splitter::new(text, dialect.separator, dialect.quoting);
        for _ in 0..dialect.preamble + usize::from(dialect.header.is_some()) {
            if splitter.next()?.is_some_and(|row| !row.is_utf8) {
                return Err(FileError::damaged("CSV", RowError::NotUtf8));
            }
        }
        let is_padded = dialect.names.iter().any(|name| name.trim() != name);
        Ok(Self { splitter, header: Header::new(&dialect.names), dialect, is_padded })
    }

    fn fields(&self, row: Row) -> Fields {
        let Row { mut cells, is_utf8, .. } = row;
        let expected = self.dialect.names.len();
        while cells.len() > expected && cells.last().is_some_and(|cell| cell.trim().is_empty()) {
            cells.pop();
        }
        // A separator after the last name does not promise one after the last value.
        let unnamed = self.dialect.names.iter().rev().take_while(|name| name.trim().is_empty());
        if (expected - unnamed.count()..expected).contains(&cells.len()) {
            cells.resize(expected, String::new());
        }
        if !is_utf8 || cells.len() != expected {
            let found = cells.len();
            let error =
                if is_utf8 { RowError::CellCount { found, expected } } else { RowError::NotUtf8 };
            return Fields::broken(
                cells.join(&char::from(self.dialect.separator).to_string()),
                error,
            );
        }
        let value = |cell: String| match if self.is_padded { cell.trim().to_owned() } else { cell }
        {
            cell if cell.is_empty() => Value::Null,
            cell => Value::Scalar(Kind::Cell, cell),
        };
        Fields::new(&self.header, cells.into_iter().map(value).collect())
    }
}

impl Rows for CsvRows {
    fn next_row(&mut self) -> Result<Option<(Fields, Option<u64>)>, FileError> {
        while let Some(row) = self.splitter.next()? {
            // Files joined by `cat` repeat their header.
            if self.dialect.header.as_ref() != Some(&row.cells) {
                let line = row.line;
                return Ok(Some((self.fields(row), Some(line))));
            }
        }
        Ok(None)
    }

    fn notes(&self) -> Vec<String> {
        let Dialect { preamble, header, names, .. } = &self.dialect;
        let skipped =
            (*preamble > 0).then(|| format!("passed over {preamble} line(s) above the table"));
        let invented = (header.is_none() && !names.is_empty())
            .then(|| format!("it has no header, so its columns are called {}", listed(names)));
        skipped.into_iter().chain(invented).collect()
    }
}

struct Row {
    cells: Vec<String>,
    line: u64,
    is_utf8: bool,
}

/// Gives the rows that are not blank.
struct Splitter<R> {
    reader: csv::Reader<Feed<R>>,
    record: ByteRecord,
    separator: char,
}

impl<R: BufRead> Splitter<R> {
    fn new(text: R, separator: u8, quoting: bool) -> Self {
        let feed = Feed {
            text,
            separator,
            quoting,
            at: At::RowStart,
            line: 1,
            row_line: 1,
            row_bytes: 0,
            after_return: false,
        };
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).quoting(quoting).has_headers(false).flexible(true);
        Self {
            reader: builder.from_reader(feed),
            record: ByteRecord::new(),
            separator: separator.into(),
        }
    }

    fn next(&mut self) -> Result<Option<Row>, FileError> {
        loop {
            let more = self.reader.read_byte_record(&mut self.record);
            let Feed { row_line: line, row_bytes, .. } = *self.reader.get_ref();
            match more.map_err(csv::Error::into_kind) {
                _ if row_bytes > MAX_ROW_BYTES => return Err(FileError::RowTooLong { line }),
                Err(csv::ErrorKind::Io(error)) => return Err(error.into()),
                Err(other) => return Err(FileError::damaged("CSV", format!("{other:?}"))),
                Ok(false) => return Ok(None),
                Ok(true) => {}
            }
            let is_utf8 = self.record.iter().all(|cell| str::from_utf8(cell).is_ok());
            let cells = self.record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned());
            let cells = join_lists(cells.collect(), self.separator);
            let is_fence =
                matches!(&cells[..], [only] if only.starts_with("```") || only == "\x1a");
            if !is_fence && cells.iter().any(|cell| !cell.trim().is_empty()) {
                return Ok(Some(Row { cells, line, is_utf8 }));
            }
        }
    }
}

/// Puts together a vector that was written without quotes, as by `f"{id},{vector}"`.
fn join_lists(mut cells: Vec<String>, separator: char) -> Vec<String> {
    let opens = |cell: &String| {
        let first = cell.trim_start().strip_prefix('[').map(|rest| rest.trim_start_matches('['));
        first.is_some_and(|first| first.trim().is_empty() || first.trim().parse::<f64>().is_ok())
    };
    if let Some(first) = cells.iter().position(opens)
        && let Some(length) = cells[first..].iter().position(|cell| cell.trim_end().ends_with(']'))
    {
        let list = cells[first..=first + length].join(&separator.to_string());
        cells.splice(first..=first + length, [list]);
    }
    cells
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum At {
    RowStart,
    CellStart,
    Bare,
    Quoted,
    /// After a quote that either ends the cell or is the first of a pair.
    Quote,
}

/// Feeds the `csv` crate no more than a row at a time, to make up for three things that it lacks:
/// a limit on a row's size, true line numbers, and quotes that follow a space, as in `1, "a, b"`.
struct Feed<R> {
    text: R,
    separator: u8,
    quoting: bool,
    at: At,
    line: u64,
    row_line: u64,
    row_bytes: usize,
    after_return: bool,
}

impl<R: BufRead> Read for Feed<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > MAX_ROW_BYTES {
            return Ok(0);
        }
        let buffer = self.text.fill_buf()?;
        let (mut read, mut written) = (0, 0);
        while let (Some(&byte), Some(slot)) = (buffer.get(read), out.get_mut(written)) {
            let is_line_end = matches!(byte, b'\r' | b'\n');
            if self.at == At::RowStart && !is_line_end {
                (self.at, self.row_line, self.row_bytes) = (At::CellStart, self.line, 0);
            }
            if self.at == At::CellStart && self.quoting && byte == b' ' && self.separator != b' ' {
                match buffer.get(read + 1) {
                    Some(b'"') => {
                        read += 1;
                        continue;
                    }
                    // What follows is in the next buffer; a lone space is better lost than a quote.
                    None if written > 0 => break,
                    _ => {}
                }
            }
            let at = match (self.at, byte) {
                (At::Quoted, b'"') => At::Quote,
                (At::Quoted, _) => At::Quoted,
                (At::CellStart | At::Quote, b'"') if self.quoting => At::Quoted,
                _ if is_line_end => At::RowStart,
                _ if byte == self.separator => At::CellStart,
                _ => At::Bare,
            };
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
            (self.at, self.after_return, *slot) = (at, byte == b'\r', byte);
            (read, written) = (read + 1, written + 1);
            if at == At::RowStart {
                break;
            }
        }
        self.text.consume(read);
        self.row_bytes += written;
        Ok(written)
    }
}
