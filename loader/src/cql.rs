//! Names in CQL that people will read: quoted only where they must be.

use pilotfish_model::{TableName, quote};

use crate::names::is_plain;

/// The longest name of a keyspace, a table or an index that both databases take.
pub(crate) const MAX_NAME_BYTES: usize = 48;

/// Words that either database does not take as a bare name. One too many does no harm.
const RESERVED: &str = "add allow alter and ann apply asc authorize batch begin by cast \
    columnfamily count create default delete desc describe distinct drop entries execute false \
    from full grant if in index infinity insert into is json keyspace like limit materialized \
    maxwritetime mbean mbeans modify nan norecursive not null of on or order primary rename \
    replace revoke scheduling schema select set table to token true truncate ttl unlogged unset \
    update use using view where with writetime";

/// A name as a statement must spell it.
pub fn identifier(name: &str) -> String {
    // `p1d` and its like are durations to the lexer.
    let is_duration = name.strip_prefix('p').is_some_and(|rest| {
        rest.trim_start_matches('t').chars().next().is_none_or(|next| next.is_ascii_digit())
    });
    let is_bare = is_plain(name)
        && !name.contains(|letter: char| letter.is_ascii_uppercase())
        && !is_duration
        && !RESERVED.split(' ').any(|word| word == name);
    if is_bare { name.to_owned() } else { quote(name) }
}

/// A table's name as a statement must spell it.
pub fn table_name(name: &TableName) -> String {
    format!("{}.{}", identifier(&name.keyspace), identifier(&name.table))
}

pub(crate) fn identifiers(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| identifier(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// Why a text names no table or index.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum NameError {
    #[error("write KEYSPACE.TABLE, as in shop.items")]
    NoKeyspace,
    #[error("a name has 1 to {MAX_NAME_BYTES} letters, digits and underscores")]
    Invalid,
}

/// The name of a keyspace, a table or an index. As in CQL, only quotes keep capitals.
pub fn parse_name(text: &str) -> Result<String, NameError> {
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let name = quoted.map_or_else(|| text.to_ascii_lowercase(), str::to_owned);
    let is_valid = (1..=MAX_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_valid { Ok(name) } else { Err(NameError::Invalid) }
}

/// `KEYSPACE.TABLE`.
pub fn parse_table_name(text: &str) -> Result<TableName, NameError> {
    let (keyspace, table) = text.split_once('.').ok_or(NameError::NoKeyspace)?;
    Ok(TableName { keyspace: parse_name(keyspace)?, table: parse_name(table)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_quoted_whenever_cql_would_misread_it() {
        let names = ["price", "order", "releaseYear", "2d", "p1d", "a\"; DROP TABLE t; --"];
        let spelled = r#"price, "order", "releaseYear", "2d", "p1d", "a""; DROP TABLE t; --""#;
        assert_eq!(identifiers(names), spelled);
    }

    #[test]
    fn a_table_is_named_as_in_cql() {
        let name = parse_table_name("Shop.\"Items\"").unwrap();
        assert_eq!((name.keyspace.as_str(), name.table.as_str()), ("shop", "Items"));
        for text in ["items", "a.b.c", "shop.", "shop.my-items"] {
            assert!(parse_table_name(text).is_err(), "{text}");
        }
    }
}
