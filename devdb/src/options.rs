//! What a caller can choose about a node.

use std::path::PathBuf;

/// How to start a node.
#[derive(Clone, Debug)]
pub struct Options {
    /// Holds the node's data, configuration and logs. Created if missing.
    pub dir: PathBuf,
    /// The node serves CQL on `127.0.0.1` at this port.
    pub cql_port: u16,
    /// Where the coordinator sends searches, as `http(s)://host:port`.
    pub engine_uris: Vec<String>,
    /// The trade between starting fast and running well.
    pub profile: Profile,
    /// Require a login and check permissions. The first login is `cassandra`, password `cassandra`.
    pub logins: bool,
    /// Java system properties, such as `("pilotfish.streams", "256")`. They override the defaults.
    pub properties: Vec<(String, String)>,
    /// Keys of `cassandra.yaml` with their values in YAML. They override the defaults.
    pub yaml: Vec<(String, String)>,
}

impl Options {
    /// A [`Profile::Dev`] node without logins, aimed at an engine on the default address.
    pub fn new(dir: impl Into<PathBuf>, cql_port: u16) -> Self {
        Self {
            dir: dir.into(),
            cql_port,
            engine_uris: vec!["http://127.0.0.1:6080".to_owned()],
            profile: Profile::Dev,
            logins: false,
            properties: Vec::new(),
            yaml: Vec::new(),
        }
    }
}

/// The trade between starting fast and running well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Durable and fit for benchmarks: a 2 GB heap and the optimising compiler.
    Dev,
    /// Quick to start, with a 384 MB heap. The schema survives [`Node::stop`](crate::Node::stop),
    /// but it survives a kill only if [`Options::yaml`] sets `commitlog_sync`: use `batch` to keep
    /// every acknowledged write too.
    Test,
}
