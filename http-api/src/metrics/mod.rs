//! What the server counts, and the text in which Prometheus reads it.
//!
//! Nothing is registered. Each scrape walks the indexes that exist, so the series of a dropped
//! index are gone with it.

pub(crate) mod history;
pub(crate) mod text;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::StatusCode;
use parking_lot::{Mutex, RwLock};
use pilotfish_actors::IndexHandle;

/// The latency buckets' upper bounds in seconds: the steps that ScyllaDB's dashboards expect, and
/// two below, where most searches end.
pub(crate) const LATENCY_BOUNDS: [f64; 18] = [
    2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3, 5e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1., 2., 5.,
    10.,
];
const BUCKETS: usize = LATENCY_BOUNDS.len() + 1;

#[derive(Default)]
pub(crate) struct Metrics {
    /// Each index's latencies by its handle's address, so that an index created again under its old
    /// name starts afresh.
    searches: RwLock<HashMap<usize, Searches>>,
    refusals: Mutex<BTreeMap<StatusCode, u64>>,
}

#[derive(Default)]
struct Searches {
    /// Keeps the address from being given to another handle.
    index: Weak<IndexHandle>,
    counts: [AtomicU64; BUCKETS],
    nanoseconds: AtomicU64,
}

/// One reading of an index's searches.
#[derive(Default)]
pub(crate) struct Latency {
    pub(crate) counts: [u64; BUCKETS],
    pub(crate) seconds: f64,
}

impl Metrics {
    pub(crate) fn searched(&self, index: &Arc<IndexHandle>, took: Duration) {
        if let Some(searches) = self.searches.read().get(&address(index)) {
            return searches.record(took);
        }
        let mut all = self.searches.write();
        all.retain(|_, searches| searches.index.strong_count() > 0);
        let new = || Searches { index: Arc::downgrade(index), ..Searches::default() };
        all.entry(address(index)).or_insert_with(new).record(took);
    }

    pub(crate) fn answered(&self, status: StatusCode) {
        if status.is_client_error() || status.is_server_error() {
            *self.refusals.lock().entry(status).or_default() += 1;
        }
    }

    /// How many requests have been answered with each error status.
    pub(crate) fn refusals(&self) -> BTreeMap<StatusCode, u64> {
        self.refusals.lock().clone()
    }

    pub(crate) fn latency(&self, index: &Arc<IndexHandle>) -> Latency {
        self.searches.read().get(&address(index)).map_or_else(Latency::default, |searches| {
            Latency {
                counts: searches.counts.each_ref().map(|count| count.load(Relaxed)),
                seconds: searches.nanoseconds.load(Relaxed) as f64 / 1e9,
            }
        })
    }
}

impl Searches {
    fn record(&self, took: Duration) {
        let seconds = took.as_secs_f64();
        self.counts[LATENCY_BOUNDS.partition_point(|&bound| bound < seconds)].fetch_add(1, Relaxed);
        self.nanoseconds.fetch_add(took.as_nanos() as u64, Relaxed);
    }
}

fn address(index: &Arc<IndexHandle>) -> usize {
    Arc::as_ptr(index).addr()
}
