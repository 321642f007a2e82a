//! Filters as they are typed after `--where`.

use crate::names::excerpt;

/// Longer operators come first, so that `<=` is not taken for `<`.
const OPERATORS: [&str; 10] =
    ["<=", ">=", "==", "=", "<", ">", " IN ", " IN(", " CONTAINS KEY ", " CONTAINS "];

/// A comparison whose values are still text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub(super) column: String,
    pub(super) operator: &'static str,
    pub(super) values: Vec<String>,
}

/// A filter that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error(
    "{} is not a comparison; write it like price<10, category='food' or year IN (1999, 2004), \
     with one of = < <= > >= IN CONTAINS, and join several with AND", excerpt(.0)
)]
pub struct WhereError(String);

impl Condition {
    /// Reads comparisons joined by `AND`. Quotes around a name or a value are optional.
    pub fn parse_all(text: &str) -> Result<Vec<Self>, WhereError> {
        split(text, " AND ").into_iter().map(Self::parse).collect()
    }

    fn parse(text: &str) -> Result<Self, WhereError> {
        let unreadable = || WhereError(text.to_owned());
        let masked = mask(text);
        let found = OPERATORS.into_iter().filter_map(|typed| Some((masked.find(typed)?, typed)));
        let (start, typed) = found.min_by_key(|(start, _)| *start).ok_or_else(unreadable)?;
        let operator = if typed == "==" { "=" } else { typed.trim_matches([' ', '(']) };
        let (column, rest) = (text[..start].trim(), text[start + typed.len()..].trim());
        let has_or = split(rest, " OR ").iter().skip(1).any(|part| part.contains(['=', '<', '>']));
        let is_unequal = column.ends_with('!') || rest.starts_with('>');
        if column.is_empty() || rest.is_empty() || is_unequal || has_or {
            return Err(unreadable());
        }
        let values = match operator {
            "IN" => split(rest.trim_start_matches('(').trim_end_matches(')'), ","),
            _ => vec![rest],
        };
        let values = values.into_iter().map(unquote).collect();
        Ok(Self { column: unquote(column), operator, values })
    }
}

/// The text in upper case, with what is in quotes blanked out. Every byte keeps its place.
fn mask(text: &str) -> String {
    let (mut open, mut last) = (None, b' ');
    let blank = |byte: u8| {
        // The apostrophe of `d'Arc` opens nothing.
        if open.is_none() && b"'\"".contains(&byte) && !last.is_ascii_alphanumeric() {
            open = Some(byte);
        } else if open == Some(byte) {
            open = None;
        }
        last = byte;
        if open.is_some() || !byte.is_ascii() { '_' } else { char::from(byte.to_ascii_uppercase()) }
    };
    text.bytes().map(blank).collect()
}

fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let mut start = 0;
    let part = |masked: &str| {
        let part = &text[start..start + masked.len()];
        start += masked.len() + separator.len();
        part
    };
    mask(text).split(separator).map(part).collect()
}

fn unquote(text: &str) -> String {
    let text = text.trim();
    let inside = |quote: &str| {
        Some(text.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote))
    };
    inside("'").or_else(|| inside("\"")).unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Vec<String> {
        let shown = |Condition { column, operator, values }| {
            format!("{column}|{operator}|{}", values.join("|"))
        };
        Condition::parse_all(text).unwrap().into_iter().map(shown).collect()
    }

    #[test]
    fn filters_are_read_with_or_without_quotes() {
        assert_eq!(
            parsed("price<=10 AND name = Jeanne d'Arc"),
            ["price|<=|10", "name|=|Jeanne d'Arc"]
        );
        assert_eq!(parsed("\"a<b\" = 'rock and ''żółw'''"), ["a<b|=|rock and 'żółw'"]);
        assert_eq!(parsed("year in (1999, '2,4')"), ["year|IN|1999|2,4"]);
        assert_eq!(parsed("title=men in black"), ["title|=|men in black"]);
    }

    #[test]
    fn what_the_database_cannot_do_is_not_taken_for_text() {
        for text in ["a != 1", "a <> 1", "a=1 or b=2", "a=rock and roll", "a", "a=", "=1"] {
            assert!(Condition::parse_all(text).is_err(), "{text}");
        }
    }
}
