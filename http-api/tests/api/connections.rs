//! What happens below the routes: idle, slow and many connections, overload and stopping.

use std::time::Duration;

use pilotfish_http_api::{ServerConfig, Threads, limits};
use serde_json::json;
use tokio::task::JoinSet;

use crate::support::{ANN, Api, Index, Socket, eventually};

const STATUS: &str = "GET /api/v1/status HTTP/1.1\r\nhost: localhost\r\n\r\n";

fn impatient() -> Api {
    let request_timeout = Duration::from_millis(300);
    Api::with(ServerConfig { request_timeout, ..ServerConfig::default() })
}

fn post_head(length: usize) -> String {
    format!("POST {ANN} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
}

#[tokio::test]
async fn a_header_or_a_body_that_never_ends_is_refused_in_time() {
    let api = impatient();
    for (start, part) in [("GET /api/v1/sta".to_owned(), "header"), (post_head(9) + "{", "body")] {
        let answer = Socket::to(&api).await.exchange(&start).await;
        answer.assert(408, &format!("the request's {part} did not arrive within 300ms"));
    }
}

#[tokio::test]
async fn five_thousand_idle_connections_outlast_the_request_timeout() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let api = impatient();
    let mut sockets = Vec::new();
    for _ in 0..5000 {
        let mut socket = Socket::to(&api).await;
        socket.exchange(STATUS).await.assert(200, "SERVING");
        sockets.push(socket);
    }
    // Its refusal shows that the timeout has passed for all the others.
    Socket::to(&api).await.exchange("GET /").await.assert(408, "header");
    for socket in &mut sockets {
        socket.exchange(STATUS).await.assert(200, "SERVING");
    }
}

#[tokio::test]
async fn a_refused_search_leaves_its_connection_open() {
    let api = Api::start();
    let mut socket = Socket::to(&api).await;
    socket.exchange(&(post_head(2) + "{]")).await.assert(400, "not valid JSON");
    socket.exchange(STATUS).await.assert(200, "SERVING");
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_before_it_is_sent() {
    let api = Api::start();
    let answer = Socket::to(&api).await.exchange(&post_head(limits::BODY_BYTES + 1)).await;
    answer.assert(413, "4 MiB");
}

#[tokio::test]
async fn a_chunked_body_is_refused_when_it_passes_the_limit() {
    let api = Api::start();
    let head =
        format!("POST {ANN} HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n");
    let chunks = format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(5);
    Socket::to(&api).await.exchange(&(head + &chunks)).await.assert(413, "4 MiB");
}

#[tokio::test]
async fn a_header_over_the_limit_is_refused() {
    let api = Api::start();
    let head = format!("GET / HTTP/1.1\r\nx: {}", "y".repeat(limits::HEADER_BYTES));
    Socket::to(&api).await.exchange(&head).await.assert(431, "");
}

#[tokio::test]
async fn large_bodies_share_bounded_memory_that_small_searches_do_not_need() {
    let request_timeout = Duration::from_secs(600);
    let api = Api::with(ServerConfig { request_timeout, ..ServerConfig::default() });
    api.add_points();
    let all_but_a_byte = post_head(limits::BODY_BYTES) + &" ".repeat(limits::BODY_BYTES - 1);
    let mut unfinished = JoinSet::new();
    for _ in 0..limits::ALL_BODIES_BYTES / limits::BODY_BYTES + 2 {
        let (mut socket, request) = (Socket::to(&api).await, all_but_a_byte.clone());
        unfinished.spawn(async move { socket.exchange(&request).await });
    }
    unfinished.join_next().await.unwrap().unwrap().assert(429, "too many large requests");
    api.post(ANN, &json!({"vector": [1, 0]})).await.assert(200, "distances");

    unfinished.shutdown().await;
    let large = json!({"vector": [1, 0], "padding": " ".repeat(limits::BODY_BYTES - 100)});
    eventually(async || api.post(ANN, &large).await.status == 200).await;
}

#[tokio::test]
async fn overload_is_a_429_and_never_marks_the_node_down() {
    let threads = Threads { max_searches: 0, ..Threads::default() };
    let api = Api::with(ServerConfig { threads, ..ServerConfig::default() });
    api.add_points();
    api.post(ANN, &json!({"vector": [1, 0]})).await.assert(429, "too many searches");
    api.get("/api/v1/status").await.assert(200, "SERVING");
    api.get("/metrics").await.assert(200, "pilotfish_refused_requests_total{status=\"429\"} 1");
}

#[tokio::test]
async fn a_connection_beyond_the_limit_is_closed_until_another_ends() {
    let api = Api::with(ServerConfig { max_connections: 1, ..ServerConfig::default() });
    let mut first = Socket::to(&api).await;
    assert!(Socket::to(&api).await.ends_unanswered().await);
    first.exchange(STATUS).await.assert(200, "SERVING");
    drop(first);
    eventually(async || api.client.get(api.url("/healthz")).send().await.is_ok()).await;
}

#[tokio::test]
async fn a_caller_outside_the_allow_list_cannot_hold_a_connection() {
    let allow = vec!["192.0.2.0/24".parse().unwrap()];
    let api = Api::with(ServerConfig { allow, ..ServerConfig::default() });
    assert!(Socket::to(&api).await.ends_unanswered().await);
}

#[tokio::test]
async fn the_search_of_a_caller_that_has_gone_is_dropped() {
    let api = Api::start();
    let mut index = Index::new("points", &[("id", "int")]);
    index.settings.fresh_timeout = Duration::from_hours(1);
    api.serve(index);
    let in_progress = async |count| {
        api.get("/metrics")
            .await
            .body
            .contains(&format!("\npilotfish_searches_in_progress {count}"))
    };

    let (mut socket, body) = (Socket::to(&api).await, r#"{"vector":[1,0],"fresh":true}"#);
    socket.send(&(post_head(body.len()) + body)).await;
    eventually(async || in_progress(1).await).await;
    drop(socket);
    eventually(async || in_progress(0).await).await;
}

#[tokio::test]
async fn stopping_finishes_the_request_in_progress() {
    let api = Api::start();
    api.add_points();
    let body = r#"{"vector":[1,0]}"#;
    let head = post_head(body.len()).replace("\r\n\r\n", "\r\nexpect: 100-continue\r\n\r\n");
    let mut socket = Socket::to(&api).await;
    socket.exchange(&head).await.assert(100, "");

    let (address, stopped) = (api.server.address(), tokio::spawn(api.server.stop()));
    eventually(async || tokio::net::TcpStream::connect(address).await.is_err()).await;
    socket.exchange(body).await.assert(200, "distances");
    stopped.await.unwrap();
}
