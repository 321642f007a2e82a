//! The index that the rows will be found through: one that exists, or a new one.

use pilotfish_model::{Column, IndexDefinition, Similarity, TableName};

use super::error::PlanError;
use crate::choices::Choices;
use crate::cql::MAX_NAME_BYTES;
use crate::db::Destination;
use crate::names;

#[derive(Clone, Debug)]
pub(crate) struct IndexPlan {
    pub(crate) name: String,
    pub(crate) exists: bool,
    pub(crate) similarity: Similarity,
    pub(crate) partition: Vec<String>,
    pub(crate) filtering: Vec<String>,
}

impl IndexPlan {
    /// `columns` are all of the table's.
    pub(super) fn choose(
        destination: &Destination,
        columns: &[&Column],
        vector: &str,
        choices: &Choices,
    ) -> Result<Self, PlanError> {
        let partition = resolve("--partition-by", &choices.partition_by, columns)?;
        let mut filtering = resolve("--filter-columns", &choices.filter_columns, columns)?;
        // The key and the partition can be filtered on without being declared.
        filtering.retain(|column| !column.kind.is_key() && !partition.contains(column));
        let [partition, filtering] = [partition, filtering]
            .map(|columns| columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>());

        let existing = destination.table.iter().flat_map(|table| &table.indexes);
        let mut existing = existing.filter(|index| index.vector_column == vector);
        let serves = |index: &&IndexDefinition| {
            choices.index_name.as_ref().is_none_or(|name| *name == index.name.index)
                && choices.similarity.is_none_or(|wanted| wanted == index.options.similarity)
                && (partition.is_empty() || partition == index.local_partition)
                && filtering.iter().all(|name| index.position(name).is_some())
        };
        if let Some(index) = existing.clone().find(serves) {
            return Ok(Self {
                name: index.name.index.clone(),
                exists: true,
                similarity: index.options.similarity,
                partition: index.local_partition.clone(),
                filtering: index.filtering.clone(),
            });
        }
        let name = match &choices.index_name {
            Some(name) if destination.index_names.contains(name) => {
                return Err(PlanError::IndexNameTaken(name.clone()));
            }
            Some(name) => name.clone(),
            None => free_name(&destination.name, vector, &destination.index_names),
        };
        let inherited = existing.next().map(|index| index.options.similarity);
        let similarity = choices.similarity.or(inherited).unwrap_or_default();
        Ok(Self { name, exists: false, similarity, partition, filtering })
    }
}

fn resolve<'a>(
    flag: &'static str,
    wanted: &[String],
    columns: &[&'a Column],
) -> Result<Vec<&'a Column>, PlanError> {
    let mut found = Vec::new();
    for name in wanted {
        let unknown =
            || PlanError::unknown_column(flag, name, columns.iter().map(|column| &column.name));
        let column = *names::find(columns, |column| &column.name, name).ok_or_else(unknown)?;
        if !column.cql_type.can_be_filtering_column() {
            let Column { name, cql_type, .. } = column.clone();
            return Err(PlanError::Unfilterable { name, cql_type });
        } else if !found.contains(&column) {
            found.push(column);
        }
    }
    Ok(found)
}

/// The name that the database would give, `items_embedding_idx`, cut to a length that it takes.
fn free_name(table: &TableName, vector: &str, taken: &[String]) -> String {
    let mut stem = format!("{}_{vector}", table.table);
    stem.retain(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    stem.truncate(MAX_NAME_BYTES - "_idx_999".len());
    let mut name = format!("{stem}_idx");
    for copy in 1.. {
        if !taken.contains(&name) {
            break;
        }
        name = format!("{stem}_idx_{copy}");
    }
    name
}
