//! `pilotfish doctor`.

use crate::harness::{Cluster, Proxy, Shell, shared, shared_default, shared_older};

/// Runs every check through a proxy, and makes sure that nothing was left or written elsewhere.
async fn with_scratch(cluster: &Cluster, said: &[&str]) {
    let (mut shell, proxy) = (Shell::on(cluster).await, Proxy::to(&cluster.db).await);
    shell.db = proxy.address();
    let scratch = format!("{}_scratch", shell.ks.name);
    let line =
        format!("pilotfish doctor --keyspace {} --scratch-keyspace {scratch}", shell.ks.name);
    let ran = shell.run(&line).await.ends(0, said);
    let passed =
        |check| ran.out.lines().filter(|it| it.starts_with(&format!("pass  {check}"))).count();
    assert_eq!([passed("key"), passed("change")], [23, 14], "{}", ran.out);
    assert!(passed("filter") >= 32, "{}", ran.out);

    assert!(proxy.statements().iter().any(|(cql, _)| cql.starts_with("TRUNCATE")));
    for (cql, _) in proxy.statements() {
        assert!(cql.to_uppercase().starts_with("SELECT") || cql.contains(&scratch), "{cql}");
    }
    let keyspaces = shell.ks.select("SELECT keyspace_name FROM system_schema.keyspaces").await;
    assert!(!keyspaces.unwrap().contains(&(scratch,)));
}

#[tokio::test]
async fn the_whole_loop_passes_on_the_newest_release() {
    with_scratch(shared().await, &["2026.3.0 has every feature", "0 failed, 1 skipped"]).await;
}

#[tokio::test]
#[ignore = "it is slow, so `make soak` runs it"]
async fn the_whole_loop_passes_on_an_older_release_which_is_told_what_it_lacks() {
    let said = ["--close-when-unready, or upgrade to 2026.1.10 or 2026.2.3", "0 failed, 2 skipped"];
    with_scratch(shared_older().await, &said).await;
}

#[tokio::test]
async fn the_whole_loop_passes_on_cassandra() {
    with_scratch(shared_default().await, &["Cassandra 5.0", "in the cassandra dialect"]).await;
}

#[tokio::test]
async fn a_table_is_priced_and_a_keyspace_that_exists_is_left_alone() {
    let cluster = shared().await;
    let shell = Shell::on(cluster).await;
    let tablets = "WITH tablets = {'min_tablet_count': 256}";
    shell
        .ks
        .run(format!(
            "CREATE TABLE ks.t (id int PRIMARY KEY, body text, v vector<float, 2>) {tablets}"
        ))
        .await;
    shell.ks.run("CREATE CUSTOM INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    shell.ks.run("CREATE CUSTOM INDEX by_body ON ks.t (body) USING 'fulltext_index'").await;
    cluster.service.index_serving(&shell.ks, "by_v").await;
    let doctor = format!("pilotfish doctor --keyspace {}", shell.ks.name);

    let said = ["uses them", "256 streams", "10,000 reads a second", "1,331 reads", "gets answers"];
    shell.run(&doctor).await.ends(0, &said);
    let report = shell.run(&format!("{doctor} --poll-budget 100 --json")).await.json();
    let polling = report["findings"].as_array().unwrap().iter().find(|it| it["check"] == "polling");
    assert_eq!((&report["passed"], &polling.unwrap()["outcome"]), (&true.into(), &"warn".into()));

    shell.run(&format!("{doctor} --db-datacenter moon")).await.ends(2, &["one of datacenter1"]);
    shell.run(&format!("{doctor} --scratch-keyspace 'a;b'")).await.ends(2, &["underscores"]);
    shell.run(&format!("{doctor} --scratch-keyspace {}", shell.ks.name)).await.ends(2, &["exists"]);
    assert_eq!(shell.ks.ints("SELECT id FROM ks.t").await, Ok(vec![]));
}
