//! `pilotfish serve`, as a child process.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Output, Stdio};
use std::sync::{Arc, Mutex};

use pilotfish_http_api::wire::{IndexOverview, IndexState, NodeState, Overview};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::{Keyspace, becomes, eventually, free_port};

/// The binary under test, free of the settings of whoever runs the tests.
pub(crate) fn pilotfish() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pilotfish"));
    for (name, _) in std::env::vars() {
        if name.starts_with("PILOTFISH_") || name.starts_with("VECTOR_STORE_") || name == "RUST_LOG"
        {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null()).kill_on_drop(true);
    command
}

pub(crate) struct Service {
    pub(crate) url: String,
    client: reqwest::Client,
    log: Arc<Mutex<String>>,
    _janitor: Janitor,
    child: Child,
}

impl Service {
    /// Starts a service that no coordinator calls.
    pub(crate) async fn start(db: &str, flags: &[&str]) -> Self {
        Self::start_on(free_port(), db, flags).await
    }

    pub(crate) async fn start_on(port: u16, db: &str, flags: &[&str]) -> Self {
        let listen = format!("127.0.0.1:{port}");
        let mut command = pilotfish();
        command.args(["serve", "--db", db, "--listen", &listen]).args(flags);
        command.env("PILOTFISH_DRAIN_TIME", "0s");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let janitor = Janitor::start("kill -9", child.id().unwrap().to_string());

        let log = Arc::new(Mutex::new(String::new()));
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        tokio::spawn({
            let log = log.clone();
            async move {
                while let Ok(Some(line)) = lines.next_line().await {
                    log.lock().unwrap().extend([&line, "\n"]);
                }
            }
        });
        let first_line = BufReader::new(child.stdout.take().unwrap()).lines().next_line().await;
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        // A connection that is kept would belong to the runtime of the test that opened it.
        let client =
            reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let service =
            Self { url: format!("http://{listen}"), client, log, _janitor: janitor, child };
        assert_eq!(
            first_line.unwrap(),
            Some(format!("listening on {listen}")),
            "{}",
            service.log()
        );
        service
    }

    /// What it has written to standard error.
    pub(crate) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Waits for a line that has all these words.
    pub(crate) async fn logs(&self, words: &[&str]) {
        let has_all = |line: &str| words.iter().all(|word| line.contains(word));
        eventually(async || self.log().lines().any(has_all).then_some(()).ok_or(words)).await;
    }

    pub(crate) async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// Sends SIGTERM, and expects a clean end.
    pub(crate) async fn stop(mut self) {
        self.signal("TERM").await;
        assert!(self.child.wait().await.unwrap().success(), "{}", self.log());
    }

    /// Keeps it from running for as long as `work` takes.
    pub(crate) async fn frozen_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.signal("STOP").await;
        let outcome = work.await;
        self.signal("CONT").await;
        outcome
    }

    async fn signal(&self, name: &str) {
        let id = self.child.id().unwrap().to_string();
        let sent = Command::new("sh").args(["-c", "kill -s $0 $1", name, &id]).status().await;
        assert!(sent.unwrap().success());
    }

    pub(crate) async fn get(&self, path: &str) -> (u16, String) {
        let response = self.client.get(format!("{}{path}", self.url)).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    /// Posts a body to an index's `/ann`, and gives the status and the text of the answer.
    pub(crate) async fn post_ann(&self, ks: &Keyspace, index: &str, body: String) -> (u16, String) {
        let url = format!("{}/api/v1/indexes/{}/{index}/ann", self.url, ks.name);
        let request = self.client.post(url).header("content-type", "application/json").body(body);
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub(crate) async fn ann(
        &self,
        ks: &Keyspace,
        index: &str,
        body: Value,
    ) -> Result<Value, String> {
        match self.post_ann(ks, index, body.to_string()).await {
            (200, text) => Ok(serde_json::from_str(&text).unwrap()),
            (status, text) => Err(format!("{status} {text}")),
        }
    }

    /// Runs a subcommand that takes `--url`.
    pub(crate) async fn command(&self, arguments: &[&str]) -> Output {
        pilotfish().args(arguments).args(["--url", &self.url]).output().await.unwrap()
    }

    pub(crate) async fn overview(&self) -> Overview {
        serde_json::from_str(&self.get("/api/v1/overview").await.1).unwrap()
    }

    pub(crate) async fn serving(&self) {
        becomes(NodeState::Serving, async || self.overview().await.status).await;
    }

    pub(crate) async fn index(&self, ks: &Keyspace, index: &str) -> Option<IndexOverview> {
        let mut indexes = self.overview().await.indexes.into_iter();
        indexes.find(|it| it.keyspace == ks.name && it.index == index)
    }

    /// Waits until the index's status passes a test.
    pub(crate) async fn index_when(
        &self,
        ks: &Keyspace,
        index: &str,
        passes: impl Fn(&IndexOverview) -> bool,
    ) -> IndexOverview {
        eventually(async || match self.index(ks, index).await {
            Some(status) if passes(&status) => Ok(status),
            other => Err(other),
        })
        .await
    }

    pub(crate) async fn index_serving(&self, ks: &Keyspace, index: &str) -> IndexOverview {
        self.index_when(ks, index, |it| it.status == IndexState::Serving).await
    }

    pub(crate) async fn resident_kib(&self) -> u64 {
        let id = self.child.id().unwrap().to_string();
        let listed = Command::new("ps").args(["-o", "rss=", "-p", &id]).output().await.unwrap();
        String::from_utf8(listed.stdout).unwrap().trim().parse().unwrap()
    }

    /// The value of a metric, named with its labels if it has any.
    pub(crate) async fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").await.1;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap().parse().unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the log of the service at {}:\n{}", self.url, self.log());
        }
    }
}

/// Cleans up after a value that is never dropped, as a static is not, once this process has ended.
pub(super) struct Janitor(std::process::Child);

impl Janitor {
    pub(super) fn of_dir(dir: &Path) -> Self {
        Self::start("sleep 2; rm -rf", dir)
    }

    fn start(command: &str, argument: impl AsRef<OsStr>) -> Self {
        let mut shell = std::process::Command::new("sh");
        shell.arg("-c").arg(format!("read -r _; {command} \"$0\"")).arg(argument);
        Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
