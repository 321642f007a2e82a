//! The status page, in Chromium.

use pilotfish_http_api::wire::{Explanation, SimilarRow};
use serde_json::json;

use crate::browser::Browser;
use crate::support::{ANN, Api, Index, eventually};

const MARKUP: &str = r#"<img src=x onerror="alert(1)"></td>&amp;"#;

/// Answers that need a database are given by a stand-in, which puts the key it is asked for in them.
async fn stand_in_for_the_database(browser: &Browser) {
    let similar = [SimilarRow { key: "KEY".into(), distance: 0.25, similarity_score: 0.875 }];
    let explain = Explanation {
        verdict: "indexed".into(),
        detail: "about KEY".into(),
        indexed_at: None,
        written_at: Some("2031-03-04T05:06:07.000089Z".into()),
        expires_at: None,
    };
    let script = r#"((answers, real) => { window.fetch = async (path, options) => {
        const url = new URL(path, location), answer = answers[url.pathname.split("/").pop()];
        const fill = (_, value) => value?.replace?.("KEY", url.searchParams.get("key")) ?? value;
        return answer ? new Response(JSON.stringify(answer, fill)) : real(path, options);
    } })"#;
    let answers = json!({"similar": similar, "explain": explain});
    browser.evaluate(&format!("{script}({answers}, fetch.bind(window))")).await;
}

#[tokio::test]
async fn the_page_follows_the_service_and_shows_markup_as_text() {
    let api = Api::start();
    let browser = Browser::open(&api.url("/")).await;
    browser.wait_for_text("No vector index is known yet").await;

    api.add_points();
    api.serve(Index::new(MARKUP, &[(MARKUP, "text")]).named("a", MARKUP));
    api.discover(&Index::new("refused", &[("id", "int")]).option("quantization", MARKUP));
    browser.wait_for_text(&format!("a.{MARKUP}")).await;
    browser.wait_for_text("option quantization: \"<img").await;

    let p99 = "document.querySelector('section:nth-child(2) figure:nth-child(2) b').textContent";
    eventually(async || {
        api.post(ANN, &json!({"vector": [1, 0]})).await.assert(200, "");
        browser.evaluate(p99).await.as_str().unwrap().ends_with('s')
    })
    .await;

    // The name reaches the right route: this index has no pipeline to ask.
    browser.fill("section input", MARKUP).await;
    browser.click("button[value=explain]").await;
    browser.wait_for_text("the index is starting or being built").await;

    stand_in_for_the_database(&browser).await;
    browser.click("button[value=explain]").await;
    browser.wait_for_text(&format!("indexed: about {MARKUP}\nwritten at 2031")).await;
    browser.click("button[value=similar]").await;
    browser.wait_for_text(&format!("{MARKUP}\t0.8750")).await;
    assert_eq!(browser.evaluate("document.images.length").await, 0);

    let mut backgrounds = Vec::new();
    for scheme in ["light", "dark"] {
        browser.prefer(scheme).await;
        browser.screenshot(scheme).await;
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor").await);
    }
    assert_eq!(backgrounds, ["rgb(244, 246, 248)", "rgb(15, 21, 27)"]);

    api.server.stop().await;
    browser.wait_for_text("Pilotfish does not answer").await;
    assert_eq!(json!(browser.errors().await), json!([]));
    browser.close().await;
}
