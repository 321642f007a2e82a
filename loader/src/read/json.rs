//! JSON Lines and JSON arrays. A row is an object, or a bare vector.

use std::fmt;
use std::io::BufRead;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::error::FileError;
use super::json_split::Splitter;
use super::rows::Rows;
use crate::json::{INFINITY, Strings};
use crate::names::{Header, VECTOR_COLUMN};
use crate::record::{Fields, value_of};
use crate::row_error::RowError;

pub(super) struct JsonRows {
    splitter: Splitter,
    /// The keys of the last row, which the next most likely shares, and their header.
    last: (Vec<String>, Header),
}

impl JsonRows {
    pub(super) fn new(text: Box<dyn BufRead>) -> Result<Self, FileError> {
        Ok(Self { splitter: Splitter::new(text)?, last: (Vec::new(), Header::new([""; 0])) })
    }

    fn parse(&mut self, text: &str) -> Result<Fields, serde_json::Error> {
        let members = if text.starts_with('{') {
            serde_json::from_str::<Members<'_>>(text)?.0
        } else {
            // A list of ids is the only use for a file of scalars.
            let name = if text.starts_with('[') { VECTOR_COLUMN } else { "id" };
            vec![(name.to_owned(), serde_json::from_str(text)?)]
        };
        let values = members.iter().map(|(_, raw)| value_of(raw)).collect::<Result<_, _>>()?;
        let keys: Vec<_> = members.into_iter().map(|(key, _)| key).collect();
        if keys != self.last.0 {
            let header = Header::new(&keys);
            self.last = (keys, header);
        }
        Ok(Fields::new(&self.last.1, values))
    }
}

impl Rows for JsonRows {
    fn next_row(&mut self) -> Result<Option<(Fields, Option<u64>)>, FileError> {
        let Some((bytes, line)) = self.splitter.next()? else { return Ok(None) };
        let fields = match str::from_utf8(&bytes) {
            Err(_) => {
                Fields::broken(String::from_utf8_lossy(&bytes).into_owned(), RowError::NotUtf8)
            }
            Ok(text) => {
                let parsed = self.parse(text).or_else(|_| self.parse(&mend(text)));
                parsed.unwrap_or_else(|error| Fields::broken(text.to_owned(), row_error(&error)))
            }
        };
        Ok(Some((fields, Some(line))))
    }
}

fn row_error(error: &serde_json::Error) -> RowError {
    // The parser counts lines from the start of the row, which would only confuse.
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    RowError::NotJson(if error.is_eof() { "it is cut off" } else { cause }.to_owned())
}

/// Makes JSON of what Python writes (`NaN`, `Infinity`) and what hands leave (a last comma).
fn mend(text: &str) -> String {
    let (mut mended, mut strings, mut copied) = (String::new(), Strings::default(), 0);
    for (position, byte) in text.bytes().enumerate() {
        if strings.holds(byte) || position < copied || !b"NI,".contains(&byte) {
            continue;
        }
        let rest = &text[position..];
        let is_last_comma = byte == b','
            && rest[1..].trim_start().chars().next().is_none_or(|next| "]}".contains(next));
        let replacements = [("NaN", "null"), ("Infinity", INFINITY)];
        let replacement = replacements.into_iter().find(|(word, _)| rest.starts_with(word));
        if let Some((word, replacement)) = replacement.or(is_last_comma.then_some((",", ""))) {
            mended.push_str(&text[copied..position]);
            mended.push_str(replacement);
            copied = position + word.len();
        }
    }
    mended + &text[copied..]
}

/// An object's members in the order written, their values unparsed.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
