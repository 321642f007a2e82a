//! Peers that are absent, slow, busy, building or of another set.

use std::time::Duration;

use pilotfish_actors::NodeStatus;
use pilotfish_http_api::Threads;

use super::link::{EVERYTHING, SEARCHES};
use super::*;
use crate::support::ANY_PORT;

/// The first node needs one of the other two.
const REPLICAS: [&str; 3] = ["0/2", "1/2", "1/2"];

async fn until_refused(node: &Api, words: &[&str]) {
    eventually(async || {
        let answer = node.post(ANN, &everything()).await;
        answer.assert(503, "");
        words.iter().all(|word| answer.body.contains(word))
    })
    .await;
}

#[tokio::test]
async fn coordinators_are_sent_elsewhere_until_every_shard_has_served() {
    let set = Set::with(&["0/2", "1/2"], |_| ServerConfig::default()).await;
    let (node, late) = (&set.nodes[0], &set.nodes[1]);
    node.serve(points());
    until_refused(node, &["NODE_BOOTSTRAPPING", "shard 1/2", "cannot be reached"]).await;

    late.directory.set_node_status(NodeStatus::Bootstrapping);
    set.connect();
    until_refused(node, &["NODE_BOOTSTRAPPING", "shard 1/2", "no vector index"]).await;
    node.get("/api/v1/status").await.assert(200, "BOOTSTRAPPING");
    node.get("/readyz").await.assert(503, "");

    late.serve(points());
    late.directory.set_node_status(NodeStatus::Serving);
    eventually(async || node.get("/readyz").await.status == 200).await;
    assert_whole(node).await;
}

#[tokio::test]
async fn a_dead_replica_is_passed_over_and_a_missing_shard_is_an_error() {
    let set = Set::serving(&REPLICAS).await;
    let node = &set.nodes[0];
    set.links[1].lead_to(None);
    for _ in 0..10 {
        assert_whole(node).await;
    }

    set.links[2].lead_to(None);
    let refusal = node.post(ANN, &everything()).await;
    refusal.assert(503, "SHARD_MISSING");
    refusal.assert(503, "shard 1/2 is unavailable");
    set.links[1..].iter().for_each(|link| refusal.assert(503, &link.address.to_string()));
    eventually(async || metric(node, "pilotfish_shards_missing").await == 1).await;
    let overview = node.get("/api/v1/overview").await;
    overview.assert(200, "shard 1/2 is unavailable");
    overview.assert(200, "leave out shard 1/2");
    node.get("/api/v1/indexes/shop/points/status").await.assert(200, "INITIALIZING");
    // The coordinator keeps calling, for the message and for the searches that need no more.
    node.get("/api/v1/status").await.assert(200, "SERVING");
    node.post(ANN, &just(row_of("0/2"))).await.assert(200, "");

    set.connect();
    assert_whole(node).await;
}

#[tokio::test]
async fn a_replica_that_answers_probes_but_no_search_holds_up_none() {
    let set = Set::serving(&REPLICAS).await;
    set.links[1].hold(SEARCHES);
    for _ in 0..10 {
        assert_whole(&set.nodes[0]).await;
    }
    assert!(metric(&set.nodes[0], "pilotfish_shard_hedges_total").await > 0);
    assert_eq!(parts_answered(&set.nodes[2]).await, 10);

    set.links[1].release();
    let before = set.links[1].search_connections();
    eventually(async || {
        assert_whole(&set.nodes[0]).await;
        set.links[1].search_connections() > before
    })
    .await;
}

#[tokio::test]
async fn a_replica_in_reserve_does_not_race_one_that_is_only_slow() {
    let set = Set::serving(&REPLICAS).await;
    set.nodes[2].directory.drain();
    // The replicas take turns until a probe has told of it.
    eventually(async || {
        let before = parts_answered(&set.nodes[1]).await;
        for _ in 0..4 {
            assert_whole(&set.nodes[0]).await;
        }
        parts_answered(&set.nodes[1]).await == before + 4
    })
    .await;

    set.links[1].hold(SEARCHES);
    let mut search = std::pin::pin!(assert_whole(&set.nodes[0]));
    let twice_the_longest_hedge = Duration::from_secs(1);
    assert!(tokio::time::timeout(twice_the_longest_hedge, &mut search).await.is_err());
    set.links[1].lead_to(None);
    search.await;
}

#[tokio::test]
async fn another_servers_empty_answer_is_not_taken_for_a_shard_without_matches() {
    let set = Set::serving(&["0/2", "1/2"]).await;
    let listener = tokio::net::TcpListener::bind(ANY_PORT).await.unwrap();
    set.links[1].lead_to(Some(listener.local_addr().unwrap()));
    let stub = axum::serve(listener, axum::Router::new().fallback(async |_: String| ()));
    tokio::select! {
        _ = stub.into_future() => panic!("the stub ended"),
        () = until_refused(&set.nodes[0], &["SHARD_MISSING", "not a list of rows"]) => {}
    }
}

#[tokio::test]
async fn a_node_that_is_building_asks_a_replica_of_its_own_shard() {
    let set = Set::serving(&REPLICAS).await;
    set.nodes[1].discover(&points());
    assert_whole(&set.nodes[1]).await;
    let mut unfiltered = restricted(json!({"type": ">", "lhs": "id", "rhs": 3}));
    unfiltered["filter"]["allow_filtering"] = json!(false);
    set.nodes[1].post(ANN, &unfiltered).await.assert(400, "ALLOW FILTERING");

    set.nodes[2].discover(&points());
    until_refused(&set.nodes[1], &["INDEX_BUILDING"]).await;
}

#[tokio::test]
async fn a_node_that_is_building_goes_on_asking_a_replica_that_has_just_failed() {
    let set = Set::serving(&["0/1", "0/1"]).await;
    set.nodes[0].discover(&points());
    // These indexes have no log to catch up with.
    let fresh = json!({"vector": [1, 0], "fresh": true});
    set.nodes[0].post(ANN, &fresh).await.assert(503, "");
    assert_whole(&set.nodes[0]).await;
}

#[tokio::test]
async fn a_frozen_shard_ends_the_search_that_waits_for_it() {
    let set = Set::serving(&["0/2", "1/2"]).await;
    set.links[1].hold(EVERYTHING);
    set.nodes[0].post(ANN, &everything()).await.assert(503, "it does not answer");
    set.links[1].release();
    eventually(async || set.nodes[0].post(ANN, &everything()).await.status == 200).await;
}

#[tokio::test]
async fn a_replica_that_is_building_is_passed_over_and_a_shard_that_is_says_so() {
    let set = Set::serving(&REPLICAS).await;
    set.nodes[1].discover(&points());
    for _ in 0..4 {
        assert_whole(&set.nodes[0]).await;
    }
    set.nodes[2].discover(&points());
    until_refused(&set.nodes[0], &["INDEX_BUILDING", "shard 1/2", "0.0% built"]).await;
    let status = async || set.nodes[0].get("/api/v1/indexes/shop/points/status").await.json();
    eventually(async || status().await["build_progress"] == 50.0).await;
    assert_ne!(status().await["status"], "SERVING");
}

#[tokio::test]
async fn a_draining_node_turns_coordinators_away_but_not_its_peers() {
    let set = Set::serving(&["0/2", "1/2"]).await;
    set.nodes[1].directory.drain();
    set.nodes[1].post(ANN, &everything()).await.assert(503, "NODE_BOOTSTRAPPING");
    assert_whole(&set.nodes[0]).await;
}

#[tokio::test]
async fn nodes_that_disagree_on_the_number_of_shards_refuse_each_other() {
    let set = Set::with(&["0/2", "1/3", "0/1"], |_| ServerConfig::default()).await;
    set.serve(points);
    set.connect();
    until_refused(&set.nodes[0], &["holds shard 1/3", "holds shard 0/1", "the same N"]).await;
    until_refused(&set.nodes[1], &["holds shard 0/2", "the same N"]).await;
}

#[tokio::test]
async fn an_address_that_passes_to_another_shard_gives_no_row_twice() {
    let set = Set::serving(&["0/3", "1/3", "2/3"]).await;
    // No probe can tell of the change.
    set.links[1].hold("GET /api/v1/shard ");
    set.links[1].lead_to(Some(set.nodes[2].server.address()));
    until_refused(&set.nodes[0], &["holds shard 2/3, and was asked for 1/3"]).await;
}

#[tokio::test]
async fn nodes_that_disagree_on_the_indexs_version_refuse_each_other() {
    let set = Set::serving(&REPLICAS).await;
    let other = || points().option("index_version", "e3a1f7a0-4c2d-11ee-be56-0242ac120002");
    set.nodes[1].serve(other());
    for _ in 0..4 {
        assert_whole(&set.nodes[0]).await;
    }
    until_refused(&set.nodes[1], &["SHARD_MISSING", "another version of index shop.points"]).await;
    set.nodes[1].get("/api/v1/overview").await.assert(200, "leave out shard 0/2");
}

#[tokio::test]
async fn a_search_is_fresh_on_every_shard_if_the_node_that_takes_it_says_so() {
    let set = Set::serving(&["0/2", "1/2"]).await;
    let mut fresh = points();
    fresh.settings.fresh = true;
    set.nodes[0].serve(fresh);
    // These indexes have no log to catch up with.
    let refusal = set.nodes[0].post(ANN, &just(row_of("1/2"))).await;
    refusal.assert(503, "INDEX_BEHIND");
    refusal.assert(503, "shard 1/2");
}

#[tokio::test]
async fn full_nodes_that_wait_for_each_other_still_answer_each_other() {
    let threads = Threads { max_searches: 1, ..Threads::default() };
    let set = Set::with(&["0/2", "1/2"], |_| ServerConfig { threads, ..Default::default() }).await;
    set.form().await;
    set.links.iter().for_each(|link| link.hold(SEARCHES));
    let overload = async {
        eventually(async || set.links.iter().all(|link| link.holding() == 1)).await;
        for node in &set.nodes {
            node.post(ANN, &everything()).await.assert(429, "too many searches");
        }
        set.links.iter().for_each(Link::release);
    };
    tokio::join!(assert_whole(&set.nodes[0]), assert_whole(&set.nodes[1]), overload);
}
