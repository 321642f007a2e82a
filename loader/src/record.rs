//! A row as a file holds it, whatever the file's format.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::path::Path;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::json::{INFINITY, compact};
use crate::names::Header;
use crate::row_error::RowError;

/// What the file says of a value's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A CSV cell, which says nothing.
    Cell,
    Text,
    Boolean,
    Integer,
    Float,
    Decimal,
    Date,
    Time,
    Timestamp,
    Uuid,
    /// An array or an object, left unparsed until it is needed.
    Json,
}

/// One field. Scalars stay text, so no digit is lost before the column's type is known.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Value {
    #[default]
    Null,
    Scalar(Kind, String),
    Bytes(Vec<u8>),
    Floats(Vec<f64>),
}

impl Value {
    pub(crate) fn scalar(kind: Kind, value: impl ToString) -> Self {
        Self::Scalar(kind, value.to_string())
    }

    /// The value as a text column would hold it.
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Scalar(Kind::Json, json) => compact(json),
            Self::Scalar(_, text) => text.clone(),
            Self::Bytes(bytes) => hex(bytes),
            Self::Floats(floats) => format!("{floats:?}"),
        }
    }
}

/// A JSON value as a field. Numbers keep the digits that they were written with.
pub(crate) fn value_of(raw: &RawValue) -> Result<Value, serde_json::Error> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'n') | None => Value::Null,
        Some(b'"') => Value::Scalar(Kind::Text, serde_json::from_str(text)?),
        Some(b't' | b'f') => Value::scalar(Kind::Boolean, text),
        Some(b'[' | b'{') => Value::scalar(Kind::Json, text),
        _ if text.trim_start_matches('-') == INFINITY => {
            Value::scalar(Kind::Float, text.replace(INFINITY, "Infinity"))
        }
        _ if text.contains(['.', 'e', 'E']) => Value::scalar(Kind::Float, text),
        _ => Value::scalar(Kind::Integer, text),
    })
}

/// Bytes as CQL writes a blob.
pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold("0x".to_owned(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

/// A row's named values.
#[derive(Clone, Debug)]
pub(crate) struct Fields {
    pub(crate) header: Header,
    /// A value for each name of the header.
    pub(crate) values: Vec<Value>,
    /// Set when the row could not be split into fields.
    pub(crate) error: Option<RowError>,
}

impl Fields {
    pub(crate) fn new(header: &Header, values: Vec<Value>) -> Self {
        Self { header: header.clone(), values, error: None }
    }

    /// A row that could not be read. Its text is kept for the rejects file.
    pub(crate) fn broken(text: String, error: RowError) -> Self {
        let values = vec![Value::Scalar(Kind::Text, text)];
        Self { header: Header::new(["unread"]), values, error: Some(error) }
    }

    /// Roughly the memory that the values take.
    pub(crate) fn heap_bytes(&self) -> usize {
        let bytes = |value: &Value| match value {
            Value::Null => 0,
            Value::Scalar(_, text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Floats(floats) => size_of_val(floats.as_slice()),
        };
        self.values.iter().map(|value| size_of::<Value>() + bytes(value)).sum()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.header.names().iter().map(String::as_str).zip(&self.values)
    }
}

/// Takes the same named fields from each row, whatever their positions in it.
pub(crate) struct Projection {
    names: Vec<String>,
    /// The last header seen, and where it has each name.
    positions: Option<(Header, Vec<Option<usize>>)>,
}

impl Projection {
    pub(crate) fn new(names: Vec<String>) -> Self {
        Self { names, positions: None }
    }

    /// A value for each name; null where the row has none.
    pub(crate) fn of<'a>(&mut self, fields: &'a Fields) -> impl Iterator<Item = &'a Value> {
        self.positions.take_if(|(header, _)| !header.is(&fields.header));
        let (_, positions) = self.positions.get_or_insert_with(|| {
            let all: HashMap<_, _> = fields.header.names().iter().zip(0..).collect();
            (fields.header.clone(), self.names.iter().map(|name| all.get(name).copied()).collect())
        });
        positions.iter().map(|place| place.map_or(&Value::Null, |place| &fields.values[place]))
    }
}

/// Where a row is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The file that holds it.
    pub file: Arc<Path>,
    /// The row's number among the file's data rows, from 1.
    pub row: u64,
    /// The line on which it starts, if the file is text.
    pub line: Option<u64>,
    /// The rows of other files that gave it more columns.
    pub joined: Vec<Origin>,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, row {}", self.file.display(), self.row)?;
        if let Some(line) = self.line {
            write!(formatter, " (line {line})")?;
        }
        self.joined.iter().try_for_each(|other| write!(formatter, " with {other}"))
    }
}

/// A row and its origin.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) origin: Origin,
    pub(crate) fields: Fields,
}
