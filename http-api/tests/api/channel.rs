//! Searches in frames, many on one connection.

use std::collections::BTreeMap;
use std::time::Duration;

use pilotfish_http_api::{ServerConfig, limits};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{ANN, Answer, Api, Index};

pub(crate) struct Channel(TcpStream);

impl Channel {
    /// The channel, or the status that refused it.
    pub(crate) async fn open(api: &Api, headers: &str) -> Result<Self, u16> {
        let mut stream = TcpStream::connect(api.server.address()).await.unwrap();
        let request = format!(
            "GET /api/v1/channel HTTP/1.1\r\nhost: localhost\r\nconnection: upgrade\r\n\
             upgrade: pilotfish/1\r\n{headers}\r\n"
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        match head[9..12].parse().unwrap() {
            101 => Ok(Self(stream)),
            status => Err(status),
        }
    }

    async fn send(&mut self, number: u32, contents: &[u8]) {
        let frame =
            [&(contents.len() as u32).to_be_bytes(), &number.to_be_bytes(), contents].concat();
        self.0.write_all(&frame).await.unwrap();
    }

    /// The number, the status and the body of the next answer.
    async fn receive(&mut self) -> Option<(u32, u16, Vec<u8>)> {
        let mut body = vec![0; self.0.read_u32().await.ok()? as usize - 2];
        let (number, status) = (self.0.read_u32().await.unwrap(), self.0.read_u16().await.unwrap());
        self.0.read_exact(&mut body).await.unwrap();
        Some((number, status, body))
    }

    async fn refusal(&mut self, contents: &[u8]) -> Answer {
        self.send(0, contents).await;
        let (_, status, body) = self.receive().await.unwrap();
        Answer { status, body: String::from_utf8_lossy(&body).into() }
    }

    /// The `int` keys that a search of `shop.points` finds.
    pub(crate) async fn ids(&mut self, members: Value) -> Vec<i32> {
        self.rows("points", &[1.0, 0.0], members).await.into_iter().map(|(_, id)| id).collect()
    }

    /// The scores and the `int` keys that a search finds.
    pub(crate) async fn rows(
        &mut self,
        index: &str,
        vector: &[f32],
        members: Value,
    ) -> Vec<(f32, i32)> {
        self.send(0, &search(index, vector, &members)).await;
        let (_, status, body) = self.receive().await.unwrap();
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&body));
        rows(&body)
    }
}

fn search(index: &str, vector: &[f32], members: &Value) -> Vec<u8> {
    let counted = |count: usize, bytes: &[u8]| [&(count as u16).to_be_bytes(), bytes].concat();
    let packed: Vec<u8> = vector.iter().flat_map(|component| component.to_be_bytes()).collect();
    let names = ["shop", index].map(|name| counted(name.len(), name.as_bytes())).concat();
    [vec![0xff; 4], vec![0; 4], names, counted(vector.len(), &packed), members.to_string().into()]
        .concat()
}

/// The score and the `int` key of each row.
fn rows(body: &[u8]) -> Vec<(f32, i32)> {
    let row = |bytes: &[u8]| {
        assert_eq!(bytes[4..6], [0, 4]);
        (
            f32::from_be_bytes(bytes[..4].try_into().unwrap()),
            i32::from_be_bytes(bytes[6..].try_into().unwrap()),
        )
    };
    body.chunks(10).map(row).collect()
}

async fn with_points() -> (Api, Channel) {
    let api = Api::start();
    api.add_points();
    let channel = Channel::open(&api, "").await.unwrap();
    (api, channel)
}

#[tokio::test]
async fn each_of_many_searches_gets_the_rows_and_scores_that_json_gives() {
    let (api, mut channel) = with_points().await;
    let filter =
        json!({"restrictions": [{"type": ">", "lhs": "id", "rhs": 1}], "allow_filtering": true});
    let members = |number: u32| json!({"limit": number % 7 + 1, "filter": filter, "exact": number.is_multiple_of(2)});
    for number in 0..100 {
        channel.send(number, &search("points", &[1.0, number as f32], &members(number))).await;
    }
    let mut answers = BTreeMap::new();
    while answers.len() < 100 {
        let (number, status, body) = channel.receive().await.unwrap();
        assert_eq!((status, answers.insert(number, rows(&body))), (200, None));
    }
    for (number, found) in answers {
        let mut body = members(number);
        body["vector"] = json!([1, number]);
        let expected = api.post(ANN, &body).await.json();
        let scores: Vec<f32> =
            serde_json::from_value(expected["similarity_scores"].clone()).unwrap();
        let ids: Vec<i32> = serde_json::from_value(expected["primary_keys"]["id"].clone()).unwrap();
        assert_eq!(found, scores.into_iter().zip(ids).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_search_that_waits_holds_up_no_later_one_and_ends_at_its_timeout() {
    let (api, mut channel) = with_points().await;
    let mut stalled = Index::new("stalled", &[("id", "int")]).row(json!({"id": 0}), &[1.0, 0.0]);
    stalled.settings.fresh_timeout = Duration::from_hours(1);
    api.serve(stalled);
    let mut waiting = search("stalled", &[1.0, 0.0], &json!({"fresh": true, "pinned": true}));
    channel.send(1, &waiting).await;
    channel.send(2, &search("points", &[1.0, 0.0], &json!({}))).await;
    assert_eq!(channel.receive().await.unwrap().0, 2);

    waiting[..4].copy_from_slice(&10_u32.to_be_bytes());
    channel.refusal(&waiting).await.assert(408, "10ms");
}

#[tokio::test]
async fn a_refusal_is_that_of_the_json_route_and_ends_no_channel() {
    let (api, mut channel) = with_points().await;
    api.discover(&Index::new("unbuilt", &[("id", "int")]));
    for (contents, status, text) in [
        (search("none", &[1.0, 0.0], &json!({})), 404, "no vector index"),
        (search("unbuilt", &[1.0, 0.0], &json!({"pinned": true})), 503, "INDEX_BUILDING"),
        (search("points", &[1.0], &json!({})), 400, "2"),
        (search("points", &[], &json!({})), 400, "2"),
        (search("points", &[1.0, f32::NAN], &json!({})), 400, "NaN"),
        (search("points", &[1.0, 0.0], &json!({"limit": 0})), 400, "limit"),
        (search("points", &[1.0, 0.0], &json!({"vector": [1, 0]})), 400, "frame"),
    ] {
        channel.refusal(&contents).await.assert(status, text);
    }
    let whole = search("points", &[1.0, 0.0], &json!({}));
    for length in 0..whole.len() {
        channel.refusal(&whole[..length]).await.assert(400, "");
    }
    assert_eq!(channel.ids(json!({"limit": 2})).await, [0, 1]);
}

#[tokio::test]
async fn a_frame_that_is_too_long_or_never_ends_closes_the_channel() {
    let request_timeout = Duration::from_millis(500);
    let api = Api::with(ServerConfig { request_timeout, ..ServerConfig::default() });
    for length in [limits::BODY_BYTES as u32 + 1, 100] {
        let mut channel = Channel::open(&api, "").await.unwrap();
        channel.0.write_all(&[length.to_be_bytes(), [0; 4]].concat()).await.unwrap();
        assert_eq!(channel.receive().await, None);
    }
}

#[tokio::test]
async fn a_stopping_server_closes_its_channels() {
    let (api, mut channel) = with_points().await;
    assert_eq!(channel.ids(json!({})).await, [0]);
    assert_eq!(tokio::join!(api.server.stop(), channel.receive()).1, None);
}

#[tokio::test]
async fn a_request_that_asks_for_no_upgrade_is_told_how() {
    Api::start().get("/api/v1/channel").await.assert(426, "Upgrade: pilotfish/1");
}
