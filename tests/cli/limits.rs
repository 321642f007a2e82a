//! The limits on requests, in a process that has little memory to spare.

use futures::future::join_all;
use pilotfish_http_api::limits::BODY_BYTES;
use pilotfish_model::Filter;

use crate::support::Sandbox;

/// The bodies of one kind that are sent at once add up to more than the process may have.
const AT_ONCE: usize = 100;
const CAP_KIB: u32 = 320 << 10;

/// A JSON array of one item, repeated to fill nearly a whole body.
fn longest_list(item: &str) -> String {
    format!("[{}]", vec![item; (BODY_BYTES - 200) / (item.len() + 1)].join(","))
}

fn filtered(restrictions: &str) -> String {
    format!(r#"{{"vector": [1], "filter": {{"restrictions": {restrictions}}}}}"#)
}

#[tokio::test]
async fn requests_past_the_limits_are_refused_under_a_cap_on_memory() {
    let mut sandbox = Sandbox::new();
    sandbox.memory_cap_kib = Some(CAP_KIB);
    let db = sandbox.silent_db();
    let flags = "--listen 127.0.0.1:0 --workers 2 --build-threads 2";
    let mut process = sandbox.start(&format!("serve --db {db} {flags}"));
    let address = process.announces("listening on").await;
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
    let url = format!("http://{address}/api/v1/indexes/shop/items/ann");

    let one_of = |values| filtered(&format!(r#"[{{"type": "IN", "lhs": "a", "rhs": {values}}}]"#));
    let cases = [
        (format!(r#"{{"vector": {}}}"#, longest_list("1")), "16000".to_owned()),
        (format!(r#"{{"filter": {}"#, "[".repeat(BODY_BYTES - 200)), "deep".to_owned()),
        (one_of(longest_list("1")), Filter::MAX_VALUES.to_string()),
        (
            filtered(&longest_list(r#"{"type":"==","lhs":"a","rhs":1}"#)),
            Filter::MAX_RESTRICTIONS.to_string(),
        ),
    ];
    for (body, limit) in cases {
        let request = client.post(&url).body(body);
        let send = || request.try_clone().unwrap().send();
        // A body for which there is no room is refused unread, which may break its connection.
        for answer in join_all((0..AT_ONCE).map(|_| send())).await.into_iter().flatten() {
            assert!(matches!(answer.status().as_u16(), 400 | 429), "{answer:?}");
        }
        let alone = send().await.unwrap_or_else(|why| panic!("{why}: {}", sandbox.log()));
        let (status, text) = (alone.status(), alone.text().await.unwrap());
        assert!(status == 400 && text.contains(&limit), "{status}: {text}");
    }
}
