//! Finds the rows of a JSON document that may be larger than memory.

use std::io::{BufRead, Read};

use jsonc_parser::Scanner;
use jsonc_parser::tokens::Token;

use super::error::FileError;
use super::stream::{self, Text};
use crate::json::{self, Node};
use crate::limits::MAX_ROW_BYTES;
use crate::row_error::RowError;

const MAX_DEPTH: usize = 512;

/// A row's key if it is a member of an object, its text, and the line on which it starts.
type Row = (Option<String>, String, u64);

pub(super) struct Document {
    source: Text,
    /// The part of the document that is in memory. It has been read up to `at`.
    window: String,
    at: usize,
    line: u64,
    /// The path of the rows' container. Without one, a value at the top is a row or an array of rows.
    rows: Option<String>,
    /// The containers around `at`: each one's path with a dot after each name, and its bracket.
    open: Vec<(String, char)>,
}

impl Document {
    pub(super) fn new(source: Text, rows: Option<&str>) -> Self {
        let names = rows.map(|path| path.split('.').filter(|name| !name.is_empty()));
        let rows = names.map(|names| names.map(|name| format!("{name}.")).collect());
        Self { source, window: String::new(), at: 0, line: 1, rows, open: Vec::new() }
    }

    pub(super) fn next(&mut self) -> Result<Option<Row>, FileError> {
        let mut key = None;
        loop {
            self.take(|text| Some(text.len() - text.trim_start().len()))?;
            let Some(first) = self.window[self.at..].chars().next() else {
                return if self.open.is_empty() { Ok(None) } else { Err(FileError::Truncated) };
            };
            let (line, (path, bracket)) =
                (self.line, self.open.last().cloned().unwrap_or_default());
            let is_row = match self.open.is_empty() {
                true => self.rows.is_none() && first != '[',
                false => self.rows.as_ref().is_none_or(|rows| *rows == path),
            };
            match first {
                _ if "#`\x1a".contains(first) || self.window[self.at..].starts_with("//") => {
                    self.take(|text| text.find(['\r', '\n']).or(Some(text.len())))?
                }
                ',' | ':' | '/' => self.take(|text| length(text, false))?,
                ']' | '}' => {
                    self.open.pop().ok_or(FileError::NotJson { line })?;
                    self.take(|_| Some(1))?
                }
                _ if bracket == '{' && key.is_none() => {
                    let text = self.take(|text| length(text, false))?;
                    let Ok(Node::StringLit(name)) = json::parse(&text) else {
                        return Err(FileError::NotJson { line });
                    };
                    key = Some(name.value.into_owned());
                    continue;
                }
                _ if is_row => return Ok(Some((key, self.take(|text| length(text, true))?, line))),
                _ if self.open.len() == MAX_DEPTH => return Err(FileError::NotJson { line }),
                _ => {
                    let path = key.take().map_or(path.clone(), |key| format!("{path}{key}."));
                    self.open.extend("[{".contains(first).then_some((path, first)));
                    self.take(|text| length(text, false))?
                }
            };
        }
    }

    /// Takes as many bytes as `measure` says, widening the window until it holds them all.
    fn take(&mut self, measure: impl Fn(&str) -> Option<usize>) -> Result<String, FileError> {
        loop {
            let (rest, line) = (&self.window[self.at..], self.line);
            let is_last = self.source.fill_buf()?.is_empty();
            match measure(rest) {
                Some(length) if length < rest.len() || is_last => {
                    self.at += length;
                    self.line += rest[..length].matches('\n').count() as u64;
                    return Ok(rest[..length].to_owned());
                }
                _ if is_last => return Err(FileError::NotJson { line }),
                _ if rest.len() > MAX_ROW_BYTES => return Err(FileError::RowTooLong { line }),
                _ => {}
            }
            let mut more = stream::read_up_to(&mut self.source, rest.len().max(64 << 10))?;
            // The window must not end inside a character.
            while self.source.fill_buf()?.first().is_some_and(|byte| byte >> 6 == 0b10) {
                self.source.by_ref().take(1).read_to_end(&mut more)?;
            }
            let not_utf8 = |_| FileError::damaged("JSON", RowError::NotUtf8);
            (self.window, self.at) = ([rest, str::from_utf8(&more).map_err(not_utf8)?].concat(), 0);
        }
    }
}

/// The length of the first token of a text, or of the whole value that the token begins.
fn length(text: &str, is_whole: bool) -> Option<usize> {
    let (mut scanner, mut depth) = (Scanner::new(text, &Default::default()), 0);
    loop {
        depth += match scanner.scan().ok()?? {
            Token::OpenBrace | Token::OpenBracket => 1,
            Token::CloseBrace | Token::CloseBracket => -1,
            _ => 0,
        };
        if depth == 0 || !is_whole {
            return Some(scanner.token_end());
        }
    }
}
