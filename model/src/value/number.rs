//! Numbers of any size: `varint` and `decimal`.

use std::fmt;

use num_bigint::{BigInt, Sign};

/// The longest key that a database accepts. Changing a number's base takes quadratic time.
const MAX_BYTES: usize = 65_535;
const MAX_DIGITS: usize = MAX_BYTES * 5 / 2;

/// Enough for any whole number that has passed through an `f64`.
const MAX_IMPLIED_ZEROS: usize = 400;

pub(super) fn varint(wire: &[u8]) -> Option<BigInt> {
    (1..=MAX_BYTES).contains(&wire.len()).then(|| BigInt::from_signed_bytes_be(wire))
}

/// `digits` times ten to the power of `-scale`.
pub(super) struct Decimal {
    pub(super) negative: bool,
    /// Without leading zeros, so zero has none.
    pub(super) digits: String,
    scale: i32,
}

impl Decimal {
    pub(super) fn from_wire(wire: &[u8]) -> Option<Self> {
        let (scale, unscaled) = wire.split_first_chunk()?;
        let (sign, magnitude) = varint(unscaled)?.into_parts();
        let digits = if sign == Sign::NoSign { String::new() } else { magnitude.to_string() };
        Some(Self { negative: sign == Sign::Minus, digits, scale: i32::from_be_bytes(*scale) })
    }

    /// Reads `-12.50e3` and the like, and keeps the scale.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if !(1..=MAX_DIGITS).contains(&digits.len()) || !digits.bytes().all(|d| d.is_ascii_digit())
        {
            return None;
        }
        let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?.try_into().ok()?;
        let digits = digits.trim_start_matches('0').to_owned();
        Some(Self { negative: text.starts_with('-') && !digits.is_empty(), digits, scale })
    }

    pub(super) fn to_wire(&self) -> Option<Vec<u8>> {
        let unscaled = self.signed(&self.digits)?.to_signed_bytes_be();
        Some([&self.scale.to_be_bytes()[..], &unscaled].concat())
    }

    /// The value, if it is whole.
    pub(super) fn to_integer(&self) -> Option<BigInt> {
        let significant = self.digits.trim_end_matches('0');
        if significant.is_empty() {
            return Some(BigInt::ZERO);
        }
        let written_zeros = self.digits.len() - significant.len();
        let zeros = usize::try_from(written_zeros as i64 - i64::from(self.scale)).ok()?;
        if zeros > written_zeros + MAX_IMPLIED_ZEROS {
            return None;
        }
        self.signed(&[significant, &"0".repeat(zeros)].concat())
    }

    /// The power of ten that the first digit stands for.
    pub(super) fn exponent(&self) -> i64 {
        self.digits.len().max(1) as i64 - 1 - i64::from(self.scale)
    }

    fn signed(&self, digits: &str) -> Option<BigInt> {
        let magnitude: BigInt =
            if digits.is_empty() { BigInt::ZERO } else { digits.parse().ok()? };
        Some(if self.negative { -magnitude } else { magnitude })
    }
}

/// As Java's `BigDecimal` prints it, which keeps the scale and so the partition.
impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        let exponent = self.exponent();
        if self.scale < 0 || exponent < -6 {
            let (first, rest) = digits.split_at(1);
            let point = if rest.is_empty() { "" } else { "." };
            write!(formatter, "{sign}{first}{point}{rest}E{exponent:+}")
        } else if self.scale == 0 {
            write!(formatter, "{sign}{digits}")
        } else if exponent < 0 {
            write!(formatter, "{sign}0.{}{digits}", "0".repeat((-exponent - 1) as usize))
        } else {
            let (whole, fraction) = digits.split_at(exponent as usize + 1);
            write!(formatter, "{sign}{whole}.{fraction}")
        }
    }
}
