//! The index that the rows will be found through: one that exists, or a new one.

use pilotfish_model::{Column, CreateIndex, IndexDefinition, Similarity};

use super::error::{PlanError, resolve};
use crate::choices::Choices;
use crate::cql::MAX_NAME_BYTES;
use crate::db::Destination;

#[derive(Clone, Debug)]
pub(crate) struct IndexPlan {
    pub(crate) statement: CreateIndex,
    pub(crate) exists: bool,
    pub(crate) similarity: Similarity,
    /// The column has an index with another similarity function, to which searches may be bound.
    pub(crate) has_rival: bool,
}

impl IndexPlan {
    /// `columns` are all of the table's.
    pub(super) fn choose(
        destination: &Destination,
        columns: &[&Column],
        vector: &str,
        choices: &Choices,
        notes: &mut Vec<String>,
    ) -> Result<Self, PlanError> {
        let named = |flag, wanted, takes_collections: bool| {
            let found = resolve(flag, wanted, columns, |column| &column.name)?.into_iter();
            let check = |&column: &&Column| match column.clone() {
                Column { name, .. } if takes_collections && column.can_be_filtered() => Ok(name),
                Column { name, cql_type, .. } if cql_type.can_be_filtering_column() => Ok(name),
                Column { name, cql_type, .. } => {
                    Err(PlanError::Unfilterable { flag, name, cql_type })
                }
            };
            found.map(check).collect::<Result<Vec<_>, _>>()
        };
        let partition = named("--partition-by", &choices.partition_by, false)?;
        let mut filtering =
            named("--filter-columns", &choices.filter_columns, !destination.is_scylladb)?;
        // The key and the partition can be filtered on without being declared.
        let is_key = |name: &String| columns.iter().any(|it| it.name == *name && it.kind.is_key());
        filtering.retain(|name| !is_key(name) && !partition.contains(name));

        let existing = destination.table.iter().flat_map(|table| &table.indexes);
        let mut existing = existing.filter(|index| index.vector_column == vector);
        let serving = existing.clone().find(|index: &&IndexDefinition| {
            choices.index_name.as_ref().is_none_or(|name| *name == index.name.index)
                && choices.similarity.is_none_or(|wanted| wanted == index.options.similarity)
                && (partition.is_empty() || partition == index.local_partition)
                && filtering.iter().all(|name| index.position(name).is_some())
        });
        let inherited = serving.or(existing.clone().next()).map(|index| index.options.similarity);
        let similarity = choices.similarity.or(inherited).unwrap_or_default();
        let rival = existing.find(|other| other.options.similarity != similarity);
        if let Some(other) = rival {
            notes.push(format!(
                "{} measures this column by {}; searches may go to it until it is gone, so \
                 drop the one that is not wanted",
                other.name, other.options.similarity
            ));
        }
        let name = choices.index_name.clone().unwrap_or_else(|| free_name(destination, vector));
        let statement = match serving {
            Some(index) => CreateIndex::like(index),
            None if destination.index_names.contains(&name) => {
                return Err(PlanError::IndexNameTaken(name));
            }
            None => CreateIndex {
                name: Some(name),
                if_not_exists: true,
                partition,
                filtering,
                options: [("similarity_function".into(), similarity.to_string())].into(),
                ..CreateIndex::on(&destination.name, vector)
            },
        };
        Ok(Self { statement, exists: serving.is_some(), similarity, has_rival: rival.is_some() })
    }
}

/// The name that the database would give, `items_embedding_idx`, cut to a length that it takes.
fn free_name(Destination { name, index_names, .. }: &Destination, vector: &str) -> String {
    let mut stem = format!("{}_{vector}", name.table);
    stem.retain(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    stem.truncate(MAX_NAME_BYTES - "_idx_999".len());
    let copies = (1_u32..).map(|copy| format!("{stem}_idx_{copy}"));
    let mut names = [format!("{stem}_idx")].into_iter().chain(copies);
    names.find(|name| !index_names.contains(name)).unwrap_or_default()
}
