//! What reading a log would cost ScyllaDB. These tables have no index, so no service reads them too.

use std::sync::Arc;

use futures::TryStreamExt;
use pilotfish_model::{
    Change, Column, ColumnId, ColumnKind, CqlType, Projection, TableName, TableSchema, Timestamp,
};
use pilotfish_read::{Clock, Cql, DbConfig, LogReader, Sink, Span, TokenRange};
use scylla::statement::Statement;

use crate::harness::{DEADLINE, Keyspace, becomes, shared};

/// At this many, the engine's page has 64 rows.
const DIMENSIONS: usize = 4000;
const ROWS: i64 = 2000;

#[derive(Clone)]
struct Discard;

impl Sink for Discard {
    async fn deliver(&self, _: Vec<Change>) {}
}

async fn logged_table(streams: usize) -> (Keyspace, Arc<LogReader>) {
    let db = &shared().await.db;
    let ks = db.keyspace().await;
    ks.run(format!(
        "CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, {DIMENSIONS}>) \
         WITH cdc = {{'enabled': true}} AND tablets = {{'min_tablet_count': {streams}}}"
    ))
    .await;
    let table = TableSchema {
        name: TableName { keyspace: ks.name.clone(), table: "t".into() },
        id: Default::default(),
        key_columns: vec![Column::new("id", CqlType::Int, ColumnKind::Partition)],
    };
    let vector = CqlType::Vector(CqlType::Float.into(), DIMENSIONS);
    let columns = vec![(ColumnId(0), Column::new("v", vector, ColumnKind::Regular))];
    let config = DbConfig { nodes: vec![db.address()], ..DbConfig::default() };
    let cql = Arc::new(Cql::connect(&config, Arc::default()).await.unwrap());
    let projection = Projection { table: table.into(), columns };
    (ks, LogReader::new(cql, Clock::system(), projection, TokenRange::ALL).await.unwrap())
}

/// The rows that have been read and returned, and how often an `IN` was asked for a later page.
async fn cost(ks: &Keyspace) -> (i64, i64, i64) {
    let select = format!(
        "SELECT rows_read, rows_returned, later_pages_of_in FROM system_pilotfish.log_reads \
         WHERE keyspace_name = '{}' AND table_name = 't'",
        ks.name
    );
    ks.select(select).await.unwrap()[0]
}

#[tokio::test]
async fn catching_up_reads_each_row_about_once_where_a_paged_in_reads_it_many_times() {
    let (ks, log) = logged_table(256).await;
    ks.run_all((0..ROWS).map(|id| format!("INSERT INTO ks.t (id) VALUES ({id})"))).await;
    let count = "SELECT count(*) FROM ks.t_scylla_cdc_log";
    becomes(Ok(vec![(ROWS,)]), async || ks.select::<(i64,)>(count).await).await;

    let window = Timestamp(0)..Timestamp::MAX;
    let streams = log.streams(&window);
    let span = Span { streams: streams.clone(), read_until: window.start, window };
    assert_eq!(log.read(span, &Discard).await.unwrap().delivered() as i64, ROWS);
    let (read, returned, later_pages) = cost(&ks).await;
    assert!((ROWS..ROWS * 5 / 4).contains(&read) && later_pages == 0, "{read}, {later_pages}");

    let select =
        format!(r#"SELECT id FROM {}.t_scylla_cdc_log WHERE "cdc$stream_id" IN ?"#, ks.name);
    let pages =
        ks.session.query_iter(Statement::new(select).with_page_size(64), (&streams[..100],));
    let rows: Vec<(i32,)> =
        pages.await.unwrap().rows_stream::<(i32,)>().unwrap().try_collect().await.unwrap();
    let after = cost(&ks).await;
    assert_eq!(after.1 - returned, rows.len() as i64);
    assert!(after.0 - read > 4 * rows.len() as i64 && after.2 > 0, "{after:?}");
    println!("{read} rows read for {ROWS}; with a paged IN, {} for {}", after.0 - read, rows.len());
}

#[tokio::test]
async fn more_streams_than_fill_a_page_are_listed_once() {
    let (_ks, log) = tokio::time::timeout(DEADLINE, logged_table(1024)).await.unwrap();
    assert_eq!(log.streams(&(Timestamp(0)..Timestamp::MAX)).len(), 1024);
}
