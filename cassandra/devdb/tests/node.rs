//! Starts and ends real nodes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use pilotfish_devdb::{Error, Node, Options, Profile};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

fn options(dir: &Path) -> Options {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    Options { profile: Profile::Test, ..Options::new(dir, port) }
}

/// Sends the native protocol's OPTIONS request, and looks for SUPPORTED in reply.
fn speaks_cql(port: u16) -> bool {
    let mut header = [0; 9];
    let exchange = TcpStream::connect(("127.0.0.1", port)).and_then(|mut socket| {
        socket.write_all(&[4, 0, 0, 0, 5, 0, 0, 0, 0])?;
        socket.read_exact(&mut header)
    });
    exchange.is_ok() && header[4] == 6
}

#[tokio::test]
async fn nodes_run_side_by_side_but_share_neither_port_nor_folder() {
    let dir = tempfile::tempdir().unwrap();
    let first = options(&dir.path().join("a folder with spaces"));
    let second = options(&dir.path().join("second"));
    let (stopped, killed) = tokio::try_join!(Node::start(&first), Node::start(&second)).unwrap();
    assert!(speaks_cql(first.cql_port) && speaks_cql(second.cql_port));

    let same_port = Options { dir: dir.path().join("third"), ..first.clone() };
    assert!(matches!(Node::start(&same_port).await, Err(Error::Port { .. })));
    assert!(matches!(Node::start(&options(&first.dir)).await, Err(Error::FolderInUse { .. })));

    killed.kill().await.unwrap();
    assert!(speaks_cql(first.cql_port) && !speaks_cql(second.cql_port));
    let log = stopped.log_path();
    stopped.stop().await.unwrap();
    assert!(fs::read_to_string(log).unwrap().contains("Announcing shutdown"));
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_and_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let mut options = options(dir.path());
    options.engine_uris = vec!["127.0.0.1:6080".to_owned()];
    let error = Node::start(&options).await.unwrap_err().to_string();
    assert!(error.contains("-Dpilotfish.primary_uri must be"), "{error}");
}

#[tokio::test]
async fn a_folder_of_another_version_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("pilotfish-version"), "cassandra 9").unwrap();
    assert!(matches!(Node::start(&options(dir.path())).await, Err(Error::FolderVersion { .. })));
}

/// The parent that gets killed is a second run of this very test.
#[tokio::test]
async fn the_jvm_ends_when_its_parent_is_killed() {
    const FOLDER: &str = "PILOTFISH_TEST_PARENT_OF";
    if let Some(dir) = std::env::var_os(FOLDER) {
        let _node = Node::start(&options(dir.as_ref())).await.unwrap();
        println!("\nstarted");
        // Should the first run die instead, this input ends.
        _ = std::io::stdin().read(&mut [0]);
        return;
    }
    let dir = tempfile::tempdir().unwrap();
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["the_jvm_ends_when_its_parent_is_killed", "--nocapture"])
        .env(FOLDER, dir.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(parent.stdout.take().unwrap()).lines();
    while lines.next_line().await.unwrap().expect("the parent failed") != "started" {}

    // The JVM holds this file's lock for as long as it lives.
    let console = File::open(dir.path().join("console.log")).unwrap();
    assert!(console.try_lock().is_err());
    parent.kill().await.unwrap();
    let ended = async {
        while console.try_lock().is_err() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(30), ended).await.expect("the JVM outlived its parent");
}
