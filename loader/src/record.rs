//! A row as a file holds it, whatever the file's format.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::json::{self, Node, Ranged};
use crate::literal::is_missing;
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
    /// An array or an object, as standard JSON without spaces.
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

    /// A node that was parsed from `text`. Numbers keep the digits that they were written with.
    pub(crate) fn from_json(node: &Node<'_>, text: &str) -> Self {
        match (node, node.text(text)) {
            (Node::StringLit(string), _) => Self::scalar(Kind::Text, &string.value),
            (Node::Array(_) | Node::Object(_), _) => {
                Self::Scalar(Kind::Json, json::compact(node, text))
            }
            (_, "null" | "NaN" | "-NaN") => Self::Null,
            (Node::BooleanLit(_), truth) => Self::scalar(Kind::Boolean, truth),
            (_, number) if number.contains(['.', 'e', 'E', 'I']) => {
                Self::scalar(Kind::Float, number)
            }
            (_, number) => Self::scalar(Kind::Integer, number),
        }
    }

    /// An object's members by name, or an array's items by their position. Other values have none.
    pub(crate) fn children(&self) -> Vec<(String, Self)> {
        let Self::Scalar(Kind::Json, text) = self else { return Vec::new() };
        let Ok(node) = json::parse(text) else { return Vec::new() };
        let children = json::children(&node).into_iter();
        children.map(|(name, child)| (name, Self::from_json(child, text))).collect()
    }

    /// False for a null, and for a cell such as `NA`.
    pub(crate) fn is_filled(&self) -> bool {
        !matches!(self, Self::Scalar(_, text) if is_missing(text)) && *self != Self::Null
    }

    /// The value as a text column would hold it.
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Null => String::new(),
            Self::Scalar(_, text) => text.clone(),
            Self::Bytes(bytes) => hex(bytes),
            Self::Floats(floats) => format!("{floats:?}"),
        }
    }
}

/// Bytes as CQL writes a blob.
pub(crate) fn hex(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(bytes))
}

/// A row's named values.
#[derive(Clone, Debug)]
pub(crate) struct Fields {
    pub(crate) header: Header,
    /// A value for each name of the header.
    pub(crate) values: Vec<Value>,
    /// Set when the row could not be split into fields.
    pub(crate) error: Option<RowError>,
    /// The line on which the row starts, if its file is text.
    pub(crate) line: Option<u64>,
}

impl Fields {
    pub(crate) fn new(header: &Header, values: Vec<Value>) -> Self {
        Self { header: header.clone(), values, error: None, line: None }
    }

    /// A row that could not be read. Its text is kept for the rejects file.
    pub(crate) fn broken(text: impl ToString, error: RowError) -> Self {
        let values = vec![Value::scalar(Kind::Text, text)];
        Self { error: Some(error), ..Self::new(&Header::new(["unread"]), values) }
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

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Value)> + Clone {
        self.header.names().map(String::as_str).zip(&self.values)
    }

    /// A column's value, or the one at a dotted path into a column's JSON. Null if there is none.
    pub(crate) fn get(&self, name: &str) -> Cow<'_, Value> {
        match self.header.position(name) {
            Some(position) => Cow::Borrowed(&self.values[position]),
            None => Cow::Owned(self.locate(name).map_or(Value::Null, |(.., value)| value)),
        }
    }

    /// The row with a null at a dotted path, if it has anything there.
    pub(crate) fn without(&self, path: &str) -> Option<Self> {
        let ((position, range, _), mut rest) = (self.locate(path)?, self.clone());
        if let Value::Scalar(_, text) = &mut rest.values[position] {
            text.replace_range(range, "null");
        }
        Some(rest)
    }

    /// The column that a dotted path leads into, the range of its text that it names, and that value.
    fn locate(&self, path: &str) -> Option<(usize, Range<usize>, Value)> {
        path.match_indices('.').find_map(|(dot, _)| {
            let position = |name: &str| self.header.position(name);
            let column = position(&path[..dot]).or(position(&path[..dot].to_lowercase()))?;
            let Value::Scalar(_, text) = &self.values[column] else { return None };
            let root = json::parse(text).ok()?;
            let node = json::at(&root, &path[dot + 1..])?;
            Some((column, node.start()..node.end(), Value::from_json(node, text)))
        })
    }
}

/// Where a row is.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) file: Arc<Path>,
    /// The row's number among the file's data rows, from 1.
    pub(crate) row: u64,
    pub(crate) line: Option<u64>,
    /// The rows of other files that gave it more columns.
    pub(crate) joined: Vec<Origin>,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}, row {}", self.file.display(), self.row)?;
        self.line.iter().try_for_each(|line| write!(formatter, " (line {line})"))?;
        self.joined.iter().try_for_each(|other| write!(formatter, " with {other}"))
    }
}

/// A row and its origin.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) origin: Origin,
    pub(crate) fields: Fields,
}
