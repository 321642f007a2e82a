//! `load` and `query` on older releases.

use crate::harness::{Cluster, Database, Shell, becomes, shared_older};

const ROWS: &str = "shop,id,kind,v\nnorth,1,a,[1 2]\nnorth,2,b,[3 4]\nsouth,3,b,[5 6]\n";
const LOAD: &str = "pilotfish load rows.csv --table ks.t";

#[tokio::test]
async fn no_command_restricts_a_column_that_it_does_not_select() {
    let shell = Shell::on(shared_older().await).await;
    shell.write("rows.csv", ROWS);
    let columns = "shop text, id int, kind text, v vector<float, 2>";
    shell.ks.run(format!("CREATE TABLE ks.t ({columns}, PRIMARY KEY ((shop, id)))")).await;
    // The first waits with a filter on the new index's column, and the second with one on the key.
    shell.run(&format!("{LOAD} --filter-columns kind")).await.ends(0, &[]);
    shell.run(LOAD).await.ends(0, &[]);
    let query =
        "pilotfish query ks.t --vector 1,2 --columns id --where shop=north --where kind=b --json";
    let hits = &shell.run(query).await.json()["hits"];
    assert_eq!((&hits[0]["row"], hits.get(1)), (&serde_json::json!({"id": 2}), None));

    let by_hand =
        "SELECT id FROM ks.t WHERE shop = 'north' ORDER BY v ANN OF [1, 2] LIMIT 1 ALLOW FILTERING";
    assert!(shell.ks.try_run(by_hand).await.unwrap_err().contains("the node can crash"));
}

#[tokio::test]
async fn an_index_that_was_not_created_and_a_refusal_with_no_reason_are_explained() {
    let shell = Shell::on(shared_older().await).await;
    shell.write("rows.csv", ROWS);
    shell.run(LOAD).await.ends(0, &[]);
    let second = format!("{LOAD} --filter-columns kind");
    shell.run(&second).await.ends(2, &["did not create the index t_v_idx_1", "before 2026.2"]);
    let query = "pilotfish query ks.t --vector 1,2 --where kind=b";
    shell.run(query).await.ends(2, &["HTTP status 400\n", "a filter that no index takes"]);
}

#[tokio::test]
#[ignore = "it is slow, so `make soak` runs it"]
async fn on_2025_4_load_waits_through_a_bare_503_while_doctor_names_the_missing_grant() {
    let db = Database::of_release("2025.4.2", |options| {
        options.logins = true;
        options.yaml.push(("permissions_validity".into(), "100ms".into()));
    })
    .await;
    let (admin, password) = (db.keyspace().await, tempfile::NamedTempFile::new().unwrap());
    admin.run("CREATE ROLE indexer WITH LOGIN = true AND PASSWORD = 'cassandra'").await;
    admin.run("GRANT VECTOR_SEARCH_INDEXING ON ALL KEYSPACES TO indexer").await;
    std::fs::write(&password, "cassandra").unwrap();
    let password = password.path().to_str().unwrap();
    let service = db.serve(&["--db-user", "indexer", "--db-password-file", password]).await;
    service.serving().await;
    let cluster = Cluster { db, service };
    let shell = Shell::on(&cluster).await;
    shell.write("rows.csv", ROWS);
    let run_as = async |role: &str, line: &str| {
        shell.run(&format!("{line} --db-user {role} --db-password-file {password}")).await
    };

    let grant = async {
        cluster.service.index_when(&shell.ks, "t_v_idx", |it| it.problem.is_some()).await;
        let advice = "give \"indexer\" SELECT on system.cdc_timestamps and system.cdc_streams";
        run_as("indexer", "pilotfish doctor").await.ends(1, &[advice, "2025.4.2 refuses WHERE"]);
        let metrics = async || cluster.service.get("/metrics").await.1;
        becomes(true, async || metrics().await.contains(r#"status="503""#)).await;
        for table in ["cdc_timestamps", "cdc_streams"] {
            admin.run(format!("GRANT SELECT ON system.{table} TO indexer")).await;
        }
    };
    let (load, ()) = tokio::join!(run_as("cassandra", LOAD), grant);
    load.ends(0, &["does not pass on how far a build is"]);
    run_as("indexer", "pilotfish doctor").await.ends(0, &["its log and its streams"]);
    run_as("cassandra", LOAD).await.ends(0, &[]);
    run_as("cassandra", "pilotfish query ks.t --vector 5,6 -k 1").await.ends(0, &["south"]);
}
