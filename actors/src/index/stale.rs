//! Counting the memory of a graph that only serves on while another is built in its place.

use std::sync::Arc;

use pilotfish_store::Store;

use super::memory_limit::ROOM_CHECK;
use crate::memory::Budget;

/// Holds a share of the memory for a store that no merger feeds any more, until it is freed.
pub(super) fn count_until_freed(store: &Arc<Store>, budget: &Arc<Budget>) {
    let (weak, mut share) = (Arc::downgrade(store), budget.share());
    share.set_used(store.memory_bytes() as u64);
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    runtime.spawn(async move {
        while weak.strong_count() > 0 {
            tokio::time::sleep(ROOM_CHECK / 10).await;
        }
        drop(share);
    });
}
