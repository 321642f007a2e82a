//! Values, always held as the bytes of CQL's native protocol: their order and their JSON.

mod calendar;
mod collection;
mod emit;
mod fidelity;
mod number;
mod order;
mod parse;
mod wire;

pub use self::collection::{collection_elements, list_of_values};
use crate::CqlType;

/// Why bytes or JSON are no value of a type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    /// Bytes from the database do not have the type's layout.
    #[error("{length} bytes are not a valid {cql_type}")]
    Malformed {
        /// The type, as CQL spells it.
        cql_type: String,
        /// How many bytes there were.
        length: usize,
    },
    /// JSON or text does not spell a value of the type.
    #[error("`{found}` is not a valid {cql_type}; expected {expected}")]
    Invalid {
        /// The start of what was given.
        found: String,
        /// The type, as CQL spells it.
        cql_type: String,
        /// How such a value is written.
        expected: &'static str,
    },
    /// Durations have no order, so they are never keys or filtering columns.
    #[error("a duration can be neither a key nor filtered on")]
    Duration,
}

impl CqlType {
    fn malformed(&self, wire: &[u8]) -> ValueError {
        match self {
            Self::Duration => ValueError::Duration,
            _ => ValueError::Malformed { cql_type: self.to_string(), length: wire.len() },
        }
    }

    fn invalid(&self, found: &str) -> ValueError {
        let expected = match self {
            Self::Duration => return ValueError::Duration,
            Self::Ascii => "a string of ASCII characters",
            Self::Text => "a string",
            Self::Blob => "a string such as \"0xc0ffee\"",
            Self::Boolean => "true or false",
            Self::TinyInt => "a whole number from -128 to 127",
            Self::SmallInt => "a whole number from -32768 to 32767",
            Self::Int => "a whole number that fits 32 bits",
            Self::BigInt | Self::Counter => "a whole number that fits 64 bits",
            Self::VarInt => "a whole number",
            Self::Decimal | Self::Double | Self::Float => "a number within the type's range",
            Self::Date => "a string such as \"2031-03-04\"",
            Self::Time => "a string such as \"05:06:07.089\"",
            Self::Timestamp => "a string such as \"2031-03-04T05:06:07.089Z\", or milliseconds",
            Self::Inet => "an IPv4 or IPv6 address in a string",
            Self::TimeUuid | Self::Uuid => "a hyphenated UUID in a string",
            Self::List(_) | Self::Set(_) => "an array without nulls",
            Self::Vector(..) => "an array of the vector's length, without nulls",
            Self::Tuple(_) => "an array no longer than the tuple",
            Self::Map(..) => "an object without nulls",
            Self::UserDefined { .. } => "an object with the type's own fields",
        };
        ValueError::Invalid { found: excerpt(found), cql_type: self.to_string(), expected }
    }
}

/// The start of a text from outside, short enough for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
