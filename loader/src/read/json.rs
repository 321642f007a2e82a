//! JSON Lines and JSON documents. A row is an object, an array of cells, or a bare vector.

use std::io::{Cursor, Read};
use std::iter;

use super::document::Document;
use super::error::FileError;
use super::rows::{ReadLog, Rows};
use super::stream::{self, Lines, Text};
use crate::json::{self, Node};
use crate::names::{Header, VECTOR_COLUMN, unnamed};
use crate::record::{Fields, Kind, Value};
use crate::row_error::RowError;

/// `rows` is the path of the array or object that holds the rows.
pub(super) fn open(mut text: Text, rows: Option<String>, log: ReadLog) -> Result<Rows, FileError> {
    let start = stream::read_up_to(&mut text, 4096)?;
    let mut lines = start.split(|byte| b"\r\n".contains(byte)).map(<[u8]>::trim_ascii);
    let is_document = match lines.find(|line| skip_reason(line).is_none()).unwrap_or_default() {
        [b'{', .., b'{' | b'['] | b"{" => true,
        [b'[', rest @ ..] => {
            matches!(rest.trim_ascii(), [] | [b'{' | b'[' | b'"' | b']' | b'/', ..])
        }
        _ => false,
    };
    let text: Text = Box::new(Cursor::new(start).chain(text));
    let mut last = Default::default();
    let mut row =
        move |key, bytes: Vec<u8>, line| Fields { line, ..fields(key, &bytes, &mut last) };
    if is_document || rows.is_some() {
        let (mut document, mut unmet) = (Document::new(text, rows.as_deref()), rows);
        let mut next = move || match (document.next()?, unmet.take()) {
            (None, Some(path)) => Err(FileError::NoRowsAt(path)),
            (found, _) => Ok(found.map(|(key, bytes, line)| row(key, bytes, Some(line)))),
        };
        return Ok(Box::new(iter::from_fn(move || next().transpose())));
    }
    // Each line is parsed alone, so that a bad one spoils no other.
    let mut lines = Lines::new(text);
    let lines = iter::from_fn(move || lines.next().transpose()).zip(1..);
    Ok(Box::new(lines.filter_map(move |(bytes, line)| {
        log.lines.borrow_mut().read += 1;
        if let Some(reason) = bytes.as_ref().ok().and_then(|it| skip_reason(it.trim_ascii())) {
            log.skip(reason, 1);
            return None;
        }
        log.lines.borrow_mut().rows += 1;
        Some(bytes.map(|bytes| row(None, bytes, Some(line))))
    })))
}

fn skip_reason(line: &[u8]) -> Option<&'static str> {
    match line {
        [] | [b',' | 0x1a] => Some("blank"),
        [b'/', b'/', ..] | [b'#', ..] | [b'`', b'`', b'`', ..] => Some("comment"),
        _ => None,
    }
}

/// `last` holds the names of the row before, which this row most likely shares, and their header.
fn fields(key: Option<String>, bytes: &[u8], last: &mut (Vec<String>, Header)) -> Fields {
    let Ok(text) = str::from_utf8(bytes).map(|text| text.trim().trim_matches(',')) else {
        return Fields::broken(String::from_utf8_lossy(bytes), RowError::NotUtf8);
    };
    let node = match json::parse(text) {
        Ok(node) => node,
        Err(error) => return Fields::broken(text, error),
    };
    let members = match &node {
        Node::Object(_) => json::children(&node),
        Node::Array(cells)
            if (cells.elements.iter().any(|cell| cell.as_array().is_some()))
                && cells.elements.iter().any(|cell| cell.as_array().is_none()) =>
        {
            (0..).map(unnamed).zip(&cells.elements).collect()
        }
        // A list of ids is the only use for a file of scalars.
        _ if node.as_array().is_none() && key.is_none() => vec![("id".to_owned(), &node)],
        _ => vec![(VECTOR_COLUMN.to_owned(), &node)],
    };
    let members = members.into_iter().map(|(name, node)| (name, Value::from_json(node, text)));
    let key = key.map(|key| ("key".to_owned(), Value::Scalar(Kind::Text, key)));
    let (names, values): (Vec<_>, _) = key.into_iter().chain(members).unzip();
    if names != last.0 {
        *last = (names.clone(), Header::new(names));
    }
    Fields::new(&last.1, values)
}
