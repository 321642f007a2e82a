//! Cuts lines into cells with `csv-core`, and checks each cell against a style of quoting.

use std::io::BufRead;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::error::FileError;
use super::format::Quoting;
use super::stream::Lines;
use crate::json;
use crate::row_error::RowError;

#[derive(Default)]
pub(super) struct Row {
    pub(super) cells: Vec<String>,
    /// Whether each cell was in quotes.
    pub(super) quoted: Vec<bool>,
    /// The line on which the row starts, and how many more it takes.
    pub(super) line: u64,
    pub(super) more_lines: u64,
    /// Whether a cell can be read in this style of quoting, but is typical of another.
    pub(super) is_atypical: bool,
    pub(super) error: Option<RowError>,
}

impl Row {
    /// Why a line that is no row of any table is skipped.
    pub(super) fn skip_reason(&self) -> Option<&'static str> {
        match &self.cells[..] {
            [only] if only.starts_with("```") => Some("comment"),
            cells => {
                cells.iter().all(|cell| ["", "\x1a"].contains(&cell.trim())).then_some("blank")
            }
        }
    }

    /// Adds a cell, from its text in the file and what the tokenizer made of that.
    fn push(&mut self, written: &str, cell: &str, quoting: Quoting) {
        let is_quoted = quoting.has_quotes() && written.starts_with('"');
        let escape = |text: &str| match quoting {
            Quoting::Csv => text.replace('"', "\"\""),
            _ => text.replace('\\', "\\\\").replace('"', "\\\""),
        };
        // The tokenizer accepts anything, so a cell is sound only if it is written back the same.
        let text = match quoting {
            _ if is_quoted => {
                let closed = written.trim_end_matches(' ');
                let cell = cell.strip_suffix(&written[closed.len()..]).unwrap_or(cell);
                (closed == format!("\"{}\"", escape(cell))).then(|| cell.to_owned())
            }
            Quoting::Cqlsh => unescape(cell, "\"").filter(|text| escape(text) == cell),
            Quoting::Postgres if cell == "\\N" => Some(String::new()),
            Quoting::Postgres => unescape(cell, "bfnrtv"),
            _ => Some(cell.to_owned()),
        };
        // cqlsh escapes text once for display and once for CSV. A collection keeps the first.
        let is_collection =
            |text: &String| text.contains('\'') && json::from_collection(text).is_some();
        let text = match text {
            Some(text) if quoting == Quoting::Cqlsh && !is_collection(&text) => {
                unescape(&text, "nrtx")
            }
            text => text,
        };
        let inside = cell.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        self.is_atypical |= match quoting {
            _ if cell == "\\N" && quoting != Quoting::Postgres => !is_quoted,
            Quoting::Csv | Quoting::Dsbulk => !is_quoted && cell.contains('"'),
            Quoting::Cqlsh => false,
            _ => inside.is_some_and(|inside| !inside.replace("\"\"", "").contains('"')),
        };
        if text.is_none() {
            self.error = Some(RowError::Quoting(written.to_owned()));
        }
        self.cells.push(text.unwrap_or_else(|| written.to_owned()));
        self.quoted.push(is_quoted);
    }
}

pub(super) struct Splitter<R> {
    pub(super) lines: Lines<R>,
    tokenizer: Reader,
    separator: u8,
    quoting: Quoting,
}

impl<R: BufRead> Splitter<R> {
    pub(super) fn new(text: R, separator: u8, quoting: Quoting) -> Self {
        let escape = matches!(quoting, Quoting::Dsbulk | Quoting::Cqlsh).then_some(b'\\');
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).quoting(quoting.has_quotes()).escape(escape);
        Self { lines: Lines::new(text), tokenizer: builder.build(), separator, quoting }
    }

    /// The next row, blank or not.
    pub(super) fn next(&mut self) -> Result<Option<Row>, FileError> {
        let Some(mut text) = self.lines.next()? else { return Ok(None) };
        let mut row = Row { line: self.lines.count, ..Row::default() };
        let (mut start, mut at, mut cell, mut buffer) = (0, 0, Vec::new(), [0; 1024]);
        let mut is_done = matches!(text[0], b'\r' | b'\n');
        self.tokenizer.reset();
        while !is_done {
            // The space in `1, "a, b"` would hide the quote from the tokenizer.
            if at == start && self.quoting.has_quotes() && text[at..].starts_with(b" \"") {
                start += usize::from(self.separator != b' ');
                at = start;
            } else if at == text.len() {
                self.lines.append(&mut text, row.line)?;
            }
            let (result, read, written) = self.tokenizer.read_field(&text[at..], &mut buffer);
            cell.extend(&buffer[..written]);
            at += read;
            is_done = matches!(
                result,
                ReadFieldResult::End | ReadFieldResult::Field { record_end: true }
            );
            if matches!(result, ReadFieldResult::Field { .. }) {
                let written = String::from_utf8_lossy(&text[start..at - read.min(1)]);
                row.push(&written, &String::from_utf8_lossy(&cell), self.quoting);
                (start, cell) = (at, Vec::new());
            }
        }
        row.error = str::from_utf8(&text).map_or(Some(RowError::NotUtf8), |_| row.error.take());
        row.more_lines = self.lines.count - row.line;
        join_list(&mut row.cells, self.separator.into());
        Ok(Some(row))
    }
}

/// Undoes `\\` and the escapes that end in one of `letters`. `None` if the text has any other.
fn unescape(mut text: &str, letters: &str) -> Option<String> {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once('\\') {
        let letter = after.chars().next().filter(|it| *it == '\\' || letters.contains(*it))?;
        let (meant, length) = match letter {
            'x' => (u8::from_str_radix(after.get(1..3)?, 16).ok()?.into(), 3),
            _ => ("btnvfr".find(letter).map_or(letter, |position| (8 + position as u8).into()), 1),
        };
        plain.extend(before.chars().chain([meant]));
        text = &after[length..];
    }
    Some(plain + text)
}

/// Puts together a vector that was written without quotes, as by `f"{id},{vector}"`.
fn join_list(cells: &mut Vec<String>, separator: char) {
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
}
