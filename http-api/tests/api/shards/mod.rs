//! Sets of shards, whose nodes call one another through links that the tests control.

mod failures;
mod guards;
mod link;
mod searching;
mod text;

use pilotfish_actors::{Directory, Shard};
use pilotfish_http_api::{Peers, ServerConfig};
use serde_json::{Value, json};

use self::link::Link;
use crate::support::{ANN, Api, Index, eventually};

const ROWS: i32 = 30;

/// Its nodes and links go by the same numbers.
struct Set {
    nodes: Vec<Api>,
    links: Vec<Link>,
}

impl Set {
    /// Nodes that hold these shards and have no index yet. Each has all, itself too, as its peers.
    async fn with(shards: &[&str], config: impl Fn(usize) -> ServerConfig) -> Self {
        let mut set = Self { nodes: Vec::new(), links: Vec::new() };
        for _ in shards {
            set.links.push(Link::new().await);
        }
        for (at, shard) in shards.iter().enumerate() {
            let config = config(at);
            let scheme = if config.tls.is_some() { "https" } else { "http" };
            let url = |link: &Link| format!("{scheme}://{}", link.address).parse().unwrap();
            let peers = Peers { urls: set.links.iter().map(url).collect(), ..config.peers };
            let directory = Directory::of_shard(shard.parse().unwrap());
            set.nodes.push(Api::of(ServerConfig { peers, ..config }, directory));
        }
        set
    }

    /// The same, once all serve `shop.points` and know that of one another.
    async fn serving(shards: &[&str]) -> Self {
        let set = Self::with(shards, |_| ServerConfig::default()).await;
        set.form().await;
        set
    }

    async fn form(&self) {
        self.serve(points);
        self.connect();
        for node in &self.nodes {
            eventually(async || {
                let overview = node.get("/api/v1/overview").await.json();
                let nodes = overview["nodes"].as_array().unwrap();
                nodes.len() == self.nodes.len() && nodes.iter().all(|it| it["status"] == "SERVING")
            })
            .await;
        }
    }

    fn serve(&self, index: impl Fn() -> Index) {
        self.nodes.iter().for_each(|node| node.serve(index()));
    }

    fn connect(&self) {
        for (link, node) in self.links.iter().zip(&self.nodes) {
            link.lead_to(Some(node.server.mutual_address().unwrap_or(node.server.address())));
        }
    }
}

/// `shop.points`, whose rows are ever further from `[1, 0]`.
fn points() -> Index {
    filled(Index::new("points", &[("id", "int")]))
}

fn filled(index: Index) -> Index {
    (0..ROWS).fold(index, |index, id| index.row(json!({"id": id}), &[1.0, id as f32]))
}

/// A search whose answer needs every shard.
fn everything() -> Value {
    json!({"vector": [1, 0], "limit": 1000})
}

fn restricted(restriction: Value) -> Value {
    let filter = json!({"restrictions": [restriction], "allow_filtering": true});
    json!({"vector": [1, 0], "limit": 1000, "filter": filter})
}

fn just(id: i32) -> Value {
    restricted(json!({"type": "==", "lhs": "id", "rhs": id}))
}

/// A row of `shop.points` that this shard holds.
fn row_of(shard: &str) -> i32 {
    let shard: Shard = shard.parse().unwrap();
    (0..ROWS).find(|id| shard.owner_of([&id.to_be_bytes()[..]]) == shard).unwrap()
}

async fn assert_whole(node: &Api) {
    let answer = node.post(ANN, &everything()).await;
    answer.assert(200, "");
    assert_eq!(answer.json()["primary_keys"]["id"], json!(Vec::from_iter(0..ROWS)));
}

async fn metric(node: &Api, name: &str) -> u64 {
    let text = node.get("/metrics").await.body;
    text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
}

async fn parts_answered(node: &Api) -> u64 {
    metric(node, "pilotfish_shard_searches_total").await
}
