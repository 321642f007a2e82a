//! The numbers of binary arrays.

use half::f16;

/// How one number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub(crate) class: Class,
    /// In bytes: 1, 2, 4 or 8, and never 1 for a float.
    pub(crate) size: usize,
    pub(crate) big_endian: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Float,
    Signed,
    Unsigned,
}

impl Element {
    pub(crate) const F32: Self = Self { class: Class::Float, size: 4, big_endian: false };
    pub(crate) const I32: Self = Self { class: Class::Signed, size: 4, big_endian: false };
    pub(crate) const I8: Self = Self { class: Class::Signed, size: 1, big_endian: false };
    pub(crate) const U8: Self = Self { class: Class::Unsigned, size: 1, big_endian: false };

    fn bits(self, bytes: &[u8]) -> u64 {
        let push = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// The exact value of an element that is not a float.
    pub(crate) fn integer(self, bytes: &[u8]) -> i128 {
        let spare = 64 - 8 * self.size;
        match self.class {
            Class::Signed => ((self.bits(bytes) << spare).cast_signed() >> spare).into(),
            _ => self.bits(bytes).into(),
        }
    }

    pub(crate) fn float(self, bytes: &[u8]) -> f64 {
        match (self.class, self.size) {
            (Class::Float, 2) => f16::from_bits(self.bits(bytes) as u16).into(),
            (Class::Float, 4) => f32::from_bits(self.bits(bytes) as u32).into(),
            (Class::Float, _) => f64::from_bits(self.bits(bytes)),
            _ => self.integer(bytes) as f64,
        }
    }

    pub(crate) fn floats(self, bytes: &[u8]) -> Vec<f64> {
        if self == Self::F32 {
            let words = bytes.as_chunks().0.iter();
            return words.map(|word| f32::from_le_bytes(*word).into()).collect();
        }
        bytes.chunks_exact(self.size).map(|bytes| self.float(bytes)).collect()
    }
}
