//! Large answers, and callers that do not take them.

use std::time::Duration;

use pilotfish_http_api::{ServerConfig, limits};
use serde_json::{Value, json};

use crate::support::{ANN, Api, Index, Socket, eventually};

const ROWS: usize = 400;
const KEY_BYTES: usize = 60_000;

/// A service whose every row makes an answer of 24 MB, and callers that have asked for that and
/// read none of it, until one more was refused.
async fn exhausted(request_timeout: Duration) -> (Api, Vec<Socket>) {
    let api = Api::with(ServerConfig { request_timeout, ..ServerConfig::default() });
    let row =
        |index: Index, id| index.row(json!({"id": format!("{id:KEY_BYTES$}")}), &[1.0, id as f32]);
    api.serve((0..ROWS).fold(Index::new("points", &[("id", "text")]), row));
    let body = search(ROWS).to_string();
    let head = format!("POST {ANN} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}", body.len());
    let mut sockets = Vec::new();
    loop {
        let mut socket = Socket::to(&api).await;
        socket.send(&format!("{head}\r\n\r\n{body}")).await;
        if socket.status().await == 429 {
            return (api, sockets);
        }
        sockets.push(socket);
        assert!(sockets.len() <= 20, "no answer was refused");
    }
}

fn search(limit: usize) -> Value {
    json!({"vector": [1, 0], "limit": limit})
}

#[tokio::test]
async fn answers_that_are_not_read_share_bounded_memory_and_are_dropped_in_time() {
    let (api, sockets) = exhausted(Duration::from_secs(8)).await;
    assert!(sockets.len() >= limits::ALL_ANSWERS_BYTES / (ROWS * KEY_BYTES));
    api.post(ANN, &search(1)).await.assert(200, "distances");
    eventually(async || api.post(ANN, &search(ROWS)).await.status == 200).await;
}
