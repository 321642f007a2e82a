//! A keyspace for one test. Statements call it `ks`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures::{StreamExt, stream};
use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use scylla::response::query_result::QueryResult;
use scylla::statement::Statement;

use super::{BACKGROUND, becomes, eventually};

pub(crate) struct Keyspace {
    pub(crate) name: String,
    pub(crate) session: Arc<Session>,
}

impl Keyspace {
    pub(super) async fn create(session: Arc<Session>) -> Self {
        static CREATED: AtomicU32 = AtomicU32::new(0);
        let name = format!("test{:03}", CREATED.fetch_add(1, Relaxed));
        let replication = "{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}";
        let keyspace = Self { name, session };
        keyspace
            .run(format!("CREATE KEYSPACE {} WITH replication = {replication}", keyspace.name))
            .await;
        keyspace
    }

    /// `ks.NAME` as the command line takes it.
    pub(crate) fn full(&self, name: &str) -> String {
        format!("{}.{name}", self.name)
    }

    pub(crate) async fn try_run(&self, cql: impl AsRef<str>) -> Result<QueryResult, String> {
        let cql = cql.as_ref().replace(" ks.", &format!(" {}.", self.name));
        self.session
            .query_unpaged(&*cql, ())
            .await
            .map_err(|error| format!("{error}\nin: {cql:.300}"))
    }

    pub(crate) async fn run(&self, cql: impl AsRef<str>) -> QueryResult {
        self.try_run(cql).await.unwrap_or_else(|error| panic!("{error}"))
    }

    /// Runs statements in any order, many at a time.
    pub(crate) async fn run_all(&self, statements: impl IntoIterator<Item = String>) {
        stream::iter(statements).for_each_concurrent(16, async |cql| _ = self.run(cql).await).await;
    }

    pub(crate) async fn select<R>(&self, cql: impl AsRef<str>) -> Result<Vec<R>, String>
    where
        R: for<'frame> DeserializeRow<'frame, 'frame>,
    {
        let result = self.try_run(cql).await?.into_rows_result().unwrap();
        Ok(result.rows().unwrap().map(Result::unwrap).collect())
    }

    /// Waits until every index that was asked for as SAI is built.
    pub(crate) async fn sai_built(&self) {
        let name = &self.name;
        let states = format!(
            "SELECT is_queryable FROM system_views.sai_column_indexes WHERE keyspace_name = '{name}'"
        );
        let all_built = |rows: Vec<(bool,)>| rows.iter().all(|&(built,)| built);
        becomes(Ok(true), async || self.select(&states).await.map(all_built)).await;
    }

    /// The `int`s that a search selects. The engine must have answered: the other ways leave a warning.
    pub(crate) async fn by_engine(&self, search: &str) -> Vec<i32> {
        let result = self.run(search).await;
        assert_eq!(result.warnings().collect::<Vec<_>>(), [""; 0], "{search}");
        let rows = result.into_rows_result().unwrap();
        rows.rows::<(i32,)>().unwrap().map(|row| row.unwrap().0).collect()
    }

    /// What `TRACING ON` shows of a statement, once all of it has been written.
    pub(crate) async fn trace(&self, cql: &str) -> String {
        let mut statement = Statement::new(cql.replace(" ks.", &format!(" {}.", self.name)));
        statement.set_tracing(true);
        let result = self.session.query_unpaged(statement, ()).await.unwrap();
        let id = result.tracing_id().unwrap();
        let trace = eventually(async || self.session.get_tracing_info(&id).await).await;
        trace.events.into_iter().filter_map(|event| event.activity).collect::<Vec<_>>().join("\n")
    }

    /// The rows of a SELECT of one `int` column.
    pub(crate) async fn ints(&self, cql: impl AsRef<str>) -> Result<Vec<i32>, String> {
        Ok(self.select(cql).await?.into_iter().map(|(value,)| value).collect())
    }
}

impl Drop for Keyspace {
    /// Dropping the indexes ends their polling. Dropping the tables too would be slow.
    fn drop(&mut self) {
        let (name, session) = (self.name.clone(), self.session.clone());
        BACKGROUND.spawn(async move {
            let list = "SELECT index_name FROM system_schema.indexes WHERE keyspace_name = ?";
            let indexes =
                session.query_unpaged(list, (&name,)).await.ok()?.into_rows_result().ok()?;
            for (index,) in indexes.rows::<(String,)>().ok()?.flatten().collect::<Vec<_>>() {
                let drop = format!("DROP INDEX {name}.{}", pilotfish_model::quote(&index));
                session.query_unpaged(drop, ()).await.ok()?;
            }
            Some(())
        });
    }
}
