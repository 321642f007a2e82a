//! Cuts a stream of JSON into the texts of its rows, so that one bad row spoils no other.
//!
//! JSON Lines is cut at line ends. One large array, or indented objects, are cut by counting
//! brackets. Comment lines, code fences and the commas between rows are passed over.

use std::io::{self, BufRead, Cursor, Read};

use super::error::FileError;
use super::stream;
use crate::json::Strings;
use crate::limits::MAX_ROW_BYTES;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Lines,
    /// Objects that span lines.
    Indented,
    /// The rows are the items of an array.
    Array,
}

pub(super) struct Splitter {
    text: io::Chain<Cursor<Vec<u8>>, Box<dyn BufRead>>,
    layout: Layout,
    /// Whether the array of rows has been opened and not closed.
    in_array: bool,
    line: u64,
    after_return: bool,
}

impl Splitter {
    pub(super) fn new(mut text: Box<dyn BufRead>) -> Result<Self, FileError> {
        let start = stream::read_up_to(&mut text, 4096)?;
        let mut lines = start.split(is_line_end).map(<[u8]>::trim_ascii);
        let first = lines.find(|line| !line.is_empty() && !is_comment(line)).unwrap_or_default();
        let layout = match first {
            b"{" => Layout::Indented,
            [b'[', rest @ ..]
                if matches!(rest.trim_ascii(), [] | [b'{' | b'[' | b'"' | b']', ..]) =>
            {
                Layout::Array
            }
            _ => Layout::Lines,
        };
        let text = Cursor::new(start).chain(text);
        Ok(Self { text, layout, in_array: false, line: 1, after_return: false })
    }

    /// The next row's text, and the line on which it starts.
    pub(super) fn next(&mut self) -> Result<Option<(Vec<u8>, u64)>, FileError> {
        loop {
            self.take_while(|byte| byte.is_ascii_whitespace() || byte == b',')?;
            let line = self.line;
            let row = match (self.text.fill_buf()?.first(), self.layout) {
                (None, _) if self.in_array => return Err(FileError::Truncated),
                (None, _) => return Ok(None),
                (Some(bracket @ (b'[' | b']')), Layout::Array)
                    if self.in_array == (*bracket == b']') =>
                {
                    self.in_array = !self.in_array;
                    self.text.consume(1);
                    continue;
                }
                (Some(b'/' | b'#' | b'`'), _) | (_, Layout::Lines) => {
                    self.take_while(|byte| !is_line_end(&byte))?
                }
                _ => self.take_value()?,
            };
            if !is_comment(&row) {
                return Ok(Some((row, line)));
            }
        }
    }

    fn take_value(&mut self) -> Result<Vec<u8>, FileError> {
        let (mut depth, mut strings, mut is_first) = (0_usize, Strings::default(), true);
        self.take_while(|byte| {
            let is_first = std::mem::take(&mut is_first);
            if strings.holds(byte) {
                return true;
            }
            let goes_on = is_first || depth > 0 || !b",[]{}\r\n".contains(&byte);
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            goes_on
        })
    }

    fn take_while(&mut self, mut goes_on: impl FnMut(u8) -> bool) -> Result<Vec<u8>, FileError> {
        let (mut taken, line) = (Vec::new(), self.line);
        loop {
            let buffer = self.text.fill_buf()?;
            let length = buffer.iter().take_while(|byte| goes_on(**byte)).count();
            let is_done = length < buffer.len() || buffer.is_empty();
            for &byte in &buffer[..length] {
                self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_return));
                self.after_return = byte == b'\r';
            }
            taken.extend_from_slice(&buffer[..length]);
            self.text.consume(length);
            if taken.len() > MAX_ROW_BYTES {
                return Err(FileError::RowTooLong { line });
            } else if is_done {
                return Ok(taken);
            }
        }
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn is_comment(line: &[u8]) -> bool {
    matches!(line, [b'/', b'/', ..] | [b'#', ..] | [b'`', b'`', b'`', ..] | [0x1a])
}
