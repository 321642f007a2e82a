//! Filters as they are typed after `--where`.

use pilotfish_loader::{Condition, printable};

/// Of those that start at the same place the longer comes first, so that `<=` is not taken for `<`.
const OPERATORS: [(&str, &str); 18] = [
    ("<=", "<="),
    (">=", ">="),
    ("==", "="),
    ("!=", "!="),
    ("=", "="),
    ("<", "<"),
    (">", ">"),
    (" : ", ":"),
    (" in ", "IN"),
    (" in(", "IN"),
    (" not in ", "NOT IN"),
    (" not in(", "NOT IN"),
    (" contains key ", "CONTAINS KEY"),
    (" contains ", "CONTAINS"),
    (" not contains key ", "NOT CONTAINS KEY"),
    (" not contains ", "NOT CONTAINS"),
    (" is null", "IS NULL"),
    (" is not null", "IS NOT NULL"),
];

/// As deep as the plugin takes them.
const MAX_DEPTH: usize = 16;

/// A filter that cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum WhereError {
    #[error(
        "`{}` is not a comparison; write it like price<10, category='food' or year IN (1999, 2004), \
         with one of = != < <= > >= [NOT] IN, [NOT] CONTAINS [KEY], IS [NOT] NULL and :, \
         and join several with AND, OR and brackets", printable(.0, 60)
    )]
    Unreadable(String),
    #[error("brackets can be nested {MAX_DEPTH} deep at most")]
    TooDeep,
}

/// Reads the conditions that must all hold. Quotes around a name or a value are optional.
pub(super) fn parse(text: &str) -> Result<Vec<Condition>, WhereError> {
    disjunction(text, 0)
}

fn disjunction(text: &str, depth: usize) -> Result<Vec<Condition>, WhereError> {
    if depth > MAX_DEPTH {
        return Err(WhereError::TooDeep);
    }
    let branches = split(text, " or ");
    // In `title = war or peace`, the word is part of the value.
    let is_condition = |part: &&str| operator(part).is_some() || inside_brackets(part).is_some();
    if !branches.iter().skip(1).any(is_condition) {
        return conjunction(text, depth);
    }
    let branches = branches.into_iter().map(|branch| conjunction(branch, depth));
    Ok(vec![Condition::Any(branches.collect::<Result<_, _>>()?)])
}

fn conjunction(text: &str, depth: usize) -> Result<Vec<Condition>, WhereError> {
    let read = |part| match inside_brackets(part) {
        Some(inside) => disjunction(inside, depth + 1),
        None => Ok(vec![comparison(part).ok_or_else(|| WhereError::Unreadable(part.to_owned()))?]),
    };
    Ok(split(text, " and ").into_iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
}

fn inside_brackets(text: &str) -> Option<&str> {
    text.trim().strip_prefix('(')?.strip_suffix(')')
}

/// The first operator: where it starts, as it was typed, and as CQL has it.
fn operator(text: &str) -> Option<(usize, &'static str, &'static str)> {
    let masked = mask(text);
    let found =
        OPERATORS.iter().filter_map(|&(typed, cql)| Some((masked.find(typed)?, typed, cql)));
    found.min_by_key(|(start, ..)| *start)
}

fn comparison(text: &str) -> Option<Condition> {
    let (start, typed, operator) = operator(text)?;
    let (column, rest) = (text[..start].trim(), text[start + typed.len()..].trim());
    if column.is_empty() || rest.is_empty() != operator.ends_with("NULL") || rest.starts_with('>') {
        return None;
    }
    let values = match operator {
        "IN" | "NOT IN" => split(rest.trim_start_matches('(').trim_end_matches(')'), ","),
        "IS NULL" | "IS NOT NULL" => Vec::new(),
        _ => vec![rest],
    };
    let values = values.into_iter().map(unquote).collect();
    Some(Condition::Compare { column: unquote(column), operator, values })
}

/// The text in lower case, with what is in quotes or brackets blanked out. Every byte keeps its place.
fn mask(text: &str) -> String {
    let (mut open, mut last, mut depth) = (None, b' ', 0_usize);
    let blank = |byte: u8| {
        let is_inside = depth > 0;
        match open {
            Some(quote) => open = open.filter(|_| byte != quote),
            // The apostrophe of `d'Arc` opens nothing.
            None if b"'\"".contains(&byte) && !last.is_ascii_alphanumeric() => open = Some(byte),
            None if byte == b'(' => depth += 1,
            None if byte == b')' => depth = depth.saturating_sub(1),
            None => {}
        }
        last = byte;
        let is_hidden = is_inside || open.is_some() || !byte.is_ascii();
        if is_hidden { '_' } else { char::from(byte.to_ascii_lowercase()) }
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

    fn shown(conditions: Vec<Condition>) -> Vec<String> {
        let show = |condition| match condition {
            Condition::Compare { column, operator, values } => {
                format!("{column}|{operator}|{}", values.join("|"))
            }
            Condition::Any(branches) => {
                let branches: Vec<_> =
                    branches.into_iter().map(|it| shown(it).join(" & ")).collect();
                format!("({})", branches.join(" / "))
            }
        };
        conditions.into_iter().map(show).collect()
    }

    fn parsed(text: &str) -> Vec<String> {
        shown(parse(text).unwrap())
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
    fn and_binds_tighter_than_or_and_brackets_tighter_still() {
        assert_eq!(
            parsed("a!=1 or b not in (2, 3) AND c is null"),
            ["(a|!=|1 / b|NOT IN|2|3 & c|IS NULL|)"]
        );
        assert_eq!(
            parsed("(m not contains key ')' OR (t : red lid)) and title=war or peace"),
            ["(m|NOT CONTAINS KEY|) / t|:|red lid)", "title|=|war or peace"]
        );
    }

    #[test]
    fn what_the_database_cannot_do_is_not_taken_for_text() {
        let deep = format!("{}a=1{}", "(".repeat(17), ")".repeat(17));
        for text in [
            "a <> 1",
            "a=rock and roll",
            "a",
            "a=",
            "=1",
            "a is null x",
            "(a=1",
            "a not indexed",
            &deep,
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
