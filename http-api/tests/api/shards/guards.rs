//! Calls between peers pass the same guards as any other.

use pilotfish_http_api::{Server, Token};
use tempfile::TempDir;

use super::*;
use crate::support::{ANY_PORT, Answer};
use crate::tls::Authority;

const TWO: [&str; 2] = ["0/2", "1/2"];

async fn overview_says(node: &Api, text: &str) {
    eventually(async || node.get("/api/v1/overview").await.body.contains(text)).await;
}

#[tokio::test]
async fn peers_show_their_own_certificates_and_take_up_new_ones() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let dirs = TWO.map(|_| TempDir::new().unwrap());
    let config = |at: usize| ServerConfig {
        tls: Some(old.install(&dirs[at])),
        peers: Peers { authorities: Some(dirs[at].path().join("ca.pem")), ..Peers::default() },
        ..ServerConfig::default()
    };
    // The links lead to the mTLS ports.
    let set = Set::with(&TWO, config).await;
    set.form().await;
    let search = async |authority: &Authority| {
        let url = format!("https://{}{ANN}", set.nodes[0].server.address());
        Answer::to(authority.client(None).post(url).json(&everything())).await
    };
    assert_eq!(search(&old).await.json()["primary_keys"]["id"], json!(Vec::from_iter(0..ROWS)));
    let part = "/api/v1/shard/indexes/shop/points/ann";
    set.nodes[1].post(part, &everything()).await.assert(403, "https://");

    new.install(&dirs[1]);
    set.nodes[1].server.reload_certificates();
    set.connect();
    overview_says(&set.nodes[0], "invalid peer certificate").await;
    search(&old).await.assert(503, "SHARD_MISSING");

    new.install(&dirs[0]);
    eventually(async || metric(&set.nodes[0], "pilotfish_shards_missing").await == 0).await;
    set.nodes[0].server.reload_certificates();
    search(&new).await.assert(200, "distances");
}

#[test]
fn a_node_with_a_certificate_calls_no_peer_in_clear_text() {
    let dir = TempDir::new().unwrap();
    let config = ServerConfig {
        listen: ANY_PORT,
        tls: Some(Authority::new("ours").install(&dir)),
        peers: Peers {
            urls: vec![format!("http://{ANY_PORT}").parse().unwrap()],
            authorities: None,
        },
        ..ServerConfig::default()
    };
    let refusal = Server::start(config, Directory::default()).err().unwrap().to_string();
    assert!(refusal.contains("with https://"), "{refusal}");
}

#[tokio::test]
async fn a_peer_on_another_machine_needs_the_token_for_all_but_searches() {
    let tokens = ["0123456789abcdef", "0123456789abcdef", "another-token-altogether"];
    let config =
        |at: usize| ServerConfig { token: Token::new(tokens[at]).ok(), ..Default::default() };
    let set = Set::with(&["0/2", "1/2", "0/2"], config).await;
    set.form().await;
    set.links.iter().for_each(Link::act_as_proxy);
    let explain = format!("/api/v1/indexes/shop/points/explain?key={}", row_of("1/2"));

    let (trusted, stranger) = (&set.nodes[0], &set.nodes[2]);
    assert_eq!(trusted.get("/api/v1/overview").await.json()["indexes"][0]["count"], ROWS);
    // It is admitted, to an index that has no table to read.
    trusted.get(&explain).await.assert(503, "the index is starting");

    assert_whole(stranger).await;
    stranger.get(&explain).await.assert(503, "needs the service's token");
    let overview = stranger.get("/api/v1/overview").await;
    overview.assert(200, "needs the service's token");
    overview.assert(200, "leave out shard 1/2");
}

#[tokio::test]
async fn a_peer_that_is_not_on_the_allow_list_is_told_so() {
    let config = |at: usize| ServerConfig {
        allow: vec![["127.0.0.0/8", "192.0.2.0/24"][at].parse().unwrap()],
        ..ServerConfig::default()
    };
    let set = Set::with(&TWO, config).await;
    set.serve(points);
    set.connect();
    overview_says(&set.nodes[0], "--allow").await;
    set.nodes[0].post(ANN, &everything()).await.assert(503, "--allow");
}
