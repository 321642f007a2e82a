//! The type of a column, and its spelling in `system_schema`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::name::{quote_if_needed, split_identifier};
use crate::value::excerpt;

/// Values are read recursively, so this bounds the stack. It also stops a type that holds itself.
const MAX_DEPTH: usize = 32;

/// User-defined types that hold one another could otherwise expand exponentially.
const MAX_PARTS: usize = 10_000;

/// A keyspace's user-defined types: the name and the type text of each one's fields.
pub type UserTypes = BTreeMap<String, Vec<(String, String)>>;

/// A CQL type. Whether a collection is frozen is for its [column](crate::Column) to say.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are CQL's own names")]
pub enum CqlType {
    Ascii,
    BigInt,
    Blob,
    Boolean,
    Counter,
    Date,
    Decimal,
    Double,
    Duration,
    Float,
    Inet,
    Int,
    SmallInt,
    Text,
    Time,
    Timestamp,
    TimeUuid,
    TinyInt,
    Uuid,
    VarInt,
    List(Box<CqlType>),
    Set(Box<CqlType>),
    Map(Box<CqlType>, Box<CqlType>),
    Tuple(Vec<CqlType>),
    Vector(Box<CqlType>, usize),
    UserDefined { name: String, fields: Vec<(String, CqlType)> },
}

static NATIVE: [(&str, CqlType); 21] = [
    ("ascii", CqlType::Ascii),
    ("bigint", CqlType::BigInt),
    ("blob", CqlType::Blob),
    ("boolean", CqlType::Boolean),
    ("counter", CqlType::Counter),
    ("date", CqlType::Date),
    ("decimal", CqlType::Decimal),
    ("double", CqlType::Double),
    ("duration", CqlType::Duration),
    ("float", CqlType::Float),
    ("inet", CqlType::Inet),
    ("int", CqlType::Int),
    ("smallint", CqlType::SmallInt),
    ("text", CqlType::Text),
    ("time", CqlType::Time),
    ("timestamp", CqlType::Timestamp),
    ("timeuuid", CqlType::TimeUuid),
    ("tinyint", CqlType::TinyInt),
    ("uuid", CqlType::Uuid),
    ("varchar", CqlType::Text),
    ("varint", CqlType::VarInt),
];

/// Why a text names no type.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TypeError {
    /// The text is not written as CQL writes types.
    #[error("`{0}` is not a CQL type")]
    Malformed(String),
    /// A name is neither CQL's nor among the user-defined types.
    #[error("the type `{0}` is not defined in the keyspace")]
    Unknown(String),
    /// The type is past the limits.
    #[error("a type may nest {MAX_DEPTH} deep and have {MAX_PARTS} parts at most")]
    TooComplex,
}

impl CqlType {
    /// Reads a type such as `frozen<map<int, place>>`. [`FromStr`] needs no user-defined types.
    pub fn parse(text: &str, user_types: &UserTypes) -> Result<Self, TypeError> {
        Parser { whole: text, rest: text, user_types, parts: 0 }.whole_type(0)
    }

    /// Whether this is one of CQL's own single-valued types.
    pub fn is_native(&self) -> bool {
        !matches!(
            self,
            Self::List(_)
                | Self::Set(_)
                | Self::Map(..)
                | Self::Tuple(_)
                | Self::Vector(..)
                | Self::UserDefined { .. }
        )
    }

    /// Whether every database lets an index list a column of this type, outside the key.
    pub fn can_be_filtering_column(&self) -> bool {
        self.is_native() && self.is_ordered()
    }

    /// Whether a filter can compare values of this type, and all that they hold.
    pub fn is_ordered(&self) -> bool {
        match self {
            Self::Counter | Self::Duration => false,
            Self::List(of) | Self::Set(of) | Self::Vector(of, _) => of.is_ordered(),
            Self::Map(key, value) => key.is_ordered() && value.is_ordered(),
            Self::Tuple(types) => types.iter().all(Self::is_ordered),
            Self::UserDefined { fields, .. } => fields.iter().all(|(_, of)| of.is_ordered()),
            _ => true,
        }
    }

    /// The length of each non-empty value of a native type, if that is always the same.
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Boolean | Self::TinyInt => Some(1),
            Self::SmallInt => Some(2),
            Self::Date | Self::Float | Self::Int => Some(4),
            Self::BigInt | Self::Counter | Self::Double | Self::Time | Self::Timestamp => Some(8),
            Self::TimeUuid | Self::Uuid => Some(16),
            _ => None,
        }
    }
}

impl FromStr for CqlType {
    type Err = TypeError;

    fn from_str(text: &str) -> Result<Self, TypeError> {
        Self::parse(text, &UserTypes::new())
    }
}

/// As a key column would be declared.
impl fmt::Display for CqlType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(element) => write!(formatter, "frozen<list<{element}>>"),
            Self::Set(element) => write!(formatter, "frozen<set<{element}>>"),
            Self::Map(key, value) => write!(formatter, "frozen<map<{key}, {value}>>"),
            Self::Tuple(elements) => {
                let elements: Vec<String> = elements.iter().map(Self::to_string).collect();
                write!(formatter, "frozen<tuple<{}>>", elements.join(", "))
            }
            Self::Vector(element, length) => write!(formatter, "vector<{element}, {length}>"),
            Self::UserDefined { name, .. } => {
                write!(formatter, "frozen<{}>", quote_if_needed(name))
            }
            native => {
                let entry = NATIVE.iter().find(|(_, candidate)| candidate == native);
                formatter.write_str(entry.ok_or(fmt::Error)?.0)
            }
        }
    }
}

struct Parser<'a> {
    whole: &'a str,
    rest: &'a str,
    user_types: &'a UserTypes,
    parts: usize,
}

impl Parser<'_> {
    fn whole_type(&mut self, depth: usize) -> Result<CqlType, TypeError> {
        let parsed = self.next_type(depth)?;
        if self.rest.trim().is_empty() { Ok(parsed) } else { Err(self.malformed()) }
    }

    fn next_type(&mut self, depth: usize) -> Result<CqlType, TypeError> {
        self.parts += 1;
        if depth > MAX_DEPTH || self.parts > MAX_PARTS {
            return Err(TypeError::TooComplex);
        }
        let quoted = self.rest.trim_start().starts_with('"');
        let name = self.word()?;
        if !quoted && self.take('<') {
            let parsed = self.parameters(&name.to_ascii_lowercase(), depth + 1)?;
            self.require('>')?;
            return Ok(parsed);
        }
        match NATIVE.iter().find(|(native, _)| !quoted && native.eq_ignore_ascii_case(&name)) {
            Some((_, native)) => Ok(native.clone()),
            None => self.user_defined(name, depth + 1),
        }
    }

    fn parameters(&mut self, name: &str, depth: usize) -> Result<CqlType, TypeError> {
        let first = self.next_type(depth)?;
        Ok(match name {
            "frozen" => first,
            "list" => CqlType::List(first.into()),
            "set" => CqlType::Set(first.into()),
            "map" => {
                self.require(',')?;
                CqlType::Map(first.into(), self.next_type(depth)?.into())
            }
            "vector" => {
                self.require(',')?;
                CqlType::Vector(first.into(), self.word()?.parse().map_err(|_| self.malformed())?)
            }
            "tuple" => {
                let mut elements = vec![first];
                while self.take(',') {
                    elements.push(self.next_type(depth)?);
                }
                CqlType::Tuple(elements)
            }
            _ => return Err(self.malformed()),
        })
    }

    fn user_defined(&mut self, name: String, depth: usize) -> Result<CqlType, TypeError> {
        let user_types = self.user_types;
        let declared = user_types.get(&name).ok_or_else(|| TypeError::Unknown(excerpt(&name)))?;
        let mut fields = Vec::new();
        for (field, text) in declared {
            let mut inner = Parser { whole: text, rest: text, user_types, parts: self.parts };
            fields.push((field.clone(), inner.whole_type(depth)?));
            self.parts = inner.parts;
        }
        Ok(CqlType::UserDefined { name, fields })
    }

    fn word(&mut self) -> Result<String, TypeError> {
        let (word, rest) =
            split_identifier(self.rest.trim_start()).ok_or_else(|| self.malformed())?;
        self.rest = rest;
        Ok(word)
    }

    fn take(&mut self, mark: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn require(&mut self, mark: char) -> Result<(), TypeError> {
        if self.take(mark) { Ok(()) } else { Err(self.malformed()) }
    }

    fn malformed(&self) -> TypeError {
        TypeError::Malformed(excerpt(self.whole))
    }
}
