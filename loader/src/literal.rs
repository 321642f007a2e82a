//! Numbers, booleans and times as people and spreadsheets write them.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use pilotfish_model::CqlType;

/// What parts a number's fraction from its whole. The other of the two may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Which comes first in a date such as `01/02/2031`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// How one column writes its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Notation {
    pub(crate) mark: DecimalMark,
    /// Known only if the column's dates show it.
    pub(crate) order: Option<DateOrder>,
    /// The width of floats that are written as bytes.
    pub(crate) float_bits: usize,
}

impl Notation {
    /// As programs write.
    pub(crate) const PLAIN: Self = Self { mark: DecimalMark::Point, order: None, float_bits: 32 };
}

/// Whether a cell stands for no value. In a text column such a cell is kept as it is.
pub(crate) fn is_missing(text: &str) -> bool {
    const MARKERS: [&str; 10] =
        ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"];
    let text = text.trim();
    MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// The number in the plain form that Rust and CQL both read.
pub(crate) fn number(text: &str, mark: DecimalMark) -> Option<Cow<'_, str>> {
    let text = text.trim();
    let (decimal, grouping) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    if is_plain_number(text) && !text.contains(grouping) {
        return Some(text.into());
    }
    let (sign, digits) = text.strip_prefix(['-', '−']).map_or(("", text), |rest| ("-", rest));
    if !digits.starts_with(|first: char| first.is_ascii_digit() || first == decimal) {
        return None;
    }
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split([grouping, '\u{a0}', '\u{202f}']).collect();
    if let [first, rest @ ..] = groups.as_slice()
        && !rest.is_empty()
        && (first.len() > 3 || first.starts_with('0') || rest.iter().any(|group| group.len() != 3))
    {
        return None;
    }
    let point = if fraction.is_empty() { "" } else { "." };
    let plain = format!("{sign}{}{point}{fraction}", groups.concat());
    is_plain_number(&plain).then_some(plain.into())
}

fn is_plain_number(text: &str) -> bool {
    // Rust also reads `inf` and `NaN`, which end in a letter.
    text.ends_with(|last: char| last.is_ascii_digit() || last == '.') && text.parse::<f64>().is_ok()
}

/// The digits of a plain number that is whole, such as `12`, `12.0` or `1.2E+1`.
pub(crate) fn whole(plain: &str) -> Option<String> {
    /// A spreadsheet shows longer numbers as `1.23457E+11`, and saves them so, rounded.
    const LONGEST_UNROUNDED: usize = 11;
    let (wire, mut json) = (CqlType::VarInt.parse_text(plain).ok()?, Vec::new());
    CqlType::VarInt.write_json(&wire, &mut json).ok()?;
    let digits: String = serde_json::from_slice(&json).ok()?;
    let written = plain.split(['e', 'E']).next()?.matches(char::is_numeric).count();
    (digits.trim_start_matches('-').len() <= written.max(LONGEST_UNROUNDED)).then_some(digits)
}

/// Whether the text is a long whole number that has lost its last digits, as `1.23457E+17` has.
pub(crate) fn is_rounded(text: &str) -> bool {
    let plain = text.trim().replace(',', ".");
    plain.contains('.')
        && plain.contains(['e', 'E'])
        && plain.parse::<f64>().is_ok_and(|number| number.abs() >= 1e11)
        && whole(&plain).is_none()
}

/// A date, with or without a time. The year must have four digits. Without a zone it is UTC.
pub(crate) fn instant(text: &str, order: Option<DateOrder>) -> Option<NaiveDateTime> {
    const UNAMBIGUOUS: [&str; 6] =
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y"];
    const LONGEST: usize = 48;
    let ordered: &[&str] = match order {
        Some(DateOrder::DayFirst) => &["%d/%m/%Y", "%d-%m-%Y"],
        Some(DateOrder::MonthFirst) => &["%m/%d/%Y", "%m-%d-%Y"],
        None => &[],
    };
    let text = Some(text.trim()).filter(|text| text.len() <= LONGEST)?;
    text.split(|letter: char| !letter.is_ascii_digit()).find(|digits| digits.len() == 4)?;
    let (date, time) = UNAMBIGUOUS.iter().chain(ordered).find_map(|format| {
        let parsed = NaiveDate::parse_and_remainder(text, format).ok();
        parsed.filter(|(date, _)| (1000..10_000).contains(&date.year()))
    })?;
    if time.is_empty() {
        return Some(date.into());
    }
    let text = format!("{date} {}", time.strip_prefix(['T', ' '])?.trim_end_matches(" UTC"));
    ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"].into_iter().find_map(|clock| {
        let zoned = DateTime::parse_from_str(&text, &format!("%F {clock}%#z"));
        let plain = |_| NaiveDateTime::parse_from_str(&text, &format!("%F {clock}"));
        zoned.map(|time| time.naive_utc()).or_else(plain).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::DecimalMark::{Comma, Point};
    use super::*;

    #[test]
    fn numbers_are_read_by_their_decimal_mark() {
        for (text, mark, plain) in [
            ("1,234.5", Point, Some("1234.5")),
            ("1.234,5", Comma, Some("1234.5")),
            ("1\u{a0}234,5", Comma, Some("1234.5")),
            ("−0,25", Comma, Some("-0.25")),
            ("1,5E-3", Comma, Some("1.5E-3")),
            ("12,5", Point, None),
            ("0,125", Point, None),
            ("12.5", Comma, None),
            ("infinity", Point, None),
        ] {
            assert_eq!(number(text, mark).as_deref(), plain, "{text}");
        }
    }

    #[test]
    fn whole_numbers_keep_every_digit_and_invent_none() {
        for (plain, digits) in [
            ("9007199254740993.0", Some("9007199254740993")),
            ("-1.20e+01", Some("-12")),
            ("1E3", Some("1000")),
            ("-0.0", Some("0")),
            ("12.5", None),
            ("5e-3", None),
            ("1.23457E+17", None),
            ("1e999999999", None),
        ] {
            assert_eq!(whole(plain).as_deref(), digits, "{plain}");
        }
    }

    #[test]
    fn one_instant_is_the_same_however_it_is_written() {
        for text in [
            "2024-02-01T10:30:00Z",
            "2024-02-01 10:30",
            "2/1/2024 10:30 AM",
            "01.02.2024 10:30",
            "1 Feb 2024 10:30",
            "February 1, 2024 10:30",
            "2024/02/01 10:30:00.000",
            "2024-02-01T16:00:00+05:30",
            "2024-02-01 11:30:00+0100",
            "2024-02-01 10:30:00 UTC",
        ] {
            let seconds =
                instant(text, Some(DateOrder::MonthFirst)).map(|time| time.and_utc().timestamp());
            assert_eq!(seconds, Some(1_706_783_400), "{text}");
        }
        assert_eq!(instant("01/02/2024", None), None);
        assert_eq!(instant("24-02-01", None), None);
    }
}
