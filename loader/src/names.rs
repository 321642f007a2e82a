//! Column names: tidied as they are read, and matched however they are spelled.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// The name given to pandas' index, which it saves under no name or a made-up one.
pub(crate) const PANDAS_INDEX: &str = "__index_level_0__";

/// The column of a file that holds nothing but vectors.
pub(crate) const VECTOR_COLUMN: &str = "embedding";

/// The names of a row's fields, each distinct and none empty. Rows of one file share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header(Arc<(Vec<String>, HashMap<String, usize>)>);

impl Header {
    pub(crate) fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let written: Vec<String> = names.into_iter().map(|name| trim(name.as_ref())).collect();
        let mut spellings: HashMap<String, HashSet<&str>> = HashMap::new();
        for name in &written {
            spellings.entry(fold(name)).or_default().insert(name);
        }
        let mut taken = HashSet::new();
        let mut copies: HashMap<String, usize> = HashMap::new();
        let tidy = written.iter().enumerate().map(|(position, name)| {
            let base = match name.as_str() {
                "" | "Unnamed: 0" if position == 0 => PANDAS_INDEX.to_owned(),
                "" => unnamed(position),
                _ if spellings[&fold(name)].len() > 1 => name.clone(),
                _ => fold(name),
            };
            let mut name = base.clone();
            while !taken.insert(name.clone()) {
                let copy = copies.entry(base.clone()).or_insert(1);
                *copy += 1;
                name = format!("{base}_{copy}");
            }
            name
        });
        let names: Vec<_> = tidy.collect();
        Self(Arc::new((names.clone(), names.into_iter().zip(0..).collect())))
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.0.0
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.0.1.get(name).copied()
    }

    /// A quick test for what can be worked out once per header.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The name of a column that has none.
pub(crate) fn unnamed(position: usize) -> String {
    format!("column_{}", position + 1)
}

/// A spreadsheet's heading may be wrapped, and no name may carry an escape code to a terminal.
fn trim(name: &str) -> String {
    let is_gap =
        |letter: char| letter.is_whitespace() || letter.is_control() || letter == '\u{feff}';
    name.split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// CQL reads `Title` and `TITLE` as `title`, so that is the name under which both can be typed.
/// In `releaseYear` the case parts the words, and stays.
fn fold(name: &str) -> String {
    let is_camel = name
        .as_bytes()
        .windows(2)
        .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    if is_plain(name) && !is_camel { name.to_ascii_lowercase() } else { name.to_owned() }
}

/// Whether CQL would take the name without quotes, reserved words aside.
pub(crate) fn is_plain(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

/// The name without case or word separators: the same for `Movie ID` and `movie_id`.
pub(crate) fn normalized(name: &str) -> String {
    name.chars().filter(|letter| !" _-".contains(*letter)).flat_map(char::to_lowercase).collect()
}

/// The item called `wanted`, or else the only one whose name is loosely the same.
pub(crate) fn find<'a, T>(
    items: &'a [T],
    name: impl Fn(&T) -> &str,
    wanted: &str,
) -> Option<&'a T> {
    items.iter().find(|item| name(item) == wanted).or_else(|| {
        let wanted = normalized(wanted);
        let mut alike = items.iter().filter(|item| normalized(name(item)) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Names for a message, cut short when there are many.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| excerpt(name.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Text from a file, made short and harmless to a terminal, in backquotes.
pub(crate) fn excerpt(text: &str) -> String {
    format!("`{}`", printable(text, 60))
}

/// At most `width` characters of the text, with control characters spelled out.
pub fn printable(text: &str, width: usize) -> String {
    let mut shown = String::new();
    for (count, letter) in text.chars().enumerate() {
        if count == width {
            shown.push('…');
            break;
        } else if letter.is_control() {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_folded_only_where_cql_would_fold_them() {
        let header = Header::new([" ID ", "Title", "releaseYear", "Box Office", "A", "a"]);
        assert_eq!(header.names(), ["id", "title", "releaseYear", "Box Office", "A", "a"]);
    }

    #[test]
    fn empty_and_repeated_names_become_distinct() {
        let header = Header::new(["", "x", "x", "", "x_2", "x"]);
        assert_eq!(header.names(), [PANDAS_INDEX, "x", "x_2", "column_4", "x_2_2", "x_3"]);
    }

    #[test]
    fn a_loose_match_must_be_the_only_one() {
        let names = ["movie_id", "Name", "NAME"];
        let found = |wanted| find(&names, |name| name, wanted).copied();
        assert_eq!(found("Movie ID"), Some("movie_id"));
        assert_eq!(found("NAME"), Some("NAME"));
        assert_eq!(found("name"), None);
    }
}
