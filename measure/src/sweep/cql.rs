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
    /// Prepares a search of `vector_column` that selects `key_column`.
    pub async fn new<'a>(
        session: Session,
        (table, key_column, vector_column): (&TableName, &str, &str),
        queries: impl Iterator<Item = &'a [f32]>,
        limit: usize,
    ) -> Result<Self, SweepError> {
        let queries = queries.map(<[f32]>::to_vec).collect();
        let (table, key, vector) = (table.quoted(), quote(key_column), quote(vector_column));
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

    async fn search(&self, (): &mut (), query: usize) -> Result<Option<Vec<i64>>, SweepError> {
        let result = self.session.execute_unpaged(&self.select, (&self.queries[query],)).await;
        let rows = result.map_err(cql)?.into_rows_result().map_err(cql)?;
        let numbers = rows.rows().map_err(cql)?.map(|row| match row.map_err(cql)? {
            (CqlValue::Int(number),) => Ok(number.into()),
            (CqlValue::BigInt(number),) => Ok(number),
            _ => Err(SweepError::Key),
        });
        numbers.collect::<Result<_, _>>().map(Some)
    }
}

fn cql(error: impl std::error::Error + Send + Sync + 'static) -> SweepError {
    SweepError::Cql(error.into())
}
