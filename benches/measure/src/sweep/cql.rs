//! Searches through the database, as applications do, and the plain reads that they are set beside.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{TableName, quote};
use rand::SeedableRng;
use rand::rngs::StdRng;
use scylla::client::session::Session;
use scylla::deserialize::row::ColumnIterator;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::statement::Consistency;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlValue;
use tokio::task::JoinSet;

use super::{SweepError, Target};
use crate::Queries;

/// How many rows take the writes that go on beside a measurement.
const REWRITTEN_ROWS: usize = 1000;

/// A table with one vector column, a vector index of any class, and row numbers for keys.
pub struct CqlTable {
    session: Session,
    /// The names of the table, its key and its vector column, quoted.
    name: String,
    key: String,
    vector: String,
    has_wide_key: bool,
}

/// One statement, with its values for each query. Its clients share the driver's connections.
pub struct CqlTarget {
    table: Arc<CqlTable>,
    select: PreparedStatement,
    values: Values,
}

enum Values {
    Vectors(Vec<Vec<f32>>),
    Keys(Vec<Vec<CqlValue>>),
}

impl CqlTable {
    /// Looks up the table's columns.
    pub async fn open(session: Session, table: &TableName) -> Result<Arc<Self>, SweepError> {
        let select = "SELECT column_name, kind, type FROM system_schema.columns \
                      WHERE keyspace_name = ? AND table_name = ?";
        let result = session.query_unpaged(select, (&table.keyspace, &table.table)).await;
        let rows = result.map_err(cql)?.into_rows_result().map_err(cql)?;
        let (mut keys, mut vectors) = (Vec::new(), Vec::new());
        for row in rows.rows::<(&str, &str, &str)>().map_err(cql)? {
            match row.map_err(cql)? {
                (name, "partition_key" | "clustering", of) => keys.push((quote(name), of)),
                (name, _, of) if of.starts_with("vector<") => vectors.push(quote(name)),
                _ => {}
            }
        }
        match (&keys[..], &vectors[..]) {
            ([(key, of @ ("int" | "bigint"))], [vector]) => Ok(Arc::new(Self {
                name: table.quoted(),
                key: key.clone(),
                vector: vector.clone(),
                has_wide_key: *of == "bigint",
                session,
            })),
            ([_], [_]) => Err(SweepError::Key),
            _ => Err(SweepError::Table(table.clone())),
        }
    }

    /// A search that selects the key and these columns. `options` is CQL: the map of `ann_options`.
    pub async fn search(
        self: &Arc<Self>,
        queries: &Queries,
        columns: &[String],
        limit: usize,
        options: Option<&str>,
    ) -> Result<CqlTarget, SweepError> {
        let options = options.map(|map| format!("WITH ann_options = {map}")).unwrap_or_default();
        let rest = format!("ORDER BY {} ANN OF ? LIMIT {limit} {options}", self.vector);
        let vectors = queries.vectors.rows().map(<[f32]>::to_vec).collect();
        self.target(columns, &rest, Values::Vectors(vectors)).await
    }

    /// A plain SELECT of the key and these columns. For each query it reads `count` random rows.
    pub async fn read(
        self: &Arc<Self>,
        queries: &Queries,
        columns: &[String],
        count: usize,
    ) -> Result<CqlTarget, SweepError> {
        let (rows, mut random) = (queries.rows, StdRng::seed_from_u64(0));
        let draw = |_| rand::seq::index::sample(&mut random, rows, count.min(rows));
        let keys = |numbers: rand::seq::index::IndexVec| {
            numbers.iter().map(|it| self.key_of(it)).collect()
        };
        let keys = queries.vectors.rows().map(draw).map(keys).collect();
        self.target(columns, &format!("WHERE {} IN ?", self.key), Values::Keys(keys)).await
    }

    /// Writes rows' vectors again as they are, at this rate, until a write fails.
    pub async fn rewrite(self: Arc<Self>, rate: u32) -> Result<Infallible, SweepError> {
        let Self { session, name, key, vector, .. } = &*self;
        let select = format!("SELECT {vector}, {key} FROM {name} LIMIT {REWRITTEN_ROWS}");
        let rows = session.query_unpaged(select, ()).await.map_err(cql)?;
        let rows = rows.into_rows_result().map_err(cql)?;
        let rows = rows.rows::<(Vec<f32>, CqlValue)>().map_err(cql)?;
        let rows: Vec<_> = rows.collect::<Result<_, _>>().map_err(cql)?;
        let update = format!("UPDATE {name} SET {vector} = ? WHERE {key} = ?");
        let update = session.prepare(update).await.map_err(cql)?;
        let (mut ticks, mut writes) =
            (tokio::time::interval(Duration::from_secs(1) / rate), JoinSet::new());
        for row in rows.into_iter().cycle() {
            ticks.tick().await;
            let (table, update) = (self.clone(), update.clone());
            writes
                .spawn(async move { table.session.execute_unpaged(&update, row).await.map(drop) });
            while let Some(done) = writes.try_join_next() {
                done.map_err(cql)?.map_err(cql)?;
            }
        }
        std::future::pending().await
    }

    async fn target(
        self: &Arc<Self>,
        columns: &[String],
        rest: &str,
        values: Values,
    ) -> Result<CqlTarget, SweepError> {
        let others: String = columns.iter().map(|name| format!(", {}", quote(name))).collect();
        let select = format!("SELECT {}{others} FROM {} {rest}", self.key, self.name);
        let mut select = self.session.prepare(select).await.map_err(cql)?;
        // The only level that Cassandra's built-in index takes.
        select.set_consistency(Consistency::LocalOne);
        Ok(CqlTarget { table: self.clone(), select, values })
    }

    fn key_of(&self, row: usize) -> CqlValue {
        if self.has_wide_key { CqlValue::BigInt(row as i64) } else { CqlValue::Int(row as i32) }
    }
}

impl Target for CqlTarget {
    type Connection = ();

    async fn connect(&self) -> Result<(), SweepError> {
        Ok(())
    }

    async fn search(&self, (): &mut (), query: usize) -> Result<Option<Vec<u32>>, SweepError> {
        let session = &self.table.session;
        let result = match &self.values {
            Values::Vectors(all) => session.execute_unpaged(&self.select, (&all[query],)).await,
            Values::Keys(all) => session.execute_unpaged(&self.select, (&all[query],)).await,
        };
        let rows = match result {
            Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(
                DbError::Overloaded,
                _,
            ))) => {
                return Ok(None);
            }
            result => result.map_err(cql)?.into_rows_result().map_err(cql)?,
        };
        let numbers = rows.rows::<ColumnIterator>().map_err(cql)?.map(|row| {
            let key = row.map_err(cql)?.next().transpose().map_err(cql)?.and_then(|it| it.slice);
            let bytes = key.ok_or(SweepError::Key)?.as_slice();
            let number = bytes.iter().fold(0, |high, &byte| high << 8 | u64::from(byte));
            u32::try_from(number).or(Err(SweepError::Key))
        });
        numbers.collect::<Result<_, _>>().map(Some)
    }
}

fn cql(error: impl std::error::Error + Send + Sync + 'static) -> SweepError {
    SweepError::Cql(error.into())
}
