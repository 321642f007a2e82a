//! What the routes say as the service starts, serves and stops.

use pilotfish_actors::NodeStatus;
use pilotfish_http_api::ServerConfig;
use serde_json::json;

use crate::support::{ANN, Answer, Api, Index};

const POINTS: &str = "/api/v1/indexes/shop/points";

async fn search(api: &Api) -> Answer {
    api.post(ANN, &json!({"vector": [1, 0]})).await
}

#[tokio::test]
async fn no_index_is_unknown_before_the_schema_has_been_read() {
    let api = Api::start();
    for (status, word) in [
        (NodeStatus::Initializing, "INITIALIZING"),
        (NodeStatus::ConnectingToDb, "CONNECTING_TO_DB"),
    ] {
        api.directory.set_node_status(status);
        assert_eq!(api.get("/api/v1/status").await.json(), word);
        for answer in
            [search(&api).await, api.get(POINTS).await, api.get(&format!("{POINTS}/status")).await]
        {
            answer.assert(503, r#""reason":"NODE_BOOTSTRAPPING""#);
        }
        api.get("/healthz").await.assert(200, "ok");
        api.get("/readyz").await.assert(503, "starting");
    }
    api.directory.set_node_status(NodeStatus::Serving);
    search(&api).await.assert(404, "no vector index shop.points");
    api.get("/readyz").await.assert(200, "ok");
}

#[tokio::test]
async fn an_index_being_built_sends_coordinators_elsewhere_only_while_the_node_starts() {
    let api = Api::start();
    api.discover(&Index::new("points", &[("id", "int")]));
    search(&api)
        .await
        .assert(503, r#"{"reason":"INDEX_BUILDING","message":"shop.points is 0.0% built"}"#);
    api.directory.set_node_status(NodeStatus::Bootstrapping);
    search(&api).await.assert(503, "NODE_BOOTSTRAPPING");
}

#[tokio::test]
async fn a_draining_node_sends_coordinators_elsewhere() {
    let api = Api::start();
    api.add_points();
    api.directory.drain();
    search(&api).await.assert(503, "NODE_BOOTSTRAPPING");
    assert_ne!(api.get("/api/v1/status").await.json(), "SERVING");
    api.get("/readyz").await.assert(503, "stopping");
}

#[tokio::test]
async fn on_request_only_a_search_of_an_unready_node_is_left_unanswered() {
    let api = Api::with(ServerConfig { closes_when_unready: true, ..ServerConfig::default() });
    let is_unanswered = async || {
        let request = api.client.post(api.url(ANN)).json(&json!({"vector": [1, 0]}));
        request.send().await.is_err_and(|error| !error.is_connect() && !error.is_timeout())
    };
    api.directory.set_node_status(NodeStatus::ConnectingToDb);
    assert!(is_unanswered().await);
    api.get("/readyz").await.assert(503, "starting");

    api.directory.set_node_status(NodeStatus::Serving);
    api.discover(&Index::new("points", &[("id", "int")]));
    search(&api).await.assert(503, "INDEX_BUILDING");
    api.add_points();
    search(&api).await.assert(200, "primary_keys");

    api.directory.drain();
    assert!(is_unanswered().await);
    assert_ne!(api.get("/api/v1/status").await.json(), "SERVING");
}

#[tokio::test]
async fn a_serving_index_is_described_in_the_contracts_words() {
    let api = Api::start();
    api.add_points();
    assert_eq!(api.get("/api/v1/status").await.body, r#""SERVING""#);
    let status = json!({"status": "SERVING", "count": 10, "build_progress": 100.0});
    assert_eq!(api.get(&format!("{POINTS}/status")).await.json(), status);
    assert_eq!(api.get("/api/v1/indexes").await.json(), json!([api.get(POINTS).await.json()]));
    let info = json!({
        "engine": "native",
        "service": "pilotfish",
        "version": env!("CARGO_PKG_VERSION"),
        "extensions": ["channel", "ef", "exact", "fields", "fresh", "hybrid", "logic", "paging", "pinned", "text"],
    });
    assert_eq!(api.get("/api/v1/info").await.json(), info);
}

#[tokio::test]
async fn a_refused_index_says_why_wherever_it_is_asked_for() {
    let api = Api::start();
    api.discover(&Index::new("points", &[("id", "int")]).option("quantization", "f4"));
    search(&api).await.assert(409, "option quantization");
    api.get(&format!("{POINTS}/explain?key=1")).await.assert(409, "option quantization");
    api.post(&format!("{POINTS}/verify"), &json!({})).await.assert(409, "option quantization");
    api.get(&format!("{POINTS}/status")).await.assert(200, "REFUSED");
    api.get("/api/v1/overview").await.assert(200, "option quantization");
    assert_eq!(api.get("/api/v1/indexes").await.json(), json!([]));
}

#[tokio::test]
async fn an_operators_mistake_is_named() {
    let api = Api::start();
    api.add_points();
    api.get(&format!("{POINTS}/explain")).await.assert(400, "?key=KEY");
    api.get(&format!("{POINTS}/similar?key=seven")).await.assert(400, "not a valid int");
    api.post(&format!("{POINTS}/verify"), &json!({"repiar": true})).await.assert(400, "repiar");
    api.get(&format!("{POINTS}/verify")).await.assert(405, "another method");
    api.get("/api/v2/status").await.assert(404, "no such route");
}
