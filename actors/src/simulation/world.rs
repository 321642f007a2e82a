//! The model database with a service beside it, and how to tell that an index equals the table.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{Analyzer, Filter, IndexName, Similarity, Timestamp};
use pilotfish_read::Clock;
use pilotfish_store::{Query, Request, Searcher, Statistics, TextRequest};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::database::Model;
use super::table::{ELEMENTS, Key, Mutation, vector};
use super::workers::Tasks;
use crate::config::Config;
use crate::context::Context;
use crate::directory::{Directory, NodeStatus};
use crate::discovery::Discovery;
use crate::handle::IndexHandle;
use crate::memory::Budget;
use crate::snapshot::Folder;
use crate::supervisor::{self, Resources};

/// Each index's name, target and similarity function. The first three share a graph. Those with no
/// function are SAI's, and the one with `bm25` is a full-text index.
pub(super) const INDEXES: [(&str, &str, &str); 10] = [
    ("plain", r#"{"tc": "v"}"#, "euclidean"),
    ("by_f", r#"{"tc": "v", "fc": ["f"]}"#, "euclidean"),
    ("by_g_s", r#"{"tc": "v", "fc": ["g", "s"]}"#, "euclidean"),
    ("per_f", r#"{"tc": "v", "pk": ["f"], "fc": ["g"]}"#, "euclidean"),
    ("cosine", r#"{"tc": "v", "fc": ["s"]}"#, "cosine"),
    ("other", r#"{"tc": "w", "fc": ["f", "s"]}"#, "euclidean"),
    ("by_t", r#"{"tc": "w", "fc": ["t"]}"#, "euclidean"),
    ("words", "x", "bm25"),
    ("sai_g", "g", ""),
    ("sai_t", "values(t)", ""),
];

/// The values that `f`, `g`, `s` and the elements of `t` take are below this.
pub(super) const VALUES: i32 = 3;

pub(super) const MEMORY_LIMIT: u64 = 1 << 30;

/// Longer than any back-off.
const PATIENCE: Duration = Duration::from_mins(20);

/// What actors need, with an empty model for a database.
pub(crate) fn context(config: Config, clock: Clock) -> Arc<Context> {
    let db = Arc::new(Model::new(0, clock.clone()));
    let (_, _, cues) = Discovery::new(db.clone(), clock.clone(), Default::default());
    let folder = config.data_dir.as_ref().map(|path| Arc::new(Folder::open(path).unwrap()));
    let (workers, budget) = (Arc::new(Tasks::new(0)), Budget::new(Some(MEMORY_LIMIT)));
    Arc::new(Context {
        config,
        db,
        clock,
        workers,
        folder,
        budget,
        cues,
        stopping: Default::default(),
    })
}

pub(super) struct World {
    pub(super) clock: Clock,
    pub(super) db: Arc<Model>,
    pub(super) workers: Arc<Tasks>,
    pub(super) budget: Arc<Budget>,
    pub(super) config: Config,
    pub(super) folder: TempDir,
    service: Option<Service>,
}

struct Service {
    directory: Directory,
    stopping: CancellationToken,
    root: JoinHandle<()>,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let clock = Clock::starting_at(Timestamp(1_800_000_000_000_000));
        // The backlog is about 24 edits.
        let config = Config {
            backlog_limit: 5000,
            snapshot_interval: Duration::from_secs(4),
            ..Config::default()
        };
        let mut world = Self {
            db: Arc::new(Model::new(seed, clock.clone())),
            workers: Arc::new(Tasks::new(seed)),
            budget: Budget::new(Some(MEMORY_LIMIT)),
            folder: TempDir::new().unwrap(),
            service: None,
            clock,
            config,
        };
        world.config.defaults.scan_parallelism = 2;
        world
    }

    /// Runs a simulation on paused time.
    pub(super) fn run<T>(simulation: impl Future<Output = T>) -> T {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(simulation)
    }

    pub(super) fn start(&mut self) {
        let (directory, stopping) = (Directory::default(), CancellationToken::new());
        directory.set_node_status(NodeStatus::ConnectingToDb);
        let resources = Resources {
            workers: self.workers.clone(),
            clock: self.clock.clone(),
            folder: Some(Arc::new(Folder::open(self.folder.path()).unwrap())),
            budget: self.budget.clone(),
            stopping: stopping.clone(),
        };
        let root = tokio::spawn(supervisor::run(
            self.config.clone(),
            self.db.clone(),
            resources,
            directory.clone(),
        ));
        self.service = Some(Service { directory, stopping, root });
    }

    /// Ends the service at once, or with `is_clean` as on SIGTERM.
    pub(super) async fn stop(&mut self, is_clean: bool) {
        let Some(Service { directory, stopping, root }) = self.service.take() else { return };
        tracing::info!(is_clean, "at {}: stop", self.clock.wall().0);
        if is_clean {
            stopping.cancel();
            tokio::time::timeout(PATIENCE, root).await.expect("the service did not stop").unwrap();
        } else {
            root.abort();
        }
        drop(directory);
        self.workers.kill();
        sleep(Duration::from_millis(1)).await;
    }

    pub(super) fn create_index(&self, name: &str) {
        let (name, target, similarity) = INDEXES.into_iter().find(|index| index.0 == name).unwrap();
        let mut state = self.db.state();
        let version = state.announce(&format!("create index {name}")).to_string();
        let class = match similarity {
            "" => "sai",
            "bm25" => "fulltext_index",
            _ => "vector_index",
        };
        let options = [
            ("class_name", class),
            ("target", target),
            ("similarity_function", similarity),
            ("index_version", &version),
            ("construction_beam_width", "16"),
        ];
        state.indexes.insert(name, options.map(|(name, value)| (name.into(), value.into())).into());
    }

    pub(super) fn drop_index(&self, name: &str) {
        let mut state = self.db.state();
        state.announce(&format!("drop index {name}"));
        state.indexes.remove(name);
    }

    /// The names of our indexes in the schema, or with `of_sai` those of the others.
    pub(super) fn index_names(&self, of_sai: bool) -> Vec<&'static str> {
        let state = self.db.state();
        state.indexes.keys().copied().filter(|name| name.starts_with("sai") == of_sai).collect()
    }

    /// Writes to the table, and to its log after each delay. Without an index of ours there is no log,
    /// and it leaves out the columns that no index has.
    pub(super) fn write(&self, mut mutation: Mutation, at: Timestamp, delays: &[Duration]) {
        let has_log = !self.index_names(false).is_empty();
        let (mut state, now) = (self.db.state(), self.clock.wall());
        tracing::info!("at {}: {mutation:?}, stamped {}, logged after {delays:?}", now.0, at.0);
        state.table.apply(&mutation, at, now);
        // Only reconciliation finds an unlogged null that is stamped ahead of later writes.
        if let Mutation::Write { cells, .. } = &mut mutation
            && at < now + Duration::from_millis(1)
        {
            let words =
                || state.indexes.values().flat_map(|it| it["target"].split(['"', '(', ')']));
            cells.retain(|(column, _)| {
                ["v", "w"].contains(column) || words().any(|it| *it == column[..1])
            });
        }
        if has_log {
            delays.iter().for_each(|&delay| state.log.append(mutation.clone(), at, now + delay));
        }
    }

    /// The index of this name, if the service knows it as the schema now defines it.
    pub(super) fn index(&self, name: &str) -> Option<Arc<IndexHandle>> {
        let full = IndexName { keyspace: "shop".into(), index: name.into() };
        let handle = self.service.as_ref()?.directory.index(&full).ok()?;
        let version = handle.definition().unwrap().version?.to_string();
        (self.db.state().indexes.get(name)?["index_version"] == version).then_some(handle)
    }

    /// Waits until a fresh search of an index succeeds, and checks that it then equals the table.
    /// Returns how many rows were compared.
    pub(super) async fn check(&self, name: &str) -> usize {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let index = self.index(name);
            let outcome = match &index {
                Some(index) => Some(index.catch_up().await),
                None => None,
            };
            let searcher = index.and_then(|index| index.searcher());
            let has_adopted = |sai: &&str| {
                searcher.iter().any(|it| it.definition().position(&sai[4..]).is_some())
            };
            if matches!(outcome, Some(Ok(())))
                && self.index_names(true).iter().all(has_adopted)
                && !self.db.state().table.is_expiring(self.clock.wall())
            {
                return self.compare(&searcher.unwrap());
            }
            assert!(Instant::now() < deadline, "{name} did not catch up: {outcome:?}");
            sleep(Duration::from_millis(500)).await;
        }
    }

    /// Compares the rows that pass each filter on one column, and their vectors.
    fn compare(&self, searcher: &Searcher) -> usize {
        let (index, state, now) = (searcher.definition(), self.db.state(), self.clock.wall());
        let values = |column| (0..VALUES).map(move |value| Some((column, value)));
        let filters =
            index.value_columns.iter().flat_map(|column| values(&*column.name)).chain([None]);
        let mut compared = 0;
        for filter in filters {
            let keys = state.table.partitions().into_iter().flat_map(|p| state.table.rows(p, now));
            let value = |key, column: &str| state.table.value(key, column, now);
            let passes = |&key: &Key| {
                let cell =
                    |column, wanted| if column == "t" { ELEMENTS[wanted as usize] } else { column };
                filter
                    .is_none_or(|(column, wanted)| value(key, cell(column, wanted)) == Some(wanted))
                    && index.local_partition.iter().all(|column| value(key, column).is_some())
            };
            let least =
                i32::from(index.text.is_none() && index.options.similarity == Similarity::Cosine);
            let row = |key| {
                Some((key, vector(value(key, &index.vector_column).filter(|&it| it >= least)?)))
            };
            let expected: BTreeMap<_, _> = keys.filter(passes).filter_map(row).collect();
            let restriction = filter.map(|(column, rhs)| {
                let part = if column == "t" { "values" } else { "whole" };
                json!({"type": "==", "lhs": {"column": column, "part": part}, "rhs": rhs})
            });
            let found = search(searcher, Vec::from_iter(restriction));
            let keys = found.keys().chain(expected.keys());
            for key in keys {
                let (found, expected) = (found.get(key), expected.get(key));
                let is_same = found
                    .zip(expected)
                    .is_some_and(|(&found, &it)| is_distance(searcher, found, it));
                assert!(
                    is_same,
                    "{} under {filter:?} has {found:?} for {key:?}, not {expected:?}",
                    index.name
                );
            }
            if index.text.is_some() && filter.is_none() {
                let statistics = searcher.statistics(&keywords()).unwrap();
                let lengths = expected.values().map(|[pads, _]| 1 + *pads as u64);
                assert_eq!(statistics.frequencies, [expected.len() as u64]);
                assert_eq!(statistics.total_length, lengths.sum::<u64>());
            }
            compared += expected.len();
        }
        compared
    }
}

const QUERY: [f32; 2] = [-0.37, 0.11];

fn keywords() -> Query {
    Query::any_of(Analyzer::Standard, "all").unwrap()
}

/// The distance from one query of every row that passes.
pub(super) fn search(searcher: &Searcher, restrictions: Vec<Value>) -> BTreeMap<Key, f32> {
    let filter: Filter =
        serde_json::from_str(&json!({"restrictions": restrictions}).to_string()).unwrap();
    let (predicate, mut hits) = (&filter.bind(searcher.definition()).unwrap(), Vec::new());
    if searcher.definition().text.is_some() {
        // With statistics that never change, a score tells its text's length.
        let statistics = Some(&Statistics { documents: 1, total_length: 1, frequencies: vec![1] });
        let request = TextRequest { query: &keywords(), statistics, limit: 10_000, predicate };
        searcher.prepare_text(&request).unwrap().run(&mut hits);
    } else {
        let request = Request { predicate, exact: true, ..Request::new(&QUERY, 10_000) };
        searcher.search(&request, &mut hits).unwrap();
    }
    let rows = hits.iter().map(|hit| {
        let mut values = hit.key.values().map(|wire| i32::from_be_bytes(wire.try_into().unwrap()));
        ((values.next().unwrap(), values.next()), hit.distance)
    });
    let rows: BTreeMap<_, _> = rows.collect();
    assert_eq!(rows.len(), hits.len(), "a row was found twice");
    rows
}

/// Whether a distance that [`search`] gave is that of this vector, or of the text that goes with it.
pub(super) fn is_distance(searcher: &Searcher, distance: f32, [x, y]: [f32; 2]) -> bool {
    let [a, b] = QUERY;
    let expected = match searcher.definition().options.similarity {
        _ if searcher.definition().text.is_some() => {
            -(4.0_f32 / 3.0).ln() * 2.2 / (1.3 + 0.9 * (1.0 + x))
        }
        Similarity::Cosine => 1.0 - (a * x + b * y) / (a.hypot(b) * x.hypot(y)),
        _ => (x - a).powi(2) + (y - b).powi(2),
    };
    (distance - expected).abs() <= 1e-5 * expected.max(1.0)
}
