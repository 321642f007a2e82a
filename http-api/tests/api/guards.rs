//! Who is admitted, and to which routes.

use pilotfish_http_api::{ServerConfig, Token};
use reqwest::Method;
use serde_json::json;

use crate::channel::Channel;
use crate::support::{ANN, Answer, Api};

const SECRET: &str = "0123456789abcdef";

/// Each route for operators. The index is unknown, so a 404 shows that the guard was passed.
const GUARDED: [(Method, &str, u16); 9] = [
    (Method::GET, "/api/v1/overview", 200),
    (Method::POST, "/api/v1/indexes/shop/none/verify", 404),
    (Method::GET, "/api/v1/indexes/shop/none/explain?key=1", 404),
    (Method::GET, "/api/v1/indexes/shop/none/similar?key=1", 404),
    (Method::GET, "/api/v1/indexes/shop/none/details", 404),
    (Method::POST, "/api/v1/indexes/shop/none/inspect", 404),
    (Method::GET, "/api/v1/shard/overview", 200),
    (Method::POST, "/api/v1/shard/indexes/shop/none/verify?shard=0/1&version=1", 404),
    (Method::GET, "/api/v1/shard/indexes/shop/none/explain?shard=0/1&version=1&key=1", 404),
];

/// Asserts that each guarded route gives the refusal, or with `None` that it lets the caller in.
async fn assert_guarded(api: &Api, headers: &[(&str, &str)], refusal: Option<(u16, &str)>) {
    for (method, path, admitted) in GUARDED {
        let request = api.client.request(method, api.url(path));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let (status, text) = refusal.unwrap_or((admitted, ""));
        Answer::to(request).await.assert(status, text);
    }
}

#[tokio::test]
async fn a_caller_on_this_machine_is_an_operator() {
    let api = Api::start();
    assert_guarded(&api, &[], None).await;
    assert_guarded(&api, &[("origin", &api.url("")), ("sec-fetch-site", "same-origin")], None)
        .await;
}

#[tokio::test]
async fn a_page_from_another_origin_triggers_nothing() {
    let api = Api::start();
    for header in
        [("origin", "http://shop.example"), ("origin", "null"), ("sec-fetch-site", "cross-site")]
    {
        assert_guarded(&api, &[header], Some((403, "another origin"))).await;
    }
    api.add_points();
    let search = api.client.post(api.url(ANN)).json(&json!({"vector": [1, 0], "exact": true}));
    Answer::to(search.header("origin", "http://shop.example")).await.assert(403, "another origin");
}

#[tokio::test]
async fn a_rebound_name_or_a_proxy_does_not_make_a_caller_local() {
    let api = Api::start();
    let rebound = [("host", "shop.example"), ("origin", "http://shop.example")];
    assert_guarded(&api, &rebound, Some((403, "--token-file"))).await;
    assert_guarded(&api, &[("x-forwarded-for", "192.0.2.7")], Some((403, "--token-file"))).await;
}

#[tokio::test]
async fn the_token_admits_a_caller_that_is_not_local() {
    let api = Api::with(ServerConfig { token: Token::new(SECRET).ok(), ..ServerConfig::default() });
    let remote = ("host", "pilotfish.example");
    assert_guarded(&api, &[remote], Some((401, "token"))).await;
    let wrong = ("authorization", "Bearer 0123456789abcdeF");
    assert_guarded(&api, &[remote, wrong], Some((401, "token"))).await;
    assert_guarded(&api, &[remote, ("authorization", &format!("Bearer {SECRET}"))], None).await;
}

#[tokio::test]
async fn a_coordinator_needs_no_token() {
    let api = Api::with(ServerConfig { token: Token::new(SECRET).ok(), ..ServerConfig::default() });
    api.add_points();
    let search = api.client.post(api.url(ANN)).json(&json!({"vector": [1, 0]}));
    Answer::to(search.header("host", "pilotfish.example")).await.assert(200, "distances");
}

#[tokio::test]
async fn guarded_searches_need_the_token_even_from_this_machine() {
    let token = Token::new(SECRET).ok();
    let api = Api::with(ServerConfig { token, guards_searches: true, ..ServerConfig::default() });
    api.add_points();
    for (offered, status) in [("0123456789abcdeF", 401), ("", 401), (SECRET, 200)] {
        let search = api.client.post(api.url(ANN)).json(&json!({"vector": [1, 0]}));
        Answer::to(search.bearer_auth(offered)).await.assert(status, "");
        let channel = Channel::open(&api, &format!("authorization: Bearer {offered}\r\n")).await;
        assert_eq!(channel.err().unwrap_or(200), status);
    }
    let of_shard = "/api/v1/shard/indexes/shop/points/ann?shard=0/1&version=1";
    api.post(of_shard, &json!({"vector": [1, 0]})).await.assert(401, "guards its searches");
    api.get("/api/v1/status").await.assert(200, "SERVING");
}

#[tokio::test]
async fn only_the_addresses_on_the_allow_list_are_answered() {
    for (network, status, text) in
        [("127.0.0.0/8", 200, "SERVING"), ("192.0.2.0/24", 403, "--allow")]
    {
        let allow = vec![network.parse().unwrap()];
        let api = Api::with(ServerConfig { allow, ..ServerConfig::default() });
        api.get("/api/v1/status").await.assert(status, text);
    }
}

#[test]
fn the_default_address_is_loopback() {
    assert!(ServerConfig::default().listen.ip().is_loopback());
}
