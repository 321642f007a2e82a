//! The actor that has freed memory go back to the system.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_store::allocator;

use crate::memory::Budget;

const PERIOD: Duration = Duration::from_secs(1);

/// Less than this is not worth holding the allocator up for, nor is a hundredth of the indexes.
const WORTH_RETURNING: u64 = 2 << 20;

/// Trims the heap whenever the process has come to hold more beyond what is counted, and once more
/// when that has stopped falling. It ends at once on a system that does not tell what is resident.
pub(crate) async fn run(budget: Arc<Budget>) {
    allocator::return_large_blocks();
    let uncounted = || Some(allocator::resident_bytes()?.saturating_sub(budget.taken()));
    let (mut least, mut may_be_more) = (0, false);
    while let Some(now) = uncounted() {
        let has_grown = now > least + WORTH_RETURNING.max(budget.taken() / 100);
        least = least.min(now);
        // Work that was under way at the last trim has freed its buffers since.
        if std::mem::replace(&mut may_be_more, has_grown) || has_grown {
            _ = tokio::task::spawn_blocking(allocator::return_free_pages).await;
            least = uncounted().unwrap_or(now);
            may_be_more |= least + WORTH_RETURNING < now;
        }
        tokio::time::sleep(PERIOD).await;
    }
}
