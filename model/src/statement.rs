//! CQL that people will read, with names quoted only where they must be.

use std::collections::BTreeMap;
use std::fmt;

use crate::name::quote_if_needed;
use crate::{IndexDefinition, TableName, quote};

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
    let is_reserved = RESERVED.split(' ').any(|word| word == name);
    if is_duration || is_reserved { quote(name) } else { quote_if_needed(name) }
}

/// Names as a statement must spell them, with commas between.
pub fn identifiers(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(|name| identifier(name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A table's name as a statement must spell it.
pub fn table_name(name: &TableName) -> String {
    format!("{}.{}", identifier(&name.keyspace), identifier(&name.table))
}

/// The statement that creates an index.
#[derive(Clone, Debug)]
pub struct CreateIndex {
    /// The index's name. Without one, the database chooses.
    pub name: Option<String>,
    /// Whether the statement says `IF NOT EXISTS`.
    pub if_not_exists: bool,
    /// `vector_index` or `fulltext_index`.
    pub class: &'static str,
    /// The indexed table.
    pub table: TableName,
    /// A local index's partition columns.
    pub partition: Vec<String>,
    /// The indexed column.
    pub vector_column: String,
    /// The filtering columns.
    pub filtering: Vec<String>,
    /// The name and the value of each option.
    pub options: BTreeMap<String, String>,
}

impl CreateIndex {
    /// For a vector index with no name, no other columns and no options.
    pub fn on(table: &TableName, vector_column: &str) -> Self {
        Self {
            name: None,
            if_not_exists: false,
            class: "vector_index",
            table: table.clone(),
            partition: Vec::new(),
            vector_column: vector_column.to_owned(),
            filtering: Vec::new(),
            options: BTreeMap::new(),
        }
    }

    /// For an index with this one's name and columns, and no options.
    pub fn like(index: &IndexDefinition) -> Self {
        Self {
            name: Some(index.name.index.clone()),
            class: index.text.map_or("vector_index", |_| "fulltext_index"),
            partition: index.local_partition.clone(),
            filtering: index.filtering.clone(),
            ..Self::on(&index.table, &index.vector_column)
        }
    }
}

impl fmt::Display for CreateIndex {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let condition = if self.if_not_exists { " IF NOT EXISTS" } else { "" };
        let name = self.name.as_ref().map_or(String::new(), |it| format!(" {}", identifier(it)));
        let mut target = identifiers([&self.vector_column].into_iter().chain(&self.filtering));
        if !self.partition.is_empty() {
            target = format!("({}), {target}", identifiers(&self.partition));
        }
        let table = table_name(&self.table);
        write!(out, "CREATE CUSTOM INDEX{condition}{name} ON {table} ({target})")?;
        write!(out, "\n  USING '{}'", self.class)?;
        if self.options.is_empty() {
            return Ok(());
        }
        let literal = |text: &str| format!("'{}'", text.replace('\'', "''"));
        let option = |(name, value): (&String, &String)| [literal(name), literal(value)].join(": ");
        let options: Vec<_> = self.options.iter().map(option).collect();
        write!(out, " WITH OPTIONS = {{{}}}", options.join(", "))
    }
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
    fn names_and_options_stay_text_in_the_statement() {
        let table = TableName { keyspace: "shop".into(), table: "Items".into() };
        let statement = CreateIndex {
            partition: vec!["order".into()],
            filtering: vec!["price".into()],
            options: [("source_model".into(), "it's".into())].into(),
            ..CreateIndex::on(&table, "v")
        };
        let expected = "CREATE CUSTOM INDEX ON shop.\"Items\" ((\"order\"), v, price)\n  \
                        USING 'vector_index' WITH OPTIONS = {'source_model': 'it''s'}";
        assert_eq!(statement.to_string(), expected);
    }
}
