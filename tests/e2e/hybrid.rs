//! Keywords, fusion, logic, thresholds, groups and pages, through CQL.

use std::collections::HashSet;
use std::ops::ControlFlow;

use scylla::response::PagingState;
use scylla::statement::Statement;

use crate::harness::{Keyspace, becomes, project_file, shared, shared_default};

const PAGED: &str = "WITH ann_options = {'paged': true}";

/// The first column of each row, read in pages of this size. The engine must have answered.
async fn in_pages(ks: &Keyspace, search: &str, size: i32) -> Vec<i32> {
    in_pages_between(ks, search, size, async || ()).await
}

async fn in_pages_between(
    ks: &Keyspace,
    search: &str,
    size: i32,
    between: impl AsyncFn(),
) -> Vec<i32> {
    let search = Statement::new(search.replace(" ks.", &format!(" {}.", ks.name)));
    let (search, mut state, mut ids) = (search.with_page_size(size), PagingState::start(), vec![]);
    loop {
        let asked = ks.session.query_single_page(search.clone(), (), state).await;
        let (page, next) = asked.unwrap_or_else(|error| panic!("{error}\nin: {}", search.contents));
        assert_eq!(page.warnings().collect::<Vec<_>>(), [""; 0], "{}", search.contents);
        let page = page.into_rows_result().unwrap();
        assert!(page.rows_num() <= size as usize);
        let rows = page.rows::<scylla::value::Row>().unwrap();
        ids.extend(rows.map(|row| row.unwrap().columns[0].as_ref().unwrap().as_int().unwrap()));
        match next.into_paging_control_flow() {
            ControlFlow::Continue(further) => state = further,
            ControlFlow::Break(()) => return ids,
        }
        between().await;
    }
}

#[tokio::test]
async fn every_statement_of_the_manual_gives_the_rows_that_it_says() {
    let ks = shared_default().await.db.keyspace().await;
    let manual = std::fs::read_to_string(project_file("docs/search.md")).unwrap();
    let blocks = manual.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let (mut statement, mut searches) = (String::new(), 0);
    for line in blocks.flat_map(str::lines) {
        statement = format!("{statement} {}", line.replace(" shop.", " ks."));
        let Some((cql, comment)) = statement.split_once(';') else { continue };
        if let Some(ids) = comment.trim().strip_prefix("-- ") {
            let ids: Vec<i32> = ids.split(", ").map(|id| id.parse().unwrap()).collect();
            let size = if cql.contains("paged") { 2 } else { 1000 };
            assert_eq!(in_pages(&ks, cql, size).await, ids, "{cql}");
            searches += 1;
        } else {
            ks.run(cql).await;
        }
        statement.clear();
    }
    assert_eq!(searches, manual.matches("\nSELECT ").count());
}

/// Document 0 has the 1,000 chunks nearest to `[1, 0]`, and each of 29 more has two. A lower id is
/// nearer, but ids come in threes that tie.
async fn chunks() -> Keyspace {
    let ks = shared_default().await.db.keyspace().await;
    ks.run(
        "CREATE TABLE ks.t (doc int, id int, n int, body text, v vector<float, 2>, \
         PRIMARY KEY (doc, id))",
    )
    .await;
    let fresh = "WITH OPTIONS = {'fresh': 'true', 'similarity_function': 'euclidean'}";
    ks.run(format!("CREATE INDEX ON ks.t (v, n) USING 'vector_index' {fresh}")).await;
    ks.run("CREATE INDEX ON ks.t (body) USING 'fulltext_index' WITH OPTIONS = {'fresh': 'true'}")
        .await;
    ks.run_all((0..1058).map(|id| {
        let (doc, n, away) = (doc_of(id), id % 5, id / 3);
        let body = format!("chunk{} {}", id % 7, "word ".repeat(1 + id as usize % 4));
        format!("INSERT INTO ks.t (doc, id, n, body, v) VALUES ({doc}, {id}, {n}, '{body}', [1, {away}])")
    }))
    .await;
    ks
}

fn doc_of(id: i32) -> i32 {
    (id - 998).max(0) / 2
}

#[tokio::test]
async fn groups_and_pages_hold_for_every_kind_of_ranking() {
    let ks = chunks().await;
    let ann = "ORDER BY v ANN OF [1, 0]";
    let grouped = format!("SELECT doc FROM ks.t {ann} PER PARTITION LIMIT 1 LIMIT 10");
    assert_eq!(ks.by_engine(&grouped).await, Vec::from_iter(0..10));
    let near = format!("WHERE similarity_euclidean(v, [1, 0]) >= 0.2 AND n != 1 {ann} LIMIT 99");
    assert_eq!(ks.by_engine(&format!("SELECT id FROM ks.t {near}")).await, [0, 2, 3, 4, 5, 7, 8]);

    let rrf = "ORDER BY RRF(ANN(v, [1, 0]), BM25(body, 'word chunk3'))";
    for ranking in [ann, "ORDER BY BM25(body, 'word chunk3')", rrf] {
        for (filter, groups, count) in [
            ("", "", 1058),
            ("WHERE n = 0 OR body : 'chunk0'", "", 333),
            ("", "PER PARTITION LIMIT 1", 30),
        ] {
            let search = format!("SELECT id FROM ks.t {filter} {ranking} {groups} LIMIT 2000");
            let whole = in_pages(&ks, &format!("{search} {PAGED}"), 2000).await;
            assert_eq!((whole.len(), HashSet::<_>::from_iter(&whole).len()), (count, count));
            assert_eq!(in_pages(&ks, &format!("{search} {PAGED}"), count as i32 / 7).await, whole);
        }
    }
}

#[tokio::test]
async fn writes_between_the_pages_of_a_keyword_search_repeat_and_lose_no_row() {
    let ks = shared_default().await.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int, at timeuuid, body text, PRIMARY KEY (id, at))").await;
    ks.run("CREATE INDEX ON ks.t (body) USING 'fulltext_index' WITH OPTIONS = {'fresh': 'true'}")
        .await;
    let insert =
        |id, body| format!("INSERT INTO ks.t (id, at, body) VALUES ({id}, now(), '{body}')");
    ks.run_all((1..=20).map(|id| insert(id, "kettle"))).await;
    let search =
        format!("SELECT id FROM ks.t WHERE id > 0 ORDER BY BM25(body, 'kettle') LIMIT 99 {PAGED}");
    // One makes the word commoner, which lowers every score, and the other raises them.
    for body in ["kettle", "teapot"] {
        let found =
            in_pages_between(&ks, &search, 6, async || _ = ks.run(insert(0, body)).await).await;
        assert_eq!(found, Vec::from_iter(1..=20), "{body}");
    }
}

#[tokio::test]
async fn a_prepared_fusion_is_one_call_and_its_score_is_the_sum_over_ranks() {
    let ks = shared_default().await.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, lang text, body text, v vector<float, 2>)")
        .await;
    ks.run("CREATE INDEX ON ks.t (v) USING 'sai'").await;
    ks.run("CREATE INDEX ON ks.t (body) USING 'sai' WITH OPTIONS = {'index_analyzer': 'english'}")
        .await;
    for row in ["1, 'cups', [1, 0]", "2, '<i>kettles</i>', [1, 1]", "3, 'kettle', [1, 0]"] {
        ks.run(format!("INSERT INTO ks.t (id, body, v) VALUES ({row})")).await;
    }
    let search = format!(
        "SELECT id, RRF(), BM25_HIGHLIGHT(body, ?) FROM {} WHERE id != ? \
         ORDER BY RRF(ANN(v, ?), BM25(body, ?)) LIMIT ?",
        ks.full("t")
    );
    let search = ks.session.prepare(search).await.unwrap();
    let values = ("kettle", 3, vec![1.0f32, 0.0], "kettle", 5);
    let rows = ks.session.execute_unpaged(&search, values).await.unwrap();
    let rows = rows.into_rows_result().unwrap();
    let rows: Vec<(i32, f32, Option<String>)> = rows.rows().unwrap().map(Result::unwrap).collect();
    let [(2, first, Some(fragment)), (1, second, None)] = &rows[..] else { panic!("{rows:?}") };
    assert!((first - (1.0 / 62.0 + 1.0 / 61.0)).abs() < 1e-6 && (second - 1.0 / 61.0).abs() < 1e-6);
    assert!(fragment.contains("&gt;<b>kettles</b>&lt;"), "{fragment}");

    let fused = "SELECT id FROM ks.t ORDER BY RRF(ANN(v, [1, 0]), BM25(body, 'cup')) LIMIT 2";
    let trace = ks.trace(fused).await;
    assert_eq!(trace.matches("searched the index").count(), 1, "{trace}");
    assert!(trace.contains("on a channel"), "{trace}");
    let wordy = (0..1025).map(|word| format!("w{word} ")).collect::<String>();
    let refusal = ks.try_run(fused.replace("cup", &wordy)).await.unwrap_err();
    assert!(refusal.contains("400"), "{refusal}");
}

#[tokio::test]
async fn scylladbs_form_follows_inserts_updates_and_deletes() {
    let ks = shared().await.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, body text)").await;
    ks.run("INSERT INTO ks.t (id, body) VALUES (1, 'Red kettle with a lid')").await;
    ks.run("CREATE CUSTOM INDEX ON ks.t (body) USING 'fulltext_index'").await;
    let search = "FROM ks.t WHERE BM25(body, 'kettle') > 0 ORDER BY BM25(body, 'kettle')";
    // With LIMIT 1, a key that the index kept too long would leave no row.
    let best = async || ks.ints(format!("SELECT id {search} LIMIT 1")).await;
    becomes(Ok(vec![1]), best).await;
    for (write, id) in [
        ("INSERT INTO ks.t (id, body) VALUES (2, 'Kettle')", 2),
        ("UPDATE ks.t SET body = 'Teapot' WHERE id = 2", 1),
        ("INSERT INTO ks.t (id, body) VALUES (3, 'Kettle')", 3),
        ("DELETE FROM ks.t WHERE id = 3", 1),
    ] {
        ks.run(write).await;
        becomes(Ok(vec![id]), best).await;
    }
    let marked = ks.select(format!("SELECT BM25_HIGHLIGHT(body, 'kettle') {search} LIMIT 9")).await;
    assert_eq!(marked, Ok(vec![("Red <b>kettle</b> with a lid".to_owned(),)]));
}
