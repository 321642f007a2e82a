//! Finds the rows of a JSON document that may be larger than memory.

use std::io::BufRead;

use super::error::FileError;
use super::stream::{self, Text};
use crate::json::{self, Node};
use crate::limits::MAX_ROW_BYTES;

const MAX_DEPTH: usize = 512;

/// A row's key if it is a member of an object, its text, and the line on which it starts.
type Row = (Option<String>, Vec<u8>, u64);

pub(super) struct Document {
    source: Text,
    /// The part of the document that is in memory. It has been read up to `at`.
    window: Vec<u8>,
    at: usize,
    line: u64,
    /// The path of the rows' container. Without one, a value at the top is a row or an array of rows.
    rows: Option<String>,
    /// The containers around `at`: each one's path with a dot after each name, and its last byte.
    open: Vec<(String, u8)>,
}

impl Document {
    pub(super) fn new(source: Text, rows: Option<&str>) -> Self {
        let names = rows.map(|path| path.split('.').filter(|name| !name.is_empty()));
        let rows = names.map(|names| names.map(|name| format!("{name}.")).collect());
        Self { source, window: Vec::new(), at: 0, line: 1, rows, open: Vec::new() }
    }

    pub(super) fn next(&mut self) -> Result<Option<Row>, FileError> {
        let mut key = None;
        loop {
            self.take(|text| Some(text.len() - text.trim_ascii_start().len()))?;
            let Some(&first) = self.window.get(self.at) else {
                return if self.open.is_empty() { Ok(None) } else { Err(FileError::Truncated) };
            };
            let (line, (path, closer)) = (self.line, self.open.last().cloned().unwrap_or_default());
            let is_row = match self.open.is_empty() {
                true => self.rows.is_none() && first != b'[',
                false => self.rows.as_ref().is_none_or(|rows| *rows == path),
            };
            match first {
                b'#' | b'`' | 0x1a => self.take(|text| Some(line_length(text)))?,
                b',' | b':' | b'/' => self.take(|text| comment_length(text).or(Some(1)))?,
                b']' | b'}' if first == closer => {
                    self.open.pop();
                    self.take(|_| Some(1))?
                }
                _ if closer == b'}' && key.is_none() => {
                    let text = self.take(string_length)?;
                    let Ok(Ok(Node::StringLit(name))) = str::from_utf8(&text).map(json::parse)
                    else {
                        return Err(FileError::NotJson { line });
                    };
                    key = Some(name.value.into_owned());
                    continue;
                }
                _ if is_row => return Ok(Some((key, self.take(value_length)?, line))),
                b'[' | b'{' if self.open.len() < MAX_DEPTH => {
                    let path = key.take().map_or(path.clone(), |key| format!("{path}{key}."));
                    self.open.push((path, if first == b'[' { b']' } else { b'}' }));
                    self.take(|_| Some(1))?
                }
                b'[' | b'{' | b']' | b'}' => return Err(FileError::NotJson { line }),
                _ => {
                    key = None;
                    self.take(value_length)?
                }
            };
        }
    }

    /// Takes as many bytes as `measure` says, widening the window until it holds them all.
    fn take(&mut self, measure: impl Fn(&[u8]) -> Option<usize>) -> Result<Vec<u8>, FileError> {
        loop {
            let (rest, line) = (&self.window[self.at..], self.line);
            let is_last = self.source.fill_buf()?.is_empty();
            match measure(rest) {
                Some(length) if length < rest.len() || is_last => {
                    let taken = &rest[..length];
                    self.at += length;
                    self.line += taken.iter().filter(|byte| **byte == b'\n').count() as u64;
                    return Ok(taken.to_vec());
                }
                _ if is_last => return Err(FileError::NotJson { line }),
                _ if rest.len() > MAX_ROW_BYTES => return Err(FileError::RowTooLong { line }),
                _ => {}
            }
            let more = stream::read_up_to(&mut self.source, rest.len().max(64 << 10))?;
            (self.window, self.at) = ([rest, &more].concat(), 0);
        }
    }
}

/// The length of the value that begins a text, valid or not. `None` if it is cut off.
///
/// A tokenizer would stop at a row's first fault, and so lose the rows after it.
fn value_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth, mut last) = (0, 0_usize, b',');
    while let Some(&byte) = text.get(at) {
        // The slashes of a URL that lacks its quotes begin no comment.
        let comment = comment_length(&text[at..]).filter(|_| !text[..at].ends_with(b":"));
        if at > 0 && depth == 0 && (comment.is_some() || b",[]{}\r\n".contains(&byte)) {
            return Some(at);
        } else if let Some(length) = comment {
            at += length;
            continue;
        }
        let is_string = byte == b'"' || (byte == b'\'' && b"[{,:".contains(&last));
        at += if is_string { string_length(&text[at..])? } else { 1 };
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth <= 1 => return Some(at),
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        last = if byte.is_ascii_whitespace() { last } else { byte };
    }
    (depth == 0).then_some(at)
}

/// The length up to the next quote like the text's first byte, with that quote.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != text[0] {
        at += 1 + usize::from(text[at] == b'\\');
    }
    Some(at + 1)
}

fn comment_length(text: &[u8]) -> Option<usize> {
    match text {
        [b'/', b'/', ..] => Some(line_length(text)),
        [b'/', b'*', rest @ ..] => {
            Some(rest.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |end| end + 4))
        }
        _ => None,
    }
}

fn line_length(text: &[u8]) -> usize {
    text.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(text.len())
}
