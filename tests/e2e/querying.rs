//! `pilotfish query`.

use serde_json::Value;

use crate::harness::{Cluster, Ran, Shell, releases, shared, shared_default};

const ITEMS: &str = "sku,kind,price,v\n\
    it's,pot,10,[1 0]\n007,pot,25.5,[1 0.5]\n\x1b[2J,tent,80,[0 1]\npeg,tent,2,[0.5 1]\n";

async fn loaded(cluster: &Cluster, flags: &str) -> (Shell, Ran) {
    let shell = Shell::on(cluster).await;
    shell.write("items.csv", ITEMS);
    let ran =
        shell.run(&format!("pilotfish load items.csv --table ks.t {flags}")).await.ends(0, &[]);
    (shell, ran)
}

fn skus(ran: &Ran) -> Vec<Value> {
    ran.json()["hits"].as_array().unwrap().iter().map(|hit| hit["row"]["sku"].clone()).collect()
}

#[tokio::test]
async fn a_vector_may_be_typed_read_from_a_file_or_piped_or_be_a_rows_own() {
    for cluster in releases().await {
        let (shell, _) = loaded(cluster, "").await;
        shell.write("v.txt", "[1.\n 0.]\n");
        for (target, input) in [
            ("--vector '[1, 0]'", ""),
            ("--vector-file v.txt", ""),
            ("--vector-file items.csv", ""),
            ("--vector-file -", "array([1., 0.], dtype=float32)"),
            ("--vector-file -", r#"{"data": [{"embedding": [1, 0]}]}"#),
        ] {
            let mut query =
                shell.command(&format!("pilotfish query ks.t {target} --limit 2 --json"));
            assert_eq!(skus(&Ran::of(&mut query, input).await), ["it's", "007"], "{target}");
        }
        let like = shell.run("pilotfish query ks.t --like \"it's\" --limit 2 --json").await;
        assert_eq!(skus(&like), ["007", "peg"]);
        let table =
            shell.run("pilotfish query ks.t --vector 0,1 -k 2 --columns sku,price").await.out;
        assert_eq!(
            table,
            " SCORE  sku        price\n1.0000  \\u{1b}[2J   80.0\n0.9472  peg          2.0\n"
        );
    }
}

#[tokio::test]
async fn scores_are_those_of_the_databases_own_functions() {
    for similarity in ["cosine", "euclidean", "dot_product"] {
        let (shell, _) = loaded(shared().await, &format!("--similarity {similarity}")).await;
        let hit =
            &shell.run("pilotfish query ks.t --vector 0.3,-0.4 --json").await.json()["hits"][1];
        assert_eq!(hit["row"]["sku"], "007");
        let select =
            format!("SELECT similarity_{similarity}(v, [0.3, -0.4]) FROM ks.t WHERE sku = '007'");
        let (expected,) = shell.ks.select::<(f32,)>(select).await.unwrap()[0];
        assert!(
            (hit["score"].as_f64().unwrap() - f64::from(expected)).abs() < 1e-6,
            "{similarity}"
        );
    }
}

#[tokio::test]
async fn filters_are_bound_by_their_columns_types() {
    for cluster in releases().await {
        let (shell, _) = loaded(cluster, "--filter-columns kind,price").await;
        for (filters, expected) in [
            ("--where 'price<=25.5' --where kind=tent", &["peg"][..]),
            ("--where \"sku IN (007, 'it''s') AND price > 3\"", &["it's", "007"]),
            ("--where \"kind=x'; DROP TABLE t; --\"", &[]),
        ] {
            let ran =
                shell.run(&format!("pilotfish query ks.t --vector 1,0 {filters} --json")).await;
            assert_eq!(skus(&ran), expected, "{filters}");
        }
    }
}

#[tokio::test]
async fn the_suggested_query_runs_as_printed_and_keeps_to_the_rows_partition() {
    let (shell, load) = loaded(shared().await, "--partition-by kind").await;
    let suggested = load.out.lines().find(|line| line.contains("pilotfish query")).unwrap();
    assert_eq!(skus(&shell.run(&format!("{suggested} --json")).await), ["007"]);
    let elsewhere = shell.run(&format!("{suggested} --where kind=tent -k 1 --json")).await;
    assert_eq!(skus(&elsewhere), ["peg"]);
}

#[tokio::test]
async fn loaded_text_is_searched_by_words_alone_or_fused_and_under_any_filter() {
    let shell = Shell::on(shared_default().await).await;
    let rows = [
        r#"{"sku": "a", "shop": 1, "Body": "Red kettles", "tags": [1], "v": [1.0, 0.0]}"#,
        r#"{"sku": "b", "shop": 1, "Body": "A teapot, not a kettle: blue", "tags": [2], "v": [1.0, 0.5]}"#,
        r#"{"sku": "c", "shop": 2, "Body": "Tent", "v": [0.0, 1.0]}"#,
    ];
    shell.write("items.jsonl", rows.join("\n"));
    let load = "pilotfish load items.jsonl --table ks.t --vector-column v --id-column shop,sku";
    shell.run(&format!("{load} --text-columns shop")).await.ends(2, &["must be text"]);
    let load = format!("{load} --text-columns body --analyzer english");
    shell.run(&format!("{load} --dry-run")).await.ends(0, &["USING 'fulltext_index'"]);
    shell.run(&load).await.ends(0, &[]);
    for (flags, expected) in [
        ("--text kettle", &["a", "b"][..]),
        ("--text kettle --where 'tags not contains 1'", &["b"]),
        ("--text tents --vector 1,0", &["c", "a", "b"]),
        ("--text kettle --like '[1, \"a\"]'", &["b", "c"]),
        ("--vector 1,0 --where 'tags is null or (shop != 2 and tags contains 2)'", &["b", "c"]),
        ("--vector 1,0 --where 'body : blue kettles'", &["b"]),
        ("--vector 1,0 --min-score 0.9 --limit 5000", &["a", "b"]),
    ] {
        let ran = shell.run(&format!("pilotfish query ks.t {flags} --json")).await.ends(0, &[]);
        assert_eq!(skus(&ran), expected, "{flags}");
    }
}

#[tokio::test]
async fn a_mistake_gets_a_message_that_names_it() {
    let (shell, _) = loaded(shared().await, "").await;
    shell.ks.run("CREATE TABLE ks.bare (id int PRIMARY KEY, e vector<float, 2>)").await;
    for (words, message) in [
        ("ks.nothing --like 1", "there is no table"),
        ("ks.bare --like 1", "(e) USING 'vector_index'"),
        ("ks.t --text pot --text-column kind", "(kind) USING 'fulltext_index'"),
        ("ks.t --like nobody", "no row with the key `nobody`"),
        ("ks.t --vector 1,2,3", "3 components, not 2"),
        ("ks.t --vector '[1 ... 2]'", "they are lost"),
        ("ks.t --vector-file missing.npy", "missing.npy"),
        ("ks.t --like peg --where colour=red", "no column `colour`"),
        ("ks.t --like peg --where price=cheap", "`cheap` is not a valid double"),
        ("ks.t --like peg --where kind=pot", "CREATE CUSTOM INDEX"),
        ("ks.t --like peg --where 'kind<>pot'", "is not a comparison"),
    ] {
        shell.run(&format!("pilotfish query {words}")).await.ends(2, &[message]);
    }
}
