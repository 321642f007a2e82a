//! A fast reader for a JSON array of numbers, which is nearly all of a search request.
//!
//! It gives bit for bit what `serde_json` gives. It reports no errors: it declines whatever it is
//! not sure of, and `serde_json` then reads the request and names the fault.

/// The powers of ten that an `f64` holds exactly.
const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// How many digits [`read_digits`] converts at once.
const WORD: usize = 16;

const INTEGER_POWERS: [u64; WORD + 1] = {
    let mut powers = [1; WORD + 1];
    let mut exponent = 1;
    while exponent <= WORD {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

pub(super) fn skip_space(mut input: &[u8]) -> &[u8] {
    while let [b' ' | b'\n' | b'\r' | b'\t', rest @ ..] = input {
        input = rest;
    }
    input
}

/// Appends the up to `most` numbers of the array that `input` starts with, and returns the rest.
pub(super) fn read_array<'a>(
    input: &'a [u8],
    most: usize,
    values: &mut Vec<f32>,
) -> Option<&'a [u8]> {
    let mut rest = input.strip_prefix(b"[")?;
    for _ in 0..most {
        let (value, after) = read_number(skip_space(rest))?;
        values.push(value);
        match skip_space(after) {
            [b',', after @ ..] => rest = after,
            [b']', after @ ..] => return Some(after),
            _ => return None,
        }
    }
    None
}

/// The digits of a number, without its point.
#[derive(Default)]
struct Mantissa {
    value: u64,
    overflowed: bool,
}

impl Mantissa {
    fn append(&mut self, digits: u64, count: usize) {
        let (shifted, too_many) = self.value.overflowing_mul(INTEGER_POWERS[count]);
        let (value, carried) = shifted.overflowing_add(digits);
        self.value = value;
        self.overflowed |= too_many | carried;
    }
}

#[inline]
fn read_number(input: &[u8]) -> Option<(f32, &[u8])> {
    // Signs are random, so a branch on one would be mispredicted every other time.
    let negative = *input.first()? == b'-';
    let unsigned = &input[usize::from(negative)..];

    let mut mantissa = Mantissa::default();
    let mut rest = match unsigned {
        [b'0', rest @ ..] => rest,
        _ => read_digits(unsigned, &mut mantissa)?,
    };
    let mut exponent = 0;
    if let [b'.', fraction @ ..] = rest {
        rest = read_digits(fraction, &mut mantissa)?;
        exponent = rest.len() as i64 - fraction.len() as i64;
    }
    if let [b'e' | b'E', written @ ..] = rest {
        let (power, after) = read_exponent(written)?;
        exponent += power;
        rest = after;
    }

    let magnitude = match round(&mantissa, exponent) {
        Some(magnitude) => magnitude,
        None => round_slowly(&unsigned[..unsigned.len() - rest.len()])?,
    };
    Some((f32::from_bits(magnitude.to_bits() | u32::from(negative) << 31), rest))
}

/// Reads one digit or more, sixteen at a time, with no branch on how many there are.
#[inline]
fn read_digits<'a>(input: &'a [u8], mantissa: &mut Mantissa) -> Option<&'a [u8]> {
    const EACH_BYTE: u128 = u128::MAX / 0xff;
    let mut rest = input;
    loop {
        // A digit's byte becomes its value. Adding 0x76 then sets the top bit of any other byte
        // that lacked it; a carry can only disturb bytes after one that is no digit.
        let values = next_word(rest) ^ (EACH_BYTE * 0x30);
        let others = (values.wrapping_add(EACH_BYTE * 0x76) | values) & (EACH_BYTE * 0x80);
        let count = others.trailing_zeros() as usize / 8;
        if count == 0 {
            return (rest.len() < input.len()).then_some(rest);
        }
        // Pushes out what follows the digits, and puts zeros in front of them.
        let digits = values << (8 * (WORD - count));
        let value = eight_digits(digits as u64) * 100_000_000 + eight_digits((digits >> 64) as u64);
        mantissa.append(value, count);
        rest = &rest[count..];
        if count < WORD {
            return Some(rest);
        }
    }
}

/// The next sixteen bytes, the first in the lowest place, filled up with bytes that are no digits.
#[inline]
fn next_word(input: &[u8]) -> u128 {
    u128::from_le_bytes(input.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; WORD];
        padded[..input.len()].copy_from_slice(input);
        padded
    }))
}

/// Joins neighbouring digits into pairs, the pairs into fours, and the fours into one number.
#[inline]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff) * 10_000 + (fours >> 32)
}

fn read_exponent(input: &[u8]) -> Option<(i64, &[u8])> {
    let (sign, digits) = match input {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let mut power = Mantissa::default();
    let rest = read_digits(digits, &mut power)?;
    let power = u16::try_from(power.value).ok().filter(|_| !power.overflowed)?;
    Some((sign * i64::from(power), rest))
}

/// The `f32` nearest to `mantissa * 10^exponent`, where `f64` arithmetic proves which that is.
#[inline]
fn round(mantissa: &Mantissa, exponent: i64) -> Option<f32> {
    /// The bits of an `f64` that an `f32` lacks, and their value half-way between two `f32`s.
    const DROPPED: u64 = (1 << 29) - 1;
    const HALF_WAY: u64 = 1 << 28;

    let power = POWERS.get(exponent.unsigned_abs() as usize)?;
    let digits = mantissa.value as f64;
    // Never subnormal as an `f32`, and two roundings put it at most two steps from the truth.
    let close = if exponent <= 0 { digits / power } else { digits * power };
    let certain = (close.to_bits() & DROPPED).abs_diff(HALF_WAY) > 4;
    (certain && !mantissa.overflowed && close < 1e38).then_some(close as f32)
}

#[cold]
fn round_slowly(number: &[u8]) -> Option<f32> {
    str::from_utf8(number).ok()?.parse().ok().filter(|value: &f32| value.is_finite())
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    fn bits(values: &[f32]) -> Vec<u32> {
        values.iter().map(|value| value.to_bits()).collect()
    }

    fn ours(text: &str) -> Option<Vec<u32>> {
        let mut values = Vec::new();
        let rest = read_array(text.as_bytes(), usize::MAX, &mut values)?;
        rest.is_empty().then(|| bits(&values))
    }

    fn serde_json(text: &str) -> Option<Vec<u32>> {
        serde_json::from_str::<Vec<f32>>(text).ok().map(|values| bits(&values))
    }

    fn assert_agree(number: &str) {
        // Alone it ends within a word of the input's end; before another it does not.
        for text in [format!("[{number}]"), format!("[ {number} ,\n0.12345678901234567]")] {
            assert_eq!(ours(&text), serde_json(&text), "{text}");
        }
    }

    #[test]
    fn edge_cases_are_read_or_declined_as_serde_json_does() {
        let cases = "0 -0 -0.0 0e9 0e999 1 -1 10 1e-07 1E+2 16777217 9007199254740993 \
                     18446744073709551615 18446744073709551616 3.4028235e38 3.4028236e38 1e39 \
                     1e-45 7e-46 1e-400 1.17549435e-38 1.0000000596046448 0.1234567890123456 \
                     1.00000005960464477539062500000000000001 0.00000000000000000000000000001 \
                     00 01 -01 1. .5 - +1 1e 1e+ 1.e2 0x10 1_0 1:0 1/0 nan inf NaN null \"1\" [1] 1,";
        cases.split(' ').for_each(assert_agree);
    }

    #[test]
    fn every_way_of_printing_a_float_is_read_as_serde_json_does() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..10_000 {
            let any = f32::from_bits(random.random());
            let typical: f32 = random.random_range(-1.0..1.0) * random.random::<f32>();
            for value in [any, typical] {
                let places = random.random_range(0..25);
                assert_agree(&format!("{value}"));
                assert_agree(&format!("{value:e}"));
                assert_agree(&format!("{value:.places$}"));
                assert_agree(&format!("{}", f64::from(value)));
            }
        }
    }

    #[test]
    fn numbers_near_a_tie_round_as_serde_json_does() {
        let mut random = StdRng::seed_from_u64(2);
        for _ in 0..20_000 {
            let below = random.random::<f32>() * 10f32.powi(random.random_range(-8..30));
            let tie = f64::midpoint(below.into(), below.next_up().into());
            let near = f64::from_bits(tie.to_bits() + random.random_range(0..17) - 8);
            let places = random.random_range(14..20);
            assert_agree(&format!("{near:.places$e}"));
        }
    }
}
