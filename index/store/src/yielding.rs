//! Lets a search that has just arrived have a core that is busy with indexing.
//!
//! A lower priority is not enough: Linux may leave the running thread on its core until the next
//! tick, which is up to 4 ms away. The lowest priority would do, but starves indexing under load.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

/// The least time between two offers of a core.
const INTERVAL: Duration = Duration::from_micros(200);

/// Offers the core, if that is due. Call it between rows, holding no lock that a search needs.
pub(crate) fn yield_to_searches() {
    thread_local!(static DUE: Cell<Option<Instant>> = const { Cell::new(None) });
    let began = Instant::now();
    if DUE.get().is_none_or(|due| due <= began) {
        thread::yield_now();
        let lost = began.elapsed();
        // Each yield forfeits a time slice, so among rivals that never rest they must be rarer.
        DUE.set(Some(began + lost + INTERVAL.max(lost / 2)));
    }
}
