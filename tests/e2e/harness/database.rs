//! A Cassandra node with the plugin.

use std::sync::Arc;

use pilotfish_devdb::{Node, Options, Profile};
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use tempfile::TempDir;

use super::service::Janitor;
use super::{Keyspace, Service, eventually, free_port};

pub(crate) struct Database {
    pub(crate) session: Arc<Session>,
    /// Where its coordinator sends searches.
    service_port: u16,
    options: Options,
    node: Option<Node>,
    _janitor: Janitor,
    _dir: TempDir,
}

impl Database {
    /// A node that stands in for ScyllaDB, whose coordinator hides no fault of the engine.
    pub(crate) async fn start(adjust: impl FnOnce(&mut Options)) -> Self {
        let dir = TempDir::with_prefix("pilotfish-e2e-").unwrap();
        let service_port = free_port();
        let properties = [
            ("dialect", "scylladb"),
            ("first_stream_set_age_ms", "86400000"),
            ("stream_set_delay_ms", "0"),
            ("protect_indexed_columns", "false"),
            ("sai_as_vector_index", "true"),
        ];
        let mut options = Options {
            profile: Profile::Test,
            engine_uris: vec![format!("http://127.0.0.1:{service_port}")],
            properties: properties
                .map(|(name, to)| (format!("pilotfish.{name}"), to.into()))
                .into(),
            ..Options::new(dir.path(), free_port())
        };
        adjust(&mut options);
        let node = Some(Node::start(&options).await.unwrap());
        let session = connect(&options).await;
        Self {
            session,
            service_port,
            options,
            node,
            _janitor: Janitor::of_dir(dir.path()),
            _dir: dir,
        }
    }

    /// A node in the plugin's default dialect, as applications of Cassandra meet it. It gives up
    /// refilling early, so that small tables reach the exact scan too.
    pub(crate) async fn in_default_dialect(adjust: impl FnOnce(&mut Options)) -> Self {
        Self::start(|options| {
            options.properties = [("sai_as_vector_index", "true"), ("max_candidates", "16")]
                .map(|(name, to)| (format!("pilotfish.{name}"), to.into()))
                .into();
            adjust(options);
        })
        .await
    }

    /// A node that stands in for an older release of ScyllaDB.
    pub(crate) async fn of_release(release: &str, adjust: impl FnOnce(&mut Options)) -> Self {
        Self::start(|options| {
            options.properties.push(("pilotfish.scylladb_release".into(), release.into()));
            adjust(options);
        })
        .await
    }

    /// One that keeps every acknowledged write through a kill.
    pub(crate) async fn durable() -> Self {
        Self::start(|options| options.yaml.push(("commitlog_sync".into(), "batch".into()))).await
    }

    /// `host:port` for CQL.
    pub(crate) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port())
    }

    pub(crate) fn port(&self) -> u16 {
        self.options.cql_port
    }

    /// Starts the service that the coordinator calls.
    pub(crate) async fn serve(&self, flags: &[&str]) -> Service {
        self.serve_from(&self.address(), flags).await
    }

    /// The same, reading the database at another address, such as a proxy's.
    pub(crate) async fn serve_from(&self, address: &str, flags: &[&str]) -> Service {
        Service::start_on(self.service_port, address, flags).await
    }

    pub(crate) async fn keyspace(&self) -> Keyspace {
        Keyspace::create(self.session.clone()).await
    }

    pub(crate) async fn kill(&mut self) {
        self.node.take().unwrap().kill().await.unwrap();
    }

    pub(crate) async fn start_again(&mut self) {
        self.node = Some(Node::start(&self.options).await.unwrap());
        eventually(async || self.session.query_unpaged("SELECT key FROM system.local", ()).await)
            .await;
    }
}

async fn connect(options: &Options) -> Arc<Session> {
    let builder = SessionBuilder::new()
        .known_node(format!("127.0.0.1:{}", options.cql_port))
        .user("cassandra", "cassandra")
        .fetch_schema_metadata(false)
        .auto_await_schema_agreement(false);
    Arc::new(builder.build().await.unwrap())
}
