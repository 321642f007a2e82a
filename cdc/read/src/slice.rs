//! Dividing a partition that cannot be read whole, with no knowledge of its clustering values.
//!
//! The values of the clustering columns are taken as one hexadecimal fraction. A slice is all that
//! begins with some digits, and is divided by the next. Each slice ends where the next begins, and
//! the outermost are open, so they cover every row even where the fraction orders them otherwise.

use pilotfish_model::{Column, CqlType, PrimaryKey};

/// The rows of a partition between two prefixes of the clustering key, compared as CQL compares
/// tuples. An empty prefix is no bound.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slice {
    /// No row in it is less.
    pub from: PrimaryKey,
    /// Every row in it is less.
    pub to: PrimaryKey,
    digits: Vec<u8>,
}

impl Slice {
    /// Sixteen slices that make up this one, unless these clustering columns allow no finer cut.
    pub(crate) fn split(&self, columns: &[Column]) -> Option<Vec<Self>> {
        let digits = |last: u8| [&self.digits[..], &[last]].concat();
        let edge = |at: u8| match at {
            0 => Some(self.from.clone()),
            16 => Some(self.to.clone()),
            _ => prefix_at(columns, &digits(at)),
        };
        (0..16)
            .map(|at| Some(Self { from: edge(at)?, to: edge(at + 1)?, digits: digits(at) }))
            .collect()
    }
}

/// The least prefix of the clustering key that begins with these digits.
fn prefix_at(columns: &[Column], mut digits: &[u8]) -> Option<PrimaryKey> {
    let mut values = Vec::new();
    for Column { cql_type, .. } in columns {
        let (own, rest) = digits.split_at(digits.len().min(width(cql_type)?));
        values.push(value_at(cql_type, own));
        digits = rest;
        if digits.is_empty() {
            return Some(PrimaryKey::new(values.iter().map(Vec::as_slice)));
        }
        // The next column helps only once the digits have spelt out a whole value of this one.
        cql_type.width().filter(|bytes| *bytes <= 8)?;
    }
    None
}

/// How many digits a value is divided by, if it can be.
fn width(cql_type: &CqlType) -> Option<usize> {
    use CqlType::*;
    match cql_type {
        Boolean => Some(1),
        TinyInt | SmallInt | Int | BigInt | Timestamp | Date | Time | Float | Double => {
            Some(2 * cql_type.width()?)
        }
        TimeUuid => Some(15),
        Uuid | VarInt => Some(16),
        Ascii | Blob => Some(64),
        Text => Some(128),
        _ => None,
    }
}

fn value_at(cql_type: &CqlType, digits: &[u8]) -> Vec<u8> {
    const SIGN: u64 = 1 << 63;
    const LAST_NANOSECOND: u64 = 86_399_999_999_999;
    let bits = fraction(digits);
    let leading = |bits: u64| bits.to_be_bytes()[..cql_type.width().unwrap_or(8)].to_vec();
    let units = |length, most| {
        digits.chunks(length).map(move |it| (fraction(it) >> (64 - 4 * length)).min(most))
    };
    match cql_type {
        CqlType::Boolean => vec![u8::from(bits >= SIGN)],
        CqlType::Date => leading(bits),
        CqlType::Time => leading(bits.min(LAST_NANOSECOND)),
        CqlType::Float | CqlType::Double => leading(if bits < SIGN { !bits } else { bits ^ SIGN }),
        CqlType::TimeUuid => uuid(1, bits >> 4),
        CqlType::Uuid => uuid(bits >> 60, bits << 4 >> 4),
        CqlType::Ascii => units(2, 0x7f).map(|it| it as u8).collect(),
        CqlType::Blob => units(2, 0xff).map(|it| it as u8).collect(),
        CqlType::Text => {
            // The first character after the surrogates stands for them.
            let letter = |code| char::from_u32(code as u32).unwrap_or('\u{e000}');
            units(4, 0xffff).map(letter).collect::<String>().into()
        }
        _ => leading(bits ^ SIGN),
    }
}

/// The first sixteen digits, at the top of a word.
fn fraction(digits: &[u8]) -> u64 {
    digits.iter().zip((0..16).rev()).map(|(digit, place)| u64::from(*digit) << (4 * place)).sum()
}

/// UUIDs are ordered by their version, and then by these 60 bits: in version 1, the time.
fn uuid(version: u64, bits: u64) -> Vec<u8> {
    let high = match version {
        1 => bits << 32 | (bits >> 32 & 0xffff) << 16 | bits >> 48,
        _ => bits >> 12 << 16 | bits & 0xfff,
    };
    [(high | version << 12).to_be_bytes(), [0; 8]].concat()
}

#[cfg(test)]
mod tests {
    use pilotfish_model::ColumnKind;

    use super::*;

    fn columns(types: &[&str]) -> Vec<Column> {
        let kind = ColumnKind::Clustering { descending: false };
        types.iter().map(|it| Column::new("c", it.parse().unwrap(), kind)).collect()
    }

    fn order<'a>(columns: &[Column], values: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut order = Vec::new();
        columns
            .iter()
            .zip(values)
            .for_each(|(it, value)| it.cql_type.write_sort_key(value, &mut order).unwrap());
        order
    }

    /// Whether following the slices that hold the first row comes to one without the second.
    fn are_parted(types: &[&str], rows: [&[&[u8]]; 2]) -> bool {
        let columns = columns(types);
        let rows = rows.map(|row| order(&columns, row.iter().copied()));
        let has = |Slice { from, to, .. }: &Slice, row: &Vec<u8>| {
            *row >= order(&columns, from.values())
                && (to.packed().is_empty() || *row < order(&columns, to.values()))
        };
        let mut slice = Slice::default();
        while let Some(mut parts) = slice.split(&columns).filter(|_| has(&slice, &rows[1])) {
            parts.retain(|part| has(part, &rows[0]));
            assert_eq!(parts.len(), 1, "{types:?}: {parts:?}");
            slice = parts.remove(0);
        }
        !has(&slice, &rows[1])
    }

    #[test]
    fn neighbouring_values_of_each_type_fall_into_slices_of_their_own() {
        let id = |text: &str| text.parse::<uuid::Uuid>().unwrap().into_bytes();
        let pairs: [(&str, &[u8], &[u8]); 12] = [
            ("boolean", &[0], &[1]),
            ("tinyint", &[0xfe], &[0xff]),
            ("int", &60_000_i32.to_be_bytes(), &60_001_i32.to_be_bytes()),
            ("timestamp", &(-7_i64).to_be_bytes(), &(-6_i64).to_be_bytes()),
            ("date", &[0x80, 0, 1, 2], &[0x80, 0, 1, 3]),
            ("time", &5_i64.to_be_bytes(), &6_i64.to_be_bytes()),
            ("float", &(-1.5_f32).to_be_bytes(), &(-1.4999_f32).to_be_bytes()),
            ("varint", &[1, 0], &[1, 1]),
            ("text", "глава 17".as_bytes(), "глава 18".as_bytes()),
            ("blob", &[0xff, 1], &[0xff, 2]),
            (
                "timeuuid",
                &id("f47ac10b-58cc-11ee-8567-0e02b2c3d479"),
                &id("f47ac10d-58cc-11ee-8567-0e02b2c3d479"),
            ),
            (
                "uuid",
                &id("f47ac10b-58cc-4372-a567-0e02b2c3d479"),
                &id("f47ac10b-58cc-4373-a567-0e02b2c3d479"),
            ),
        ];
        for (cql_type, first, second) in pairs {
            assert!(are_parted(&[cql_type], [&[first], &[second]]), "{cql_type}");
        }
    }

    #[test]
    fn a_later_column_divides_only_after_a_whole_value() {
        assert!(are_parted(&["tinyint", "text"], [&[&[7], b"a"], &[&[7], b"b"]]));
        assert!(!are_parted(&["text", "tinyint"], [&[b"a", &[7]], &[b"a", &[8]]]));
        assert_eq!(Slice::default().split(&columns(&["inet"])), None);
        assert_eq!(Slice::default().split(&[]), None);
    }
}
