//! `serve` while its database is not up: settings, logs and signals.

use serde_json::Value;

use crate::support::{Process, Sandbox, eventually};

async fn serve(sandbox: &Sandbox, flags: &str) -> (Process, String) {
    let db = sandbox.silent_db();
    let mut process = sandbox.start(&format!("serve --db {db} --listen 127.0.0.1:0 {flags}"));
    let address = process.announces("listening on 127.0.0.1:").await;
    (process, address)
}

#[tokio::test]
async fn it_answers_and_says_so_while_it_waits_for_the_database() {
    let sandbox = Sandbox::new();
    let (_process, url) = serve(&sandbox, "").await;
    sandbox.run(&format!("status --url {url}")).await.assert(0, "CONNECTING_TO_DB");
    sandbox
        .run(&format!("verify shop.a --url {url}"))
        .await
        .assert(2, "starting or stopping (HTTP 503)");
    eventually(async || sandbox.log().contains("waiting for the database")).await;
}

#[tokio::test]
async fn a_flag_wins_over_a_variable_over_the_dot_env_file_over_the_toml_file() {
    let engine = async |sandbox: &Sandbox, flags: &str| {
        let (_process, url) = serve(sandbox, &format!("--config p.toml {flags}")).await;
        sandbox.run(&format!("status --json --url {url}")).await.json()["engine"].take()
    };
    let mut sandbox = Sandbox::new();
    sandbox.write("p.toml", "engine = \"usearch\"\nallow = [\"127.0.0.1\", \"::1\"]\nfresh = true");
    assert_eq!(engine(&sandbox, "").await, "usearch");
    sandbox.write(".env", "PILOTFISH_ENGINE=native");
    assert_eq!(engine(&sandbox, "").await, "native");
    sandbox.set("PILOTFISH_ENGINE", "usearch");
    assert_eq!(engine(&sandbox, "").await, "usearch");
    assert_eq!(engine(&sandbox, "--engine native").await, "native");
}

#[tokio::test]
async fn settings_that_go_together_may_come_from_different_places() {
    let sandbox = Sandbox::new();
    sandbox.write("password", "swordfish");
    sandbox.write("p.toml", "db-password-file = \"password\"");
    let (_process, url) = serve(&sandbox, "--db-user indexer --config p.toml").await;
    sandbox.run(&format!("status --url {url}")).await.assert(0, "CONNECTING_TO_DB");
}

#[tokio::test]
async fn vector_store_variables_work_and_the_json_log_names_those_ignored_and_no_secret() {
    let mut sandbox = Sandbox::new();
    let db = sandbox.silent_db();
    sandbox.write("password", "swordfish\n");
    for (name, value) in [
        ("URI", "127.0.0.1:0"),
        ("SCYLLADB_URI", &db),
        ("SCYLLADB_USERNAME", "indexer"),
        ("SCYLLADB_PASSWORD_FILE", "password"),
        ("THREADS", "1"),
        ("DISABLE_COLORS", "false"),
        ("OPENSEARCH_URI", "swordfish"),
    ] {
        sandbox.set(&format!("VECTOR_STORE_{name}"), value);
    }
    let mut process = sandbox.start("serve --log-format json --log trace --drain-time 0s");
    assert_ne!(process.announces("listening on").await, "127.0.0.1:6080");
    eventually(async || sandbox.log().contains(&format!("the database at {db}"))).await;
    process.signal("TERM").await;
    assert_eq!(process.exit_status().await, Some(0));

    let log = sandbox.log();
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ignored: Vec<_> = lines.filter(|line| line.to_string().contains("is ignored")).collect();
    assert!(matches!(&ignored[..], [only] if only.to_string().contains("OPENSEARCH_URI")), "{log}");
    assert!(!log.contains("swordfish"));
}

#[tokio::test]
async fn sighup_is_survived_sigterm_drains_and_a_second_signal_ends_it() {
    let sandbox = Sandbox::new();
    let (process, url) = serve(&sandbox, "--drain-time 1h").await;
    process.signal("HUP").await;
    eventually(async || sandbox.log().contains("SIGHUP")).await;
    process.signal("TERM").await;
    let status = format!("status --url {url}");
    eventually(async || sandbox.run(&status).await.out.contains("INITIALIZING")).await;
    process.signal("INT").await;
    assert_eq!(process.exit_status().await, Some(1));
}

#[tokio::test]
async fn watching_shows_the_status_again_and_again() {
    let sandbox = Sandbox::new();
    let (_service, url) = serve(&sandbox, "").await;
    let mut watch = sandbox.start(&format!("status --watch --json --url {url}"));
    for _ in 0..2 {
        watch.announces("{\"version\":").await;
    }
}
