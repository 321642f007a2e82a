//! Headless Chromium, driven over WebDriver.

use std::process::Stdio;

use base64::prelude::*;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::{Answer, client, eventually};

pub(crate) struct Browser {
    http: reqwest::Client,
    session: String,
    /// Chromium ends with it, because they talk over a pipe.
    _driver: Child,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub(crate) async fn open(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .env("TMPDIR", profile.path())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .expect(
                "this test needs Chromium and its driver: `apt install chromium chromium-driver`",
            );
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = loop {
            let line = lines.next_line().await.unwrap().expect("chromedriver ended");
            if let Some((_, port)) = line.split_once("successfully on port ") {
                break port.trim_end_matches('.').to_owned();
            }
        };

        let mut flags = vec![
            "--headless",
            "--remote-debugging-pipe",
            "--window-size=1000,900",
            "--hide-scrollbars",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium refuses to run its sandbox as root.
        if std::os::unix::fs::MetadataExt::uid(&profile.path().metadata().unwrap()) == 0 {
            flags.push("--no-sandbox");
        }
        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser =
            Self { http: client().build().unwrap(), session, _driver: driver, _profile: profile };
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser.command("/url", json!({"url": url})).await;
        browser
    }

    /// The value of a JavaScript expression.
    pub(crate) async fn evaluate(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
            .await
    }

    pub(crate) async fn wait_for_text(&self, text: &str) {
        let shown = format!("document.body.innerText.includes({})", json!(text));
        eventually(async || self.evaluate(&shown).await == true).await;
    }

    pub(crate) async fn fill(&self, selector: &str, text: &str) {
        self.on(selector, "clear", json!({})).await;
        self.on(selector, "value", json!({"text": text})).await;
    }

    pub(crate) async fn click(&self, selector: &str) {
        self.on(selector, "click", json!({})).await;
    }

    /// Types into whatever has the focus.
    pub(crate) async fn press(&self, keys: &str) {
        self.on(":focus", "value", json!({"text": keys})).await;
    }

    pub(crate) async fn resize(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// Script errors, and whatever the content security policy blocked.
    pub(crate) async fn errors(&self) -> Vec<Value> {
        let log = self.command("/se/log", json!({"type": "browser"})).await;
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["source"] != "network")
            .cloned()
            .collect()
    }

    /// Switches to the `light` or `dark` scheme.
    pub(crate) async fn prefer(&self, scheme: &str) {
        let params = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", params).await;
    }

    /// Saves `NAME.png` in the folder that `SCREENSHOTS` names, if it is set.
    pub(crate) async fn screenshot(&self, name: &str) {
        let Ok(folder) = std::env::var("SCREENSHOTS") else { return };
        let shot =
            self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true})).await;
        let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{folder}/{name}.png"), png).unwrap();
    }

    pub(crate) async fn close(self) {
        Answer::to(self.http.delete(&self.session)).await.assert(200, "");
    }

    async fn on(&self, selector: &str, action: &str, body: Value) {
        let found =
            self.command("/element", json!({"using": "css selector", "value": selector})).await;
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.command(&format!("/element/{id}/{action}"), body).await;
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.command("/goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        let answer =
            Answer::to(self.http.post(format!("{}{path}", self.session)).json(&body)).await;
        answer.assert(200, "");
        answer.json()["value"].take()
    }
}
