//! One of several equal stretches of the token ring, which one node indexes.

use std::fmt;
use std::str::FromStr;

use pilotfish_model::token;

use crate::tokens::TokenRange;

/// Each node keeps a connection to every other, and every search goes to all shards.
const MOST_SHARDS: u16 = 1024;

/// Shard I of N, written `I/N`. Snapshots and peers rely on where its range lies, so that must
/// never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    number: u16,
    count: u16,
}

/// The text names no shard.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("write I/N, like 0/3, where N is from 1 to {MOST_SHARDS} and I from 0 to N - 1")]
pub struct BadShard;

impl Shard {
    /// The only shard of a node that holds every row.
    pub const WHOLE: Self = Self { number: 0, count: 1 };

    /// The tokens of the partitions that it holds.
    pub fn range(self) -> TokenRange {
        TokenRange::ALL.part(self.number.into(), self.count.into())
    }

    /// Every shard of its set, in order and itself included.
    pub fn set(self) -> impl ExactSizeIterator<Item = Self> {
        (0..self.count).map(move |number| Self { number, ..self })
    }

    /// Whether both cut the ring in the same places.
    pub fn is_in_set_of(self, other: Self) -> bool {
        self.count == other.count
    }

    /// The shard of its set that holds a partition, given the wire bytes of that key's columns.
    pub fn owner_of<'a>(self, partition_key: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let number = TokenRange::ALL.part_with(token(partition_key), self.count.into());
        Self { number: number as u16, ..self }
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

impl FromStr for Shard {
    type Err = BadShard;

    fn from_str(text: &str) -> Result<Self, BadShard> {
        let (number, count) = text.split_once('/').ok_or(BadShard)?;
        match (number.parse(), count.parse()) {
            (Ok(number), Ok(count @ ..=MOST_SHARDS)) if number < count => {
                Ok(Self { number, count })
            }
            _ => Err(BadShard),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shard_within_its_set_is_read() {
        assert_eq!("2/3".parse::<Shard>().unwrap().to_string(), "2/3");
        for text in ["", "1", "3/3", "0/0", "-1/3", "0/1025", "0/3/4", "a/b"] {
            assert_eq!(text.parse::<Shard>(), Err(BadShard), "{text}");
        }
    }

    #[test]
    fn the_ranges_lie_where_snapshots_and_peers_expect_them() {
        let firsts: Vec<_> =
            "0/3".parse::<Shard>().unwrap().set().map(|it| it.range().first).collect();
        assert_eq!(firsts, [i64::MIN + 1, -3_074_457_345_618_258_602, 3_074_457_345_618_258_603]);
        assert_eq!(Shard::WHOLE.range(), TokenRange::ALL);
    }
}
