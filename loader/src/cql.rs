//! The names of tables and indexes, as they are typed after a flag.

use pilotfish_model::TableName;

/// The longest name of a keyspace, a table or an index that both databases take.
pub(crate) const MAX_NAME_BYTES: usize = 48;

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
    fn a_table_is_named_as_in_cql() {
        let name = parse_table_name("Shop.\"Items\"").unwrap();
        assert_eq!((name.keyspace.as_str(), name.table.as_str()), ("shop", "Items"));
        for text in ["items", "a.b.c", "shop.", "shop.my-items"] {
            assert!(parse_table_name(text).is_err(), "{text}");
        }
    }
}
