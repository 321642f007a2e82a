//! `pilotfish load`.

use std::ops::Range;

use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::harness::{Proxy, Ran, Shell, becomes, free_port, project_file, shared, shared_default};

const LOAD: &str = "pilotfish load rows.csv --table ks.t";

fn rows(ids: Range<i32>) -> String {
    let lines = ids.map(|id| format!("{id},[{id} 1]\n"));
    ["id,v\n".to_owned()].into_iter().chain(lines).collect()
}

async fn count(shell: &Shell) -> i64 {
    shell.ks.select::<(i64,)>("SELECT count(*) FROM ks.t").await.unwrap()[0].0
}

#[tokio::test]
async fn the_sample_is_searchable_as_soon_as_one_command_ends() {
    let shell = Shell::new().await;
    let load = "pilotfish load $SAMPLE/vectors.npy $SAMPLE/rows.jsonl --table loaded.words";
    let ran = shell.run(load).await.ends(0, &["CREATE KEYSPACE", "Loaded 4,000 rows"]);
    let suggested = ran.out.lines().find(|line| line.contains("pilotfish query")).unwrap();
    shell.run(suggested).await.ends(0, &["0.8495", "bitter almond"]);

    let query = "pilotfish query loaded.words --vector-file $SAMPLE/queries.jsonl --json";
    let phrases = std::fs::read_to_string(project_file("examples/sample/queries.jsonl")).unwrap();
    let phrase: Value = phrases.lines().next().unwrap().parse().unwrap();
    assert_eq!(shell.run(query).await.json()["hits"][0]["row"]["id"], phrase["nearest"][0]);
    assert!(!shell.path("loaded.words.rejects.jsonl").exists());
    shell.ks.run("DROP INDEX loaded.words_embedding_idx").await;
}

#[tokio::test]
async fn a_dry_run_writes_nothing_and_prints_cql_that_cqlsh_takes() {
    let mut shell = Shell::new().await;
    shell.write("rows.csv", "id,order,\"x\"\"; DROP\",v\n1,2,\"a\n;b\",[1 2]\n");
    let line = format!("{LOAD} --filter-columns order --dry-run");
    let cql = shell.run(&line).await.ends(0, &["1 row would be written"]).out;
    assert!(shell.ks.try_run("SELECT * FROM ks.t").await.is_err());
    shell.cqlsh(&cql).await.ends(0, &[]);
    assert_eq!(count(&shell).await, 0);
    assert!(!shell.run(&line).await.ends(0, &[]).out.contains("CREATE"));

    shell.db = format!("127.0.0.1:{}", free_port());
    shell
        .run(&line)
        .await
        .ends(0, &["cannot be reached", "'NetworkTopologyStrategy'", "CREATE TABLE"]);
    shell.run(LOAD).await.ends(2, &[&shell.db]);
}

#[tokio::test]
async fn bad_rows_go_to_the_rejects_file_and_the_exit_status_says_so() {
    let shell = Shell::new().await;
    let long_key = "k".repeat(70_000);
    shell.write(
        "rows.csv",
        format!("id,v\na,[1 2]\nb,[1 2 3]\n{long_key},[1 2]\na,[5 6]\nc,[3 4]\n"),
    );
    shell
        .run(LOAD)
        .await
        .ends(1, &["rows.csv, row 2 (line 3): the vector has 3", "Rejected 3 rows"]);
    assert_eq!(count(&shell).await, 2);
    assert_eq!(
        shell.ks.select("SELECT v FROM ks.t WHERE id = 'a'").await,
        Ok(vec![(vec![1.0_f32, 2.0],)])
    );

    let rejects = std::fs::read_to_string(shell.path(&shell.ks.full("t.rejects.jsonl"))).unwrap();
    let rejects: Vec<Value> = rejects.lines().map(|line| line.parse().unwrap()).collect();
    let reason = "the vector has 3 components, not 2";
    let data = json!({"id": "b", "v": "[1 2 3]"});
    assert_eq!(
        rejects[0],
        json!({"file": "rows.csv", "row": 2, "line": 3, "reason": reason, "data": data})
    );
    assert!(rejects[1]["reason"].as_str().unwrap().starts_with("the database refused it"));
    assert_eq!(rejects[2]["row"], 4);

    shell.run(&format!("{LOAD} --rejects ./rows.csv")).await.ends(2, &["is part of the input"]);
}

#[tokio::test]
async fn an_existing_table_gets_its_own_types_and_keeps_its_other_columns() {
    let shell = Shell::new().await;
    shell.ks.run("CREATE TYPE ks.size (w int, h int)").await;
    let columns = "\"Shop\" ascii, n smallint, zip text, price decimal, seen timestamp, tags set<text>, \
                   size frozen<size>, kept text, emb vector<float, 2>";
    shell.ks.run(format!("CREATE TABLE ks.t ({columns}, PRIMARY KEY (\"Shop\", n))")).await;
    shell.ks.run("INSERT INTO ks.t (\"Shop\", n, kept, zip) VALUES ('a', 2, 'mine', 'old')").await;
    let first = r#"{"shop":"a","n":"1","zip":"02134","price":2.50,"seen":"2031-03-04 05:06+01:00","tags":["y","x"],"size":{"w":3},"vector":[1,2]}"#;
    shell.write("rows.jsonl", format!("{first}\n{}", r#"{"shop":"a","n":2.0,"vector":[2,1]}"#));
    shell.run("pilotfish load rows.jsonl --table ks.t").await.ends(0, &["CREATE CUSTOM INDEX"]);

    let answer = shell.run("pilotfish query ks.t --vector 1,2 --json").await.json();
    let expected = json!({"Shop": "a", "n": 1, "zip": "02134", "price": "2.50", "kept": null,
        "seen": "2031-03-04T04:06:00.000Z", "tags": ["x", "y"], "size": {"w": 3, "h": null}});
    assert_eq!(answer["hits"][0]["row"], expected);
    let second = &answer["hits"][1]["row"];
    assert_eq!([&second["kept"], &second["zip"]], [&json!("mine"), &Value::Null]);
}

#[tokio::test]
async fn loading_again_changes_only_what_the_file_changed_and_waits_for_it() {
    let shell = Shell::new().await;
    shell.write("rows.csv", rows(0..300));
    shell.run(&format!("{LOAD} --similarity euclidean")).await.ends(0, &[]);
    shell.write("rows.csv", rows(0..400).replace("[7 1]", "[-50 1]"));
    let ran = shell.run(&format!("{LOAD} --json")).await.ends(0, &[]);
    assert!(!ran.err.contains("CREATE"), "{}", ran.err);
    assert_eq!([&ran.json()["loaded"], &ran.json()["searchable"]], [&json!(400), &json!(true)]);
    for (near, id) in [(-50, 7), (399, 399)] {
        let search = format!("SELECT id FROM ks.t ORDER BY v ANN OF [{near}, 1] LIMIT 1");
        assert_eq!(shell.ks.select(search).await, Ok(vec![(i64::from(id),)]));
    }
    assert_eq!(count(&shell).await, 400);
    assert_eq!(ran.json()["lines"], json!({"read": 401, "rows": 400, "skipped": {"header": 1}}));
}

#[tokio::test]
async fn row_numbers_never_overwrite_another_files_rows_unasked() {
    let shell = Shell::new().await;
    let load = async |text, flags| {
        shell.write("rows.csv", text);
        shell.run(&format!("{LOAD} --no-wait {flags}")).await
    };
    load("v\n[1 2]\n[3 4]\n", "").await.ends(0, &["the key is the row number from 0"]);
    load("v\n[1 2]\n[3 4]\n", "").await.ends(0, &[]);
    load("v\n[5 6]\n", "").await.ends(2, &["--row-numbers=FIRST"]);
    load("v\n[5 6]\n", "--row-numbers=2").await.ends(0, &[]);
    assert_eq!(count(&shell).await, 3);
}

#[tokio::test]
async fn row_numbers_are_checked_in_every_partition() {
    let shell = Shell::new().await;
    let line = format!("{LOAD} --partition-by kind --no-wait");
    shell.write("rows.csv", "kind,v\na,[1 2]\nb,[3 4]\n");
    shell.run(&line).await.ends(0, &[]);
    shell.write("rows.csv", "kind,v\nc,[5 6]\nb,[7 8]\n");
    shell.run(&line).await.ends(2, &["--row-numbers=FIRST"]);
    let kept = shell.ks.select("SELECT v FROM ks.t WHERE kind = 'b'").await;
    assert_eq!(kept, Ok(vec![(vec![3.0_f32, 4.0],)]));
}

#[tokio::test]
async fn a_second_index_is_waited_for_although_the_first_answers() {
    let shell = Shell::new().await;
    shell.write("rows.csv", "id,kind,v\n1,a,[1 2]\n2,b,[3 4]\n");
    shell.run(LOAD).await.ends(0, &[]);
    shell.run(&format!("{LOAD} --filter-columns kind")).await.ends(0, &["t_v_idx_1"]);
    let search =
        "SELECT id FROM ks.t WHERE kind = 'b' ORDER BY v ANN OF [1, 2] LIMIT 1 ALLOW FILTERING";
    assert_eq!(shell.ks.select(search).await, Ok(vec![(2_i64,)]));
    let rival = format!("{LOAD} --filter-columns kind --similarity euclidean");
    shell.run(&rival).await.ends(0, &["t_v_idx_2", "measures this column by cosine"]);
}

/// A shell whose commands reach the database through a proxy, with 200 rows to load.
async fn behind_proxy() -> (Shell, Proxy) {
    let (mut shell, proxy) = (Shell::new().await, Proxy::to(&shared().await.db).await);
    shell.db = proxy.address();
    shell.write("rows.csv", rows(0..200));
    (shell, proxy)
}

/// Starts a load, one row at a time, that gets no further than `written` rows.
async fn stalled(shell: &Shell, proxy: &Proxy, written: usize) -> Child {
    proxy.fail(&["INSERT"], written, usize::MAX);
    let child = shell.command(&format!("{LOAD} --concurrency 1")).spawn().unwrap();
    becomes(true, async || proxy.failures_left() < usize::MAX).await;
    child
}

async fn interrupt(child: Child, proxy: &Proxy) {
    let id = child.id().unwrap().to_string();
    Command::new("sh").args(["-c", "kill -INT $0", &id]).status().await.unwrap();
    Ran::from(child.wait_with_output().await.unwrap()).ends(2, &["again to resume"]);
    proxy.release();
}

#[tokio::test]
async fn timeouts_and_a_cut_link_lose_no_row() {
    let (shell, proxy) = behind_proxy().await;
    let child = stalled(&shell, &proxy, 50).await;
    proxy.cut(true);
    proxy.fail(&["INSERT"], 10, 4);
    proxy.cut(false);
    Ran::from(child.wait_with_output().await.unwrap()).ends(0, &["Loaded 200 rows"]);
    assert_eq!((proxy.failures_left(), count(&shell).await), (0, 200));
}

#[tokio::test]
async fn an_interrupted_load_resumes_where_it_stopped_and_still_lists_every_reject() {
    let (shell, proxy) = behind_proxy().await;
    shell.write("rows.csv", rows(0..200).replace("[3 1]", "[3]"));
    interrupt(stalled(&shell, &proxy, 120).await, &proxy).await;
    let report =
        shell.run(&format!("{LOAD} --json")).await.ends(1, &["Resuming after row 121"]).json();
    assert_eq!([&report["loaded"], &report["resumed"], &report["rejected"]], [199, 120, 1]);
    assert_eq!(count(&shell).await, 199);
    assert_eq!(shell.run(&format!("{LOAD} --json")).await.json()["resumed"], 0);
}

#[tokio::test]
async fn a_killed_load_resumes_from_its_last_checkpoint() {
    let (shell, proxy) = behind_proxy().await;
    proxy.delay(std::time::Duration::from_millis(50));
    let mut child = shell.command(&format!("{LOAD} --concurrency 1")).spawn().unwrap();
    let is_checkpoint = |entry: std::fs::DirEntry| entry.path().extension().is_some();
    let saved =
        || Some(shell.path("state/pilotfish/loads").read_dir().ok()?.flatten().any(is_checkpoint));
    becomes(Some(true), async || saved()).await;
    child.kill().await.unwrap();
    proxy.delay(Default::default());
    shell.run(LOAD).await.ends(0, &["of them in an earlier run"]);
    assert_eq!(count(&shell).await, 200);
}

#[tokio::test]
async fn a_table_emptied_since_the_interruption_is_loaded_from_the_start() {
    let (shell, proxy) = behind_proxy().await;
    interrupt(stalled(&shell, &proxy, 120).await, &proxy).await;
    shell.ks.run("TRUNCATE ks.t").await;
    assert_eq!(shell.run(&format!("{LOAD} --json")).await.json()["resumed"], 0);
    assert_eq!(count(&shell).await, 200);
}

#[tokio::test]
async fn nested_rows_load_with_a_filter_on_a_path_a_map_and_a_second_vector() {
    let shell = Shell::new().await;
    let point = |id: i32, genre| json!({"id": id, "payload": {"genre": genre}, "vector": [id, 1, 0], "title_vector": [0.5, id]});
    shell.write("a.json", json!({"result": [point(1, "drama"), point(2, "war")]}).to_string());
    let load = "pilotfish load a.json --table ks.t --rows result --filter-columns";
    shell.run(&format!("{load} payload.genre")).await.ends(0, &["title_vector vector<float, 2>"]);

    let query = "pilotfish query ks.t --like 1 --where payload.genre=war --json";
    let row = json!({"id": 2, "payload": {"genre": "war"}, "payload.genre": "war"});
    assert_eq!(shell.run(query).await.json()["hits"][0]["row"], row);
    let by_entry = "SELECT title_vector FROM ks.t WHERE payload['genre'] = 'war' ALLOW FILTERING";
    assert_eq!(shell.ks.select(by_entry).await, Ok(vec![(vec![0.5_f32, 2.0],)]));
}

#[tokio::test]
async fn lists_and_maps_are_filtered_on_and_a_second_embedding_is_searched() {
    let shell = Shell::on(shared_default().await).await;
    let rows = [
        json!({"id": 1, "tags": ["a", "b"], "size": {"w": 1}, "v": [1, 0, 0], "title_vec": [0.5, 0]}),
        json!({"id": 2, "tags": ["b", "c"], "size": {"h": 2}, "v": [1, 1, 0], "title_vec": [0, 0.5]}),
        json!({"id": 3, "tags": [], "size": {"w": 3}, "v": [0, 1, 0], "title_vec": [0.5, 0.1]}),
    ];
    shell.write("a.jsonl", rows.map(|row| row.to_string()).join("\n"));
    let load = "pilotfish load a.jsonl --table ks.t --vector-column";
    shell.run(&format!("{load} v --filter-columns tags,size")).await.ends(0, &["(v, tags, size)"]);
    shell.run(&format!("{load} title_vec")).await.ends(0, &["t_title_vec_idx"]);

    for (flags, expected) in [
        ("v --where 'tags contains b'", json!([2])),
        ("v --where 'size CONTAINS KEY w'", json!([3])),
        ("v --where 'size CONTAINS 2'", json!([2])),
        ("title_vec", json!([3, 2])),
    ] {
        let query = format!("pilotfish query ks.t --like 1 --json --vector-column {flags}");
        let answer = shell.run(&query).await.ends(0, &[]).json();
        let ids = answer["hits"].as_array().unwrap().iter().map(|hit| &hit["row"]["id"]);
        assert_eq!(json!(Vec::from_iter(ids)), expected, "{flags}");
    }
}

#[tokio::test]
async fn what_cqlsh_copies_out_of_one_table_loads_into_its_twin() {
    let shell = Shell::new().await;
    let columns = "id int PRIMARY KEY, at timestamp, body text, meta map<text, text>, tags set<text>, v vector<float, 2>";
    for table in ["t", "twin"] {
        shell.ks.run(format!("CREATE TABLE ks.{table} ({columns})")).await;
    }
    for row in [
        json!({"id": 1, "at": "2031-03-04 05:06:07+0000", "body": "a \"b\" c\\d\ne\u{1}", "meta": {"k": "it's \\b \"x\""}, "tags": ["a", "b\nc"], "v": [1, 2]}),
        json!({"id": 2, "body": "a, \"b\" c\\d\te\u{a0}ż", "v": [1, 3]}),
    ] {
        shell.ks.run(format!("INSERT INTO ks.t JSON $${row}$$")).await;
    }
    let copy = format!(
        "COPY {} TO 'rows.csv' WITH HEADER = true AND NUMPROCESSES = 1;",
        shell.ks.full("t")
    );
    shell.cqlsh(&copy).await.ends(0, &["2 rows exported"]);
    shell
        .run("pilotfish load rows.csv --table ks.twin --no-wait")
        .await
        .ends(0, &["--quoting cqlsh"]);
    let rows = async |table| {
        shell.ks.select::<(String,)>(format!("SELECT JSON * FROM ks.{table}")).await.unwrap()
    };
    assert_eq!(rows("twin").await, rows("t").await);
}
