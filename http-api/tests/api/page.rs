//! The status page, in Chromium.

use pilotfish_http_api::wire::{Details, Explanation};
use pilotfish_model::IndexName;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::browser::Browser;
use crate::support::{Api, Index, eventually};

const MARKUP: &str = r#"<img src=x onerror="alert(1)"></td>&amp;"#;

/// WebDriver's names for keys.
const TAB: &str = "\u{E004}";
const ENTER: &str = "\u{E007}";

const LINKS: &str = "[...document.querySelectorAll('.indexes a')].map((link) => link.textContent)";
const KEYS: &str =
    "[...document.querySelectorAll('.answer td:first-child')].map((it) => it.textContent)";
const FITS: &str = "document.documentElement.scrollWidth <= innerWidth";

/// `explain` needs a database, so a stand-in answers it, with the key that it is asked for.
async fn stand_in_for_the_database(browser: &Browser) {
    let explain = Explanation {
        verdict: "indexed".into(),
        detail: "about KEY".into(),
        indexed_at: None,
        written_at: Some("2031-03-04T05:06:07.000089Z".into()),
        expires_at: None,
    };
    let script = r#"((answer, real) => { window.fetch = async (path, options) => {
        const url = new URL(path, location);
        const fill = (_, value) => value?.replace?.("KEY", url.searchParams.get("key")) ?? value;
        return url.pathname.endsWith("/explain") ? new Response(JSON.stringify(answer, fill)) : real(path, options);
    } })"#;
    browser.evaluate(&format!("{script}({}, fetch.bind(window))", json!(explain))).await;
}

/// `shop.by_look`, whose rows 0 to 29 are ever further from `[1, 0]`, and cost more than 2^53.
fn add_priced(api: &Api) {
    let index = Index::new("by_look", &[("id", "int")])
        .column("price", "bigint")
        .column("tags", "set<text>")
        .option("target", r#"{"tc": "emb", "fc": ["price", "tags"]}"#)
        .option("target_recall", "0.95");
    api.serve((0..30).fold(index, |index, id: i64| {
        let tags = [if id % 2 == 0 { "even" } else { "odd" }];
        index.row(json!({"id": id, "price": (1 << 60) + id, "tags": tags}), &[1.0, id as f32])
    }));
}

#[tokio::test]
async fn the_page_follows_the_service_and_shows_markup_as_text() {
    let api = Api::start();
    let browser = Browser::open(&api.url("/")).await;
    browser.wait_for_text("No vector index is known yet").await;

    let index = Index::new(MARKUP, &[(MARKUP, "text")]).named("a", MARKUP);
    api.serve(index.option("source_model", MARKUP).row(json!({MARKUP: MARKUP}), &[1.0, 0.0]));
    api.discover(&Index::new("refused", &[("id", "int")]).option("quantization", MARKUP));
    browser.wait_for_text("option quantization: \"<img").await;
    assert_eq!(browser.evaluate(LINKS).await, json!(["refused", MARKUP]));

    browser.click("tbody:last-child a").await;
    browser.wait_for_text(&format!("source_model\t{MARKUP}")).await;
    // The name reaches the right route: this index has no pipeline to ask.
    browser.fill("[name=near]", MARKUP).await;
    browser.click("button[value=explain]").await;
    browser.wait_for_text("the index is starting or being built").await;
    stand_in_for_the_database(&browser).await;
    browser.click("button[value=explain]").await;
    browser.wait_for_text(&format!("indexed: about {MARKUP}\nwritten at 2031")).await;

    browser.click("option[value=vector]").await;
    browser.click("button[value=search]").await;
    browser.wait_for_text("\"<img\" is not a number").await;
    browser.fill("[name=near]", "[1. 0.]").await;
    browser.click("button[value=search]").await;
    browser.wait_for_text(&format!("{MARKUP}\t1.0000")).await;
    assert_eq!(browser.evaluate("document.images.length").await, 0);

    api.directory.remove(&IndexName { keyspace: "a".into(), index: MARKUP.into() });
    browser.wait_for_text("There is no such index").await;
    api.server.stop().await;
    browser.wait_for_text("Pilotfish does not answer").await;
    assert_eq!(json!(browser.errors().await), json!([]));
    browser.close().await;
}

#[tokio::test]
async fn one_of_many_indexes_is_found_and_searched_by_keyboard() {
    let api = Api::start();
    add_priced(&api);
    let named = |keyspace, table: &str, column| {
        Index::new("", &[("id", "int")]).named(keyspace, &format!("{table}_{column}_idx")).on(table)
    };
    for keyspace in ["media", "docs", "support"] {
        for table in ["articles", "chunks", "images", "tickets"] {
            api.serve(named(keyspace, table, "embedding").row(json!({"id": 1}), &[1.0, 0.0]));
        }
    }
    api.discover(&named("support", "chats", "embedding"));
    api.discover(&named("support", "tickets", "title").option("quantization", "i4"));

    // All this happens before the page is opened.
    let index =
        api.directory.index(&IndexName { keyspace: "shop".into(), index: "by_look".into() });
    let _measuring = AbortOnDropHandle::new(tokio::spawn(index.unwrap().measure_recall()));
    eventually(async || {
        let search = json!({"vector": [1, 0], "limit": 5});
        api.post("/api/v1/indexes/shop/by_look/ann", &search).await.assert(200, "");
        let details = api.get("/api/v1/indexes/shop/by_look/details").await.json();
        let Details { history, .. } = serde_json::from_value(details).unwrap();
        history.iter().filter(|it| it.recall.is_some() && it.p99_seconds.is_some()).count() >= 2
    })
    .await;

    let browser = Browser::open(&api.url("/")).await;
    browser.wait_for_text("15 indexes, 1 with a problem").await;
    let first = ["tickets_title_idx", "chats_embedding_idx", "articles_embedding_idx"];
    assert_eq!(browser.evaluate(&format!("{LINKS}.slice(0, 3)")).await, json!(first));
    looks_right(&browser, "list").await;

    browser.fill("[type=search]", "shop.it SERV").await;
    browser.wait_for_text("1 of 15 indexes").await;
    browser.press(TAB).await;
    browser.press(ENTER).await;
    browser.wait_for_text("CREATE CUSTOM INDEX by_look ON shop.items (emb, price, tags)").await;
    for text in
        ["{'target_recall': '0.95'}", "Beam, for recall 0.95", "1.000 ±0.0", "a value of tags"]
    {
        browser.wait_for_text(text).await;
    }
    browser.wait_for_text("tags\tset<text>\tfiltering").await;
    let lines =
        "[...document.querySelectorAll('path')].map((it) => it.getAttribute('d').includes('L'))";
    assert_eq!(browser.evaluate(lines).await, json!([true, true, false, true]), "it has no lag");

    let keys = [
        [TAB, "Near the v", TAB, "1, 0", TAB, TAB, ENTER].as_slice(),
        &["price", TAB, ">", TAB, "1152921504606846999", TAB, TAB, TAB, ENTER],
        &["a value", TAB, TAB, "odd", ENTER],
    ];
    for keys in keys.concat() {
        browser.press(keys).await;
    }
    browser.wait_for_text("Plan: test all 30 rows").await;
    assert_eq!(browser.evaluate(KEYS).await, json!(["25", "27", "29"]));
    looks_right(&browser, "index").await;

    browser.evaluate("history.back()").await;
    browser.wait_for_text("1 of 15 indexes").await;
    assert_eq!(browser.evaluate("document.activeElement.textContent").await, "by_look");
    assert_eq!(json!(browser.errors().await), json!([]));
    browser.close().await;
}

/// The page follows the colour scheme, and needs no scrolling sideways on a phone or a desktop.
async fn looks_right(browser: &Browser, name: &str) {
    for (scheme, width, background) in
        [("dark", 360, "rgb(15, 21, 27)"), ("light", 1100, "rgb(244, 246, 248)")]
    {
        browser.prefer(scheme).await;
        browser.resize(width, 700).await;
        browser.screenshot(&format!("{name}-{width}")).await;
        let colour = browser.evaluate("getComputedStyle(document.body).backgroundColor").await;
        assert_eq!((colour, browser.evaluate(FITS).await), (json!(background), json!(true)));
    }
}

#[tokio::test]
async fn a_full_text_index_is_searched_by_keywords() {
    let api = Api::start();
    api.serve(Index::of_texts("words", [(1, "teapot".into()), (2, "red kettle".into())]));
    let browser = Browser::open(&api.url("/")).await;
    browser.wait_for_text("words").await;
    browser.click("tbody:last-child a").await;
    browser.wait_for_text("USING 'fulltext_index'").await;
    browser.fill("[name=near]", "Kettle").await;
    browser.click("button[value=search]").await;
    browser.wait_for_text("Plan: read the terms' postings").await;
    assert_eq!(browser.evaluate(KEYS).await, json!(["2"]));
}
