//! Cassandra's own index, SAI, on a column that vector searches filter on.

use uuid::Uuid;

use crate::name::split_identifier;
use crate::{Field, Folding, IndexDefinition, Part, SchemaIndex, Timestamp, View};

const CLASS_NAMES: [&str; 3] =
    ["sai", "StorageAttachedIndex", "org.apache.cassandra.index.sai.StorageAttachedIndex"];

/// A SAI index whose field the vector indexes of its table adopt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SaiIndex {
    /// The indexed table.
    pub table_id: Uuid,
    /// What the index lets a filter test.
    pub field: Field,
    created: Option<Timestamp>,
}

impl SaiIndex {
    /// `None` for an index of another class, and for one that leaves nothing to hold: it is on a
    /// vector, or on a key column.
    pub fn from_schema(schema: &SchemaIndex) -> Option<Self> {
        let class = schema.options.get("class_name")?;
        CLASS_NAMES.iter().find(|name| name.eq_ignore_ascii_case(class))?;
        let (part, name) = target(schema.options.get("target")?)?;
        let column = schema.column(&name).ok();
        let column = column.filter(|it| !it.kind.is_key() && it.can_be_filtered())?;
        let is = |option: &str, value: &str| {
            schema.options.get(option).is_some_and(|it| it.eq_ignore_ascii_case(value))
        };
        let folding = Folding {
            lowercase: is("case_sensitive", "false"),
            nfc: is("normalize", "true"),
            ascii: is("ascii", "true"),
            ipv6: true,
        };
        let part = if part == Part::Whole && column.is_multi_cell { Part::Values } else { part };
        let field = Field::new(&column, View { part, folding })?;
        Some(Self { table_id: schema.table_id, field, created: schema.created })
    }

    /// The [adoption](IndexDefinition::adoption) of this field for an index.
    pub fn beside(&self, host: &IndexDefinition) -> IndexDefinition {
        host.adoption(vec![self.field.clone()], self.created.map_or(0, |at| at.0 as u128))
    }
}

/// Reads a target such as `tags`, `"Tags"` or `entries(meta)`.
fn target(text: &str) -> Option<(Part, String)> {
    let (word, rest) = split_identifier(text)?;
    if rest.is_empty() {
        return Some((Part::Whole, word));
    }
    let part = match word.as_str() {
        "full" => Part::Whole,
        "values" => Part::Values,
        "keys" => Part::Keys,
        "entries" => Part::Entries,
        _ => return None,
    };
    let (name, rest) = split_identifier(rest.strip_prefix('(')?)?;
    (rest == ")").then_some((part, name))
}
