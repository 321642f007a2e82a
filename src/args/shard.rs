//! The settings of a node that holds one shard of every index.

use std::path::PathBuf;

use pilotfish_actors::Shard;
use pilotfish_http_api::Peers;
use reqwest::Url;

use super::values;

#[derive(clap::Args)]
#[command(next_help_heading = "Shards")]
pub(crate) struct ShardArgs {
    /// Hold only shard I of N, counted from 0 [default: every row]
    #[arg(long, env = "PILOTFISH_SHARD", value_name = "I/N", requires = "peers")]
    shard: Option<Shard>,

    /// Every node of every shard, separated by commas; this one may be among them
    #[arg(long, env = "PILOTFISH_PEERS", value_name = "URL", value_delimiter = ',')]
    #[arg(value_parser = values::service_url, requires = "shard")]
    peers: Vec<Url>,

    /// The authorities that sign the peers' certificates, in PEM [default: the system's]
    #[arg(long, env = "PILOTFISH_PEER_CA_FILE", value_name = "FILE", requires = "peers")]
    peer_ca_file: Option<PathBuf>,
}

impl ShardArgs {
    pub(crate) fn config(self) -> (Shard, Peers) {
        (self.shard.unwrap_or_default(), Peers { urls: self.peers, authorities: self.peer_ca_file })
    }
}
