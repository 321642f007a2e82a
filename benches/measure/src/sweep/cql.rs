//! Searches through the database, as applications do.

use pilotfish_model::{TableName, quote};
use scylla::client::session::Session;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlValue;

use super::{SweepError, Target};

/// A table with a vector index of any class. Its clients share the driver's connections.
pub struct CqlTarget {
    session: Session,
    select: PreparedStatement,
    queries: Vec<Vec<f32>>,
}

impl CqlTarget {
    /// Prepares a search of the table's one vector column that selects its one key column.
    pub async fn new<'a>(
        session: Session,
        table: &TableName,
        queries: impl Iterator<Item = &'a [f32]>,
        limit: usize,
    ) -> Result<Self, SweepError> {
        let queries = queries.map(<[f32]>::to_vec).collect();
        let (key, vector) = columns(&session, table).await?;
        let table = table.quoted();
        let select = format!("SELECT {key} FROM {table} ORDER BY {vector} ANN OF ? LIMIT {limit}");
        let mut select = session.prepare(select).await.map_err(cql)?;
        // The only level that Cassandra's built-in index takes.
        select.set_consistency(scylla::statement::Consistency::LocalOne);
        Ok(Self { session, select, queries })
    }
}

impl Target for CqlTarget {
    type Connection = ();

    async fn connect(&self) -> Result<(), SweepError> {
        Ok(())
    }

    async fn search(&self, (): &mut (), query: usize) -> Result<Option<Vec<u32>>, SweepError> {
        let result = self.session.execute_unpaged(&self.select, (&self.queries[query],)).await;
        let rows = result.map_err(cql)?.into_rows_result().map_err(cql)?;
        let numbers = rows.rows().map_err(cql)?.map(|row| match row.map_err(cql)? {
            (CqlValue::Int(number),) => u32::try_from(number).or(Err(SweepError::Key)),
            (CqlValue::BigInt(number),) => u32::try_from(number).or(Err(SweepError::Key)),
            _ => Err(SweepError::Key),
        });
        numbers.collect::<Result<_, _>>().map(Some)
    }
}

/// The quoted names of the key column and the vector column.
async fn columns(session: &Session, table: &TableName) -> Result<(String, String), SweepError> {
    let select = "SELECT column_name, kind, type FROM system_schema.columns \
                  WHERE keyspace_name = ? AND table_name = ?";
    let result = session.query_unpaged(select, (&table.keyspace, &table.table)).await;
    let rows = result.map_err(cql)?.into_rows_result().map_err(cql)?;
    let (mut keys, mut vectors) = (Vec::new(), Vec::new());
    for row in rows.rows::<(&str, &str, &str)>().map_err(cql)? {
        match row.map_err(cql)? {
            (name, "partition_key" | "clustering", _) => keys.push(quote(name)),
            (name, _, cql_type) if cql_type.starts_with("vector<") => vectors.push(quote(name)),
            _ => {}
        }
    }
    match (&keys[..], &vectors[..]) {
        ([key], [vector]) => Ok((key.clone(), vector.clone())),
        _ => Err(SweepError::Table(table.clone())),
    }
}

fn cql(error: impl std::error::Error + Send + Sync + 'static) -> SweepError {
    SweepError::Cql(error.into())
}
