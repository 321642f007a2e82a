//! A model of the database, behind the trait that the real one is behind. It is slow by chance,
//! gives short and empty pages, and fails reads.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use pilotfish_model::{
    IndexName, Projection, SchemaColumn, SchemaIndex, TableName, Timestamp, token,
};
use pilotfish_read::{
    Clock, Cursor, Database, Detail, Entry, HistoryRow, Page, Query, ReadError, Select, StreamId,
    TokenRange,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use uuid::Uuid;

use super::log::{Log, WireRow};
use super::table::{Cell, ELEMENTS, Key, Table, collection, wire};

pub(super) struct Model {
    clock: Clock,
    state: Mutex<State>,
}

pub(super) struct State {
    random: StdRng,
    pub(super) table: Table,
    pub(super) log: Log,
    /// Each index's options.
    pub(super) indexes: BTreeMap<&'static str, BTreeMap<String, String>>,
    history: Vec<HistoryRow>,
    /// The share of reads that fail.
    pub(super) failure_rate: f64,
    /// Without it a reconciliation never gets a page, so that it cannot cover up a fault.
    pub(super) allows_reconciliation: bool,
    /// A column that the log lacks.
    pub(super) unlogged_column: Option<&'static str>,
    /// A partition, and clustering values at which it has tombstones. No read gets past over half.
    pub(super) tombstones: Option<(i32, Range<i64>)>,
    /// Some node has another schema than the rest.
    pub(super) disagrees: bool,
    pub(super) counts: Counts,
    /// A hash of the time of every read.
    pub(super) trace: DefaultHasher,
}

/// What has been asked of the database.
#[derive(Clone, Debug, Default)]
pub(super) struct Counts {
    pub(super) log_pages: u64,
    /// The partitions that reads of a window of the log have named.
    pub(super) stream_reads: u64,
    /// The rows that were read for windows of the log with their values. For a page of an `IN`,
    /// each partition is read up to the page's size, as ScyllaDB does.
    pub(super) log_rows: u64,
    pub(super) rows_by_key: u64,
    /// How many rows full scans have read with each column.
    pub(super) scanned: BTreeMap<String, u64>,
}

impl State {
    /// Adds a row to the cluster's history, and returns an id that nothing else has.
    pub(super) fn announce(&mut self, description: &str) -> Uuid {
        tracing::info!("{description}");
        let state = Uuid::from_u128(self.history.len() as u128 + 1);
        self.history.push(HistoryRow { state, description: Some(description.to_owned()) });
        state
    }

    /// The first `size` rows that a query selects after a cursor, each with a cursor of its own.
    fn select(
        &self,
        Query { projection, select, .. }: Query,
        from: &[u8],
        size: usize,
        now: Timestamp,
    ) -> Vec<(Vec<u8>, WireRow)> {
        let mut entries = match select {
            Select::Tokens(_, detail) | Select::Slice(_, _, detail) => {
                let (range, within) = extent(select).unwrap();
                let tokens =
                    self.table.partitions().into_iter().map(|p| (token([&wire("p", p)[..]]), p));
                let mut partitions: Vec<_> =
                    tokens.filter(|(token, _)| range.contains(*token)).collect();
                partitions.sort_unstable();
                let keys = partitions.into_iter().flat_map(|(token, p)| {
                    self.table.rows(p, now).into_iter().map(move |key| (token, key))
                });
                let is_sliced = matches!(select, Select::Slice(..));
                let keys =
                    keys.filter(|(_, (_, c))| c.map_or(!is_sliced, |c| within.contains(&c.into())));
                let cursor = |token: i64, c: Option<i32>| {
                    [&(token ^ i64::MIN).to_be_bytes()[..], &wire("c", c.map_or(0, |c| c + 1))]
                        .concat()
                };
                let row = |(token, (p, c)): (i64, Key)| {
                    let start = [
                        Some(token.to_be_bytes().into()),
                        Some(wire("p", p)),
                        c.map(|c| wire("c", c)),
                    ];
                    (
                        cursor(token, c),
                        [start.into(), self.cells((p, c), projection, detail, now)].concat(),
                    )
                };
                return keys
                    .filter(|&(token, (_, c))| *cursor(token, c) > *from)
                    .take(size)
                    .map(row)
                    .collect();
            }
            Select::Key(key) => {
                let mut values =
                    key.values().map(|wire| i32::from_be_bytes(wire.try_into().unwrap()));
                let (p, c) = (values.next().unwrap(), values.next());
                let rows =
                    self.table.rows(p, now).into_iter().filter(|key| c.is_none() || key.1 == c);
                return rows
                    .take(size.min(1))
                    .map(|key| (vec![1], self.cells(key, projection, Detail::Values, now)))
                    .collect();
            }
            Select::LogWindow(streams, window) | Select::LogNames(streams, window) => {
                self.log.window(streams, window, now)
            }
            Select::LogEntries(entries) => entries.to_vec(),
        };
        let cursor = |entry: Entry, number: usize| {
            [
                &entry.stream[..],
                &entry.timestamp().0.to_be_bytes(),
                &entry.time()[8..],
                &[number as u8],
            ]
            .concat()
        };
        entries.sort_by_key(|entry| entry.stream);
        let rest = &entries[entries.partition_point(|&entry| *cursor(entry, 1) <= *from)..];
        let rows = rest.iter().flat_map(|&entry| {
            let rows = match select {
                Select::LogNames(..) => {
                    vec![vec![Some(entry.stream.into()), Some(entry.time().into())]]
                }
                _ => self.log.rows(entry, projection),
            };
            rows.into_iter().enumerate().map(move |(number, row)| (cursor(entry, number), row))
        });
        rows.filter(|(cursor, _)| **cursor > *from).take(size).collect()
    }

    fn cells(&self, key: Key, projection: &Projection, detail: Detail, now: Timestamp) -> WireRow {
        let mut row = WireRow::new();
        for (_, column) in &projection.columns {
            let name = &*column.name;
            let part = |of: &dyn Fn(Cell) -> Option<Vec<u8>>| match name {
                "t" => collection(
                    ELEMENTS.iter().filter_map(|it| self.table.cell(key, it, now)).map(of),
                ),
                _ => self.table.cell(key, name, now).and_then(of),
            };
            if detail.has_value_of(column) {
                row.push(part(&|cell| Some(wire(name, cell.value?))));
            }
            row.push(part(&|cell| Some(cell.written.0.to_be_bytes().into())));
            row.push(part(&|cell| Some((cell.expires? - now.seconds()).to_be_bytes().into())));
        }
        row
    }
}

/// The tokens and the clustering values that a read of the table covers.
fn extent(select: Select) -> Option<(TokenRange, Range<i64>)> {
    let number = |wire: &[u8]| i64::from(i32::from_be_bytes(wire.try_into().unwrap()));
    let one = |token| TokenRange { first: token, last: token };
    Some(match select {
        Select::Tokens(range, _) => (range, i32::MIN.into()..i32::MAX.into()),
        Select::Slice(token, slice, _) => {
            let [from, to] = [&slice.from, &slice.to].map(|it| it.values().next().map(number));
            (one(token), from.unwrap_or(i32::MIN.into())..to.unwrap_or(i32::MAX.into()))
        }
        Select::Key(key) => {
            let c = key.values().nth(1).map_or(0, number);
            (one(token(key.values().take(1))), c..c + 1)
        }
        _ => return None,
    })
}

impl Model {
    pub(super) fn new(seed: u64, clock: Clock) -> Self {
        let state = State {
            random: StdRng::seed_from_u64(seed),
            table: Table::default(),
            log: Log::new(),
            indexes: BTreeMap::new(),
            history: Vec::new(),
            failure_rate: 0.0,
            allows_reconciliation: false,
            unlogged_column: None,
            tombstones: None,
            disagrees: false,
            counts: Counts::default(),
            trace: DefaultHasher::new(),
        };
        Self { clock, state: Mutex::new(state) }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Answers a read somewhere in the middle of its round trip, or fails it.
    async fn round_trip<T>(
        &self,
        answer: impl FnOnce(&mut State) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        let delay = || {
            let random = &mut self.state().random;
            let most = if random.random_bool(0.02) { 300 } else { 3 };
            Duration::from_millis(random.random_range(1..=most))
        };
        tokio::time::sleep(delay()).await;
        let answer = {
            let state = &mut *self.state();
            self.clock.wall().hash(&mut state.trace);
            match (state.random.random_bool(state.failure_rate), state.random.random()) {
                (false, _) => answer(state),
                (true, true) => Err(ReadError::TooHeavy(Arc::new(io::Error::other("timed out")))),
                (true, false) => Err(ReadError::Failed(Arc::new(io::Error::other("unavailable")))),
            }
        };
        tokio::time::sleep(delay()).await;
        answer
    }

    pub(super) fn trace(&self) -> u64 {
        self.state().trace.finish()
    }
}

#[async_trait::async_trait]
impl Database for Model {
    async fn history(&self, count: usize) -> Result<Vec<HistoryRow>, ReadError> {
        self.round_trip(|state| Ok(state.history.iter().rev().take(count).cloned().collect())).await
    }

    async fn indexes(&self) -> Result<Vec<SchemaIndex>, ReadError> {
        let column = |(name, kind, type_text): (&str, &str, &str)| SchemaColumn {
            name: name.into(),
            kind: kind.into(),
            position: 0,
            clustering_order: "asc".into(),
            type_text: type_text.into(),
        };
        let columns = [
            ("p", "partition_key", "int"),
            ("c", "clustering", "int"),
            ("v", "regular", "vector<float, 2>"),
            ("w", "regular", "vector<float, 2>"),
            ("x", "regular", "text"),
            ("f", "regular", "int"),
            ("g", "regular", "int"),
            ("t", "regular", "set<int>"),
            ("s", "static", "int"),
        ];
        let index = |(name, options): (&&str, &BTreeMap<String, String>)| SchemaIndex {
            name: IndexName { keyspace: "shop".into(), index: name.to_string() },
            table: TableName { keyspace: "shop".into(), table: "items".into() },
            table_id: Uuid::nil(),
            created: Some(Timestamp(
                options["index_version"].parse::<Uuid>().unwrap().as_u128() as i64
            )),
            options: options.clone(),
            columns: columns.map(column).into(),
            user_types: BTreeMap::new(),
        };
        self.round_trip(|state| Ok(state.indexes.iter().map(index).collect())).await
    }

    async fn schema_is_agreed(&self) -> bool {
        self.round_trip(|state| Ok(!state.disagrees)).await.unwrap_or(false)
    }

    async fn stream_sets(&self, _: &TableName) -> Result<Vec<Timestamp>, ReadError> {
        self.round_trip(|state| Ok(state.log.sets.keys().copied().collect())).await
    }

    async fn streams(&self, _: &TableName, opened: Timestamp) -> Result<Vec<StreamId>, ReadError> {
        self.round_trip(|state| Ok(state.log.sets[&opened].clone())).await
    }

    async fn page(&self, query: Query<'_>, from: Option<&Cursor>) -> Result<Page, ReadError> {
        if matches!(query.select, Select::Tokens(_, Detail::Timestamps))
            && !self.state().allows_reconciliation
        {
            return std::future::pending().await;
        }
        self.round_trip(|state| {
            let is_of_log = extent(query.select).is_none();
            if let Some(((p, dead), (tokens, read))) =
                state.tombstones.as_ref().zip(extent(query.select))
                && tokens.contains(token([&wire("p", *p)[..]]))
                && 2 * (read.end.min(dead.end) - read.start.max(dead.start)) > dead.end - dead.start
            {
                return Err(ReadError::TooLarge(Arc::new(io::Error::other(
                    "READ_TOO_MANY_TOMBSTONES",
                ))));
            }
            if is_of_log
                && state.unlogged_column.is_some_and(|it| query.projection.id_of(it).is_some())
            {
                return Err(ReadError::Failed(Arc::new(io::Error::other("undefined column"))));
            }
            let streams = query.select.streams();
            assert!(streams.len() < 2 || from.is_none(), "an IN was paged");
            // An IN ends early less often, since that costs a read of each of its streams.
            let size = match state.random.random_range(0..10.max(4 * streams.len())) {
                0 => 0,
                1 | 2 => state.random.random_range(1..5),
                _ => query.page_size as usize,
            };
            let rows = state.select(query, from.map_or(&[], |from| from), size, self.clock.wall());
            let has_more = rows.len() == size;
            let reached = rows.last().map(|(order, _)| order[..].into()).or(from.cloned());
            state.counts.rows_by_key += u64::from(matches!(query.select, Select::Key(_)));
            state.counts.stream_reads += from.map_or(streams.len() as u64, |_| 0);
            state.counts.log_rows += match query.select {
                Select::LogWindow([_], _) => rows.len() as u64,
                Select::LogWindow(_, window) => {
                    let rows = |&it| state.log.window(&[it], window, self.clock.wall()).len();
                    streams.iter().map(|it| rows(it).min(query.page_size as usize) as u64).sum()
                }
                _ => 0,
            };
            state.counts.log_pages += u64::from(is_of_log);
            if matches!(query.select, Select::Tokens(_, Detail::Values)) {
                for (_, column) in &query.projection.columns {
                    *state.counts.scanned.entry(column.name.clone()).or_default() +=
                        rows.len() as u64;
                }
            }
            Ok(Page {
                width: rows.first().map_or(0, |(_, row)| row.len()),
                cells: rows
                    .into_iter()
                    .flat_map(|(_, row)| row)
                    .map(|cell| cell.map(Into::into))
                    .collect(),
                next: has_more.then(|| reached.unwrap_or_default()),
            })
        })
        .await
    }
}
