//! A set of services that are one another's peers.

use std::ops::Index;

use tempfile::TempDir;

use super::{Service, free_port};

/// Of N shards, node K holds shard K modulo N. Each keeps its snapshots through a restart.
pub(crate) struct Shards {
    db: String,
    count: usize,
    ports: Vec<u16>,
    flags: Vec<String>,
    nodes: Vec<Option<Service>>,
    data: TempDir,
}

impl Shards {
    /// One node for each shard, which no coordinator calls.
    pub(crate) async fn start(db: &str, count: usize, flags: &[&str]) -> Self {
        let ports: Vec<_> = (0..count).map(|_| free_port()).collect();
        Self::start_on(&ports, db, count, flags).await
    }

    /// One node for each port. Returns when all serve.
    pub(crate) async fn start_on(ports: &[u16], db: &str, count: usize, flags: &[&str]) -> Self {
        let mut set = Self {
            db: db.to_owned(),
            count,
            ports: ports.to_vec(),
            flags: flags.iter().map(ToString::to_string).collect(),
            nodes: ports.iter().map(|_| None).collect(),
            data: TempDir::new().unwrap(),
        };
        for node in 0..ports.len() {
            set.start_node(node).await;
        }
        for node in set.nodes() {
            node.serving().await;
        }
        set
    }

    pub(crate) async fn start_node(&mut self, node: usize) {
        let shard = format!("{}/{}", node % self.count, self.count);
        let peers: Vec<_> = self.ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let (peers, data) = (peers.join(","), self.data.path().join(node.to_string()));
        let mut flags = vec!["--shard", &shard, "--peers", &peers];
        flags.extend(["--data-dir", data.to_str().unwrap()]);
        flags.extend(self.flags.iter().map(String::as_str));
        self.nodes[node] = Some(Service::start_on(self.ports[node], &self.db, &flags).await);
    }

    /// Hands a node over, to be stopped or killed.
    pub(crate) fn take(&mut self, node: usize) -> Service {
        self.nodes[node].take().unwrap()
    }

    /// Nodes that are started from now on take the ring to be cut into this many shards.
    pub(crate) fn recut(&mut self, count: usize) {
        self.count = count;
        self.ports.truncate(count);
    }

    /// Those that run.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Service> {
        self.nodes.iter().flatten()
    }
}

impl Index<usize> for Shards {
    type Output = Service;

    fn index(&self, node: usize) -> &Service {
        self.nodes[node].as_ref().unwrap()
    }
}
