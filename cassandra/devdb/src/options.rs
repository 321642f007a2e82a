//! What a caller can choose about a node.

use std::net::Ipv4Addr;
use std::path::PathBuf;

/// How to start a node.
#[derive(Clone, Debug)]
pub struct Options {
    /// Holds the node's data, configuration and logs. Created if missing.
    pub dir: PathBuf,
    /// The node serves CQL at this port, on `127.0.0.1` unless it is a [`Member`] of a cluster.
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
    /// Makes the node one of a cluster.
    pub member: Option<Member>,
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
            member: None,
        }
    }

    pub(crate) fn address(&self) -> Ipv4Addr {
        Ipv4Addr::new(127, 0, 0, self.member.map_or(1, |member| member.number))
    }
}

/// A node's place in a cluster on loopback. Start the members one after another, from number 1,
/// all with the same ports. They take random tokens, and lower no replication factor.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    /// The node listens on `127.0.0.<number>`. On macOS, add that address to `lo0` first.
    pub number: u8,
    /// The port on which the members talk to each other.
    pub storage_port: u16,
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
