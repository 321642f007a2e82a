//! Column names: tidied as they are read, and matched however they are spelled.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;

/// The name given to pandas' index, which it saves under no name or a made-up one.
pub(crate) const PANDAS_INDEX: &str = "__index_level_0__";

/// The column of a file that holds nothing but vectors.
pub(crate) const VECTOR_COLUMN: &str = "embedding";

/// The names of a row's fields, each distinct and none empty. Rows of one file share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header(Arc<IndexSet<String>>);

impl Header {
    pub(crate) fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let written: Vec<String> = names.into_iter().map(|name| trim(name.as_ref())).collect();
        let spellings = written.iter().unique().counts_by(|name| fold(name));
        let (mut tidy, mut copies) = (IndexSet::new(), HashMap::new());
        for (position, name) in written.iter().enumerate() {
            let base = match name.as_str() {
                "" | "Unnamed: 0" if position == 0 => PANDAS_INDEX.to_owned(),
                "" => unnamed(position),
                _ if spellings[&fold(name)] > 1 => name.clone(),
                _ => fold(name),
            };
            let mut name = base.clone();
            while !tidy.insert(name) {
                let copy = copies.entry(base.clone()).or_insert(1);
                *copy += 1;
                name = format!("{base}_{copy}");
            }
        }
        Self(tidy.into())
    }

    pub(crate) fn names(&self) -> indexmap::set::Iter<'_, String> {
        self.0.iter()
    }

    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.0.get_index_of(name)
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
    name.split(is_gap).filter(|word| !word.is_empty()).join(" ")
}

/// CQL reads `Title` and `TITLE` as `title`, so that is the name under which both can be typed.
/// In `releaseYear` the case parts the words, and stays.
fn fold(name: &str) -> String {
    let is_hump = |(one, next): (char, char)| one.is_lowercase() && next.is_uppercase();
    let is_camel = name.chars().tuple_windows().any(is_hump);
    let is_plain = name.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_plain && !is_camel { name.to_ascii_lowercase() } else { name.to_owned() }
}

/// The name without case or word separators: the same for `Movie ID` and `movie_id`.
pub(crate) fn normalized(name: &str) -> String {
    name.chars().filter(|letter| !" _-".contains(*letter)).flat_map(char::to_lowercase).collect()
}

/// The item called `wanted`, or else the only one whose name is loosely the same.
pub(crate) fn find<'a, T>(items: &'a [T], name: fn(&T) -> &str, wanted: &str) -> Option<&'a T> {
    let alike = items.iter().filter(|item| normalized(name(item)) == normalized(wanted));
    items.iter().find(|item| name(item) == wanted).or_else(|| alike.exactly_one().ok())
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
    let spell = |it: char| if it.is_control() { it.escape_default().collect() } else { vec![it] };
    let ellipsis = text.chars().nth(width).map(|_| '…');
    text.chars().take(width).flat_map(spell).chain(ellipsis).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_folded_only_where_cql_would_fold_them() {
        let header = Header::new([" ID ", "Title", "releaseYear", "Box Office", "A", "a"]);
        itertools::assert_equal(
            header.names(),
            ["id", "title", "releaseYear", "Box Office", "A", "a"],
        );
    }

    #[test]
    fn empty_and_repeated_names_become_distinct() {
        let header = Header::new(["", "x", "x", "", "x_2", "x"]);
        itertools::assert_equal(
            header.names(),
            [PANDAS_INDEX, "x", "x_2", "column_4", "x_2_2", "x_3"],
        );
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
