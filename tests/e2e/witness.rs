//! The `scylla-cdc` crate, which knows nothing of Pilotfish, as a witness to the plugin's log.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use pilotfish_model::{
    Action, Change, ColumnId, IndexDefinition, PrimaryKey, Projection, Timestamp, Value,
};
use pilotfish_read::{Clock, Cql, Database, DbConfig, LogReader, Sink, Span, TokenRange};
use scylla::value::CqlValue;
use scylla_cdc::consumer::{CDCRow, Consumer, ConsumerFactory, OperationType};
use scylla_cdc::log_reader::CDCLogReaderBuilder;

use crate::harness::{Items, becomes, shared};

/// A change in words that both readers can give: its timestamp, key, and what happened.
type Described = (i64, Vec<i32>, String);

#[derive(Clone, Default)]
struct Seen(Arc<Mutex<Vec<Described>>>);

impl Seen {
    fn add(&self, at: i64, key: Vec<i32>, what: String) {
        self.0.lock().unwrap().push((at, key, what));
    }

    fn sorted(&self) -> Vec<Described> {
        let mut seen = self.0.lock().unwrap().clone();
        seen.sort();
        seen
    }
}

impl Sink for Seen {
    async fn deliver(&self, changes: Vec<Change>) {
        let ints = |key: &PrimaryKey| -> Vec<i32> {
            key.values().map(|bytes| i32::from_be_bytes(bytes.try_into().unwrap())).collect()
        };
        for Change { key, at, action } in changes {
            match action {
                Action::Write { cells, ttl } => {
                    let components = |value: &Value| match value {
                        Value::Embedding(embedding) => embedding.components().to_vec(),
                        other => panic!("{other:?} is no vector"),
                    };
                    let cell = cells.iter().find(|(column, _)| *column == ColumnId(0));
                    let vector = cell.map(|(_, value)| value.as_ref().map(components));
                    self.add(at.0, ints(&key), format!("{vector:?} for {ttl:?}"));
                }
                Action::DeleteRange { start, end } => {
                    for (side, bound) in [("from", start), ("to", end)] {
                        let key = [ints(&key), ints(&bound.prefix)].concat();
                        self.add(at.0, key, format!("{side} {}", bound.inclusive));
                    }
                }
                other => self.add(at.0, ints(&key), format!("{other:?}")),
            }
        }
    }
}

#[async_trait]
impl Consumer for Seen {
    async fn consume_cdc(&mut self, row: CDCRow<'_>) -> anyhow::Result<()> {
        let what = match row.operation {
            OperationType::RowInsert | OperationType::RowUpdate => {
                let vector = match row.get_value("v") {
                    Some(CqlValue::Vector(values)) => {
                        Some(Some(values.iter().flat_map(CqlValue::as_float).collect::<Vec<_>>()))
                    }
                    _ if row.is_value_deleted("v") => Some(None),
                    _ => None,
                };
                format!("{vector:?} for {:?}", row.ttl)
            }
            OperationType::RowDelete => "DeleteRow".into(),
            OperationType::PartitionDelete => "DeletePartition".into(),
            OperationType::RowRangeDelInclLeft => "from true".into(),
            OperationType::RowRangeDelExclLeft => "from false".into(),
            OperationType::RowRangeDelInclRight => "to true".into(),
            OperationType::RowRangeDelExclRight => "to false".into(),
            ref other => format!("{other:?}"),
        };
        let key = ["p", "up", "down"]
            .into_iter()
            .map_while(|name| row.get_value(name).as_ref()?.as_int());
        let (seconds, nanos) = row.time.get_timestamp().unwrap().to_unix();
        self.add(seconds as i64 * 1_000_000 + i64::from(nanos / 1000), key.collect(), what);
        Ok(())
    }
}

#[async_trait]
impl ConsumerFactory for Seen {
    async fn new_consumer(&self) -> Box<dyn Consumer> {
        Box::new(self.clone())
    }
}

#[tokio::test]
async fn scylla_cdc_sees_the_same_changes_as_our_tailer() -> Result<(), Box<dyn Error>> {
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    items.create_index().await;
    let start = Timestamp::now() - Duration::from_secs(1);
    items.fill(0..40).await;
    items.put(40, "USING TTL 900").await;
    items.run("ALTER TABLE ks.items WITH tablets = {'min_tablet_count': 4}").await;
    for cql in [
        "UPDATE ks.items SET v = [5, 5] WHERE p = 1 AND up = 0 AND down = 0",
        "UPDATE ks.items SET f = 2 WHERE p = 2 AND up = 0 AND down = 0",
        "UPDATE ks.items SET s = 2 WHERE p = 2",
        "DELETE v FROM ks.items WHERE p = 3 AND up = 0 AND down = 0",
        "DELETE FROM ks.items WHERE p = 4 AND up = 0 AND down = 0",
        "DELETE FROM ks.items WHERE p = 5",
        "DELETE FROM ks.items WHERE p = 6 AND up > 4 AND up <= 9",
        "DELETE FROM ks.items WHERE p = 7 AND up = 1 AND down > 3",
        "INSERT INTO ks.items (p, up, down, v) VALUES (50, 0, 0, [1, 1]) IF NOT EXISTS",
    ] {
        items.run(cql).await;
    }

    let config = DbConfig { nodes: vec![db.address()], ..DbConfig::default() };
    let ours = Arc::new(Cql::connect(&config, Arc::default()).await?);
    let indexes = ours.indexes().await?;
    let index = indexes.iter().find(|index| index.name.keyspace == items.name).unwrap();
    let index = IndexDefinition::from_schema(index)?.unwrap();
    let columns =
        (0..).map(ColumnId).zip([vec![index.target()], index.value_columns.clone()].concat());
    let projection = Projection { table: index.table_schema().into(), columns: columns.collect() };
    let by_us = Seen::default();
    let log = LogReader::new(ours, Clock::system(), projection, TokenRange::ALL).await?;
    let window = start..Timestamp::MAX;
    log.read(Span { streams: log.streams(&window), window, read_until: start }, &by_us).await?;
    assert_eq!(by_us.sorted().len(), 52);

    let by_them = Seen::default();
    let (mut reader, _running) = CDCLogReaderBuilder::new()
        .session(db.session.clone())
        .keyspace(&items.name)
        .table_name("items")
        .start_timestamp(Duration::from_micros(start.0 as u64))
        .safety_interval(Duration::from_millis(100))
        .sleep_interval(Duration::from_millis(200))
        .consumer_factory(Arc::new(by_them.clone()))
        .build()
        .await?;
    becomes(by_us.sorted(), async || by_them.sorted()).await;
    reader.stop();
    Ok(())
}
