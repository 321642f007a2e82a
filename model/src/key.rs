//! A row's primary key, packed, and the number that stands for it.

use std::fmt;

use crate::SmallBytes;

/// A dense number for a row of one index. It is given to another row only after this one is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RowId(pub u32);

/// The wire bytes of a row's key columns, or of a prefix of them, in the table's order.
///
/// The bytes are kept as the database sent them, because a partition's token is computed from
/// them. Each value follows its length, so a packed prefix is a prefix of the packed key.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PrimaryKey(SmallBytes);

impl PrimaryKey {
    /// Packs the wire bytes of each key column.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut packed = Vec::with_capacity(32);
        for value in values {
            let mut length = value.len();
            while length >= 0x80 {
                packed.push(length as u8 | 0x80);
                length >>= 7;
            }
            packed.push(length as u8);
            packed.extend_from_slice(value);
        }
        Self(packed.as_slice().into())
    }

    /// The inverse of [`packed`](Self::packed), or `None` if the bytes are not a packed key.
    pub fn from_packed(packed: &[u8]) -> Option<Self> {
        Self::from_shared(packed.into())
    }

    /// Like [`from_packed`](Self::from_packed), without copying a long key.
    pub fn from_shared(packed: SmallBytes) -> Option<Self> {
        let mut rest = &*packed;
        while !rest.is_empty() {
            rest = split_value(rest)?.1;
        }
        Some(Self(packed))
    }

    /// The whole key as one byte string.
    pub fn packed(&self) -> &SmallBytes {
        &self.0
    }

    /// The wire bytes of each key column.
    pub fn values(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let mut rest = &*self.0;
        std::iter::from_fn(move || {
            let (value, after) = split_value(rest)?;
            rest = after;
            Some(value)
        })
    }

    /// The first `columns` values, such as the partition key.
    pub fn prefix(&self, columns: usize) -> Self {
        Self::new(self.values().take(columns))
    }
}

fn split_value(packed: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut length = 0;
    for (position, byte) in packed.iter().enumerate().take(4) {
        length |= usize::from(byte & 0x7f) << (7 * position);
        if byte & 0x80 == 0 {
            // A length padded with zeros would give one key two spellings.
            let is_shortest = position == 0 || *byte != 0;
            return packed[position + 1..].split_at_checked(length).filter(|_| is_shortest);
        }
    }
    None
}

impl fmt::Debug for PrimaryKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.values().map(SmallBytes::from)).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_of_any_length_come_back_byte_for_byte() {
        let values = [0, 1, 21, 22, 127, 128, 65_535].map(|length| vec![0xab; length]);
        let key = PrimaryKey::new(values.iter().map(Vec::as_slice));
        assert!(key.values().eq(values.iter().map(Vec::as_slice)));
        assert_eq!(PrimaryKey::from_packed(key.packed()), Some(key));
    }

    #[test]
    fn a_uuid_key_needs_no_allocation() {
        assert_eq!(size_of::<PrimaryKey>(), 24);
        assert_eq!(PrimaryKey::new([&[7; 16][..]]).packed().heap_bytes(), 0);
    }

    #[test]
    fn a_cut_or_padded_key_is_refused() {
        assert_eq!(PrimaryKey::from_packed(&[0x81, 0, 7]), None);
        assert_eq!(PrimaryKey::from_packed(&[3, 1, 2]), None);
    }
}
