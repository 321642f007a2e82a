//! Real clients: the Python driver, cqlsh, LangChain and LlamaIndex, and the examples that use them.

use serde_json::Value;

use crate::harness::{Cluster, Ran, Shell, eventually, project_file, shared, shared_default};

/// The script holds the assertions.
async fn run_script(cluster: &Cluster, name: &str) {
    let shell = Shell::on(cluster).await;
    let mut python = shell.python();
    python.arg(project_file("tests/e2e/python").join(name));
    Ran::of(python.args([&shell.db, &shell.ks.name, &shell.url]), "").await.ends(0, &[]);
}

fn read(path: &str) -> String {
    std::fs::read_to_string(project_file(path)).unwrap()
}

#[tokio::test]
async fn the_python_driver_searches_filters_and_sees_its_changes() {
    run_script(shared().await, "driver.py").await;
}

#[tokio::test]
async fn langchains_store_adds_searches_expires_deletes_and_clears() {
    run_script(shared().await, "langchain_store.py").await;
}

#[tokio::test]
async fn langchain_and_llamaindex_filter_by_metadata_and_read_their_own_writes() {
    run_script(shared_default().await, "metadata_filters.py").await;
}

#[tokio::test]
async fn langchains_body_search_keeps_to_the_texts_that_have_its_words() {
    run_script(shared_default().await, "body_search.py").await;
}

#[tokio::test]
async fn the_cqlsh_quick_start_finds_what_its_comments_say() {
    let shell = Shell::new().await;
    shell.cqlsh(&read("examples/cqlsh/setup.cql")).await.ends(0, &[]);
    eventually(async || {
        let ran = shell.cqlsh(&read("examples/cqlsh/search.cql")).await;
        let names = ran.out.lines().filter_map(|line| Some(line.split_once('|')?.0.trim()));
        let names: Vec<_> = names.filter(|name| *name != "name").collect();
        if names == ["camp stove", "kettle", "trail guide"] { Ok(()) } else { Err(ran) }
    })
    .await;
    let unfiltered = "SELECT id FROM quickstart.items WHERE price < 9 ORDER BY embedding ANN OF [1, 0, 0] LIMIT 1;";
    shell.cqlsh(unfiltered).await.ends(2, &["ALLOW FILTERING"]);
    shell.ks.run("DROP INDEX quickstart.items_by_embedding").await;
}

#[tokio::test]
async fn the_langchain_example_retrieves_each_phrases_nearest_entry() {
    let shell = Shell::new().await;
    let mut python = shell.python();
    python.arg(project_file("examples/langchain/retrieve.py")).args(["--db", &shell.db]);
    let ran = Ran::of(&mut python, "").await.ends(0, &[]);

    let lines =
        |path| -> Vec<Value> { read(path).lines().map(|line| line.parse().unwrap()).collect() };
    let rows = lines("examples/sample/rows.jsonl");
    for query in lines("examples/sample/queries.jsonl") {
        let row = &rows[query["nearest"][0].as_u64().unwrap() as usize];
        let expected = format!("{}\n  [{}] {}:", query["text"], row["category"], row["name"]);
        assert!(ran.out.contains(&expected.replace('"', "")), "{expected} is not in:\n{}", ran.out);
    }
    shell.ks.run("DROP INDEX langchain.idx_vector_dictionary").await;
}
