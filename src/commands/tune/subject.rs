//! The column that is measured, and the index that it has, if any.

use std::sync::Arc;

use anyhow::{Context, bail};
use pilotfish_loader::Table;
use pilotfish_model::{
    Column, ColumnId, CreateIndex, DeclaredOptions, IndexDefinition, IndexOptions, Projection,
    SchemaIndex, TableName, TableSchema, identifiers,
};
use pilotfish_read::Database;
use scylla::client::session::Session;

pub(super) struct Subject {
    /// The table, and the vector column alone.
    pub(super) projection: Projection,
    pub(super) options: IndexOptions,
    /// What creates the column's newest index, or else a plain one.
    pub(super) statement: CreateIndex,
    pub(super) target_recall: Option<f64>,
}

impl Subject {
    pub(super) async fn find(
        session: &Session,
        db: &dyn Database,
        name: &TableName,
        wanted: Option<&str>,
    ) -> anyhow::Result<Self> {
        let table = Table::read(session, name).await?;
        let table = table.with_context(|| format!("there is no table {name}"))?;
        let (column, dimensions) = choose(name, &table, wanted)?;
        let key_columns = table.columns.iter().filter(|it| it.kind.is_key()).cloned().collect();
        let schema = Arc::new(TableSchema { name: name.clone(), id: table.id, key_columns });
        let projection = Projection { table: schema, columns: vec![(ColumnId(0), column.clone())] };

        let mut indexes = db.indexes().await?;
        indexes.retain(|index| index.table == *name);
        indexes.sort_by_key(|index| index.created);
        let on_column = |schema: &SchemaIndex| {
            let index = IndexDefinition::from_schema(schema).ok()??;
            let declared = DeclaredOptions::from_schema(schema).ok()?;
            (index.vector_column == column.name).then_some((index, declared))
        };
        let (options, statement, declared) = match indexes.iter().rev().find_map(on_column) {
            Some((index, declared)) => (index.options, CreateIndex::like(&index), declared),
            None => {
                let plain = CreateIndex::on(name, &column.name);
                (IndexOptions::new(dimensions), plain, DeclaredOptions::default())
            }
        };
        let statement = CreateIndex { options: declared.typed().clone(), ..statement };
        Ok(Self { projection, options, statement, target_recall: declared.target_recall() })
    }
}

/// The vector column that is wanted, or the only one, and its dimensions.
fn choose<'a>(
    table: &TableName,
    described: &'a Table,
    wanted: Option<&str>,
) -> anyhow::Result<(&'a Column, usize)> {
    let vectors: Vec<_> = described.vector_columns().collect();
    let named = vectors.iter().find(|(column, _)| Some(&*column.name) == wanted);
    match (named, &vectors[..]) {
        (Some(&column), _) => Ok(column),
        (None, &[only]) if wanted.is_none() => Ok(only),
        (None, []) => bail!("{table} has no column of type vector<float, N>"),
        (None, all) => {
            let names = identifiers(all.iter().map(|(column, _)| &column.name));
            bail!("give --vector-column one of the vector columns of {table}: {names}")
        }
    }
}
