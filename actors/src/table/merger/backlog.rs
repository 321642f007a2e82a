//! The edits that one graph's writer has been given and has not applied.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::{Edit, Indexed, Moment, SmallBytes};

use crate::context::Context;

/// Readers wait once this many edits for each build thread are waiting.
const EDITS_PER_THREAD: usize = 512;

/// What an edit takes beside its vector and its long values, about.
const EDIT_BYTES: usize = 200;

pub(super) struct Backlog {
    service: Arc<Context>,
    /// Oldest first.
    batches: VecDeque<Batch>,
    edits: usize,
    bytes: usize,
}

struct Batch {
    sent: Moment,
    edits: usize,
    /// The mean size of its edits.
    bytes_each: usize,
}

impl Backlog {
    pub(super) fn new(service: Arc<Context>) -> Self {
        Self { service, batches: VecDeque::new(), edits: 0, bytes: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.edits
    }

    /// When the edit that has waited longest was sent.
    pub(super) fn since(&self) -> Option<Moment> {
        self.batches.front().map(|batch| batch.sent)
    }

    /// There must be at least one edit.
    pub(super) fn add(&mut self, edits: &[Edit]) {
        let puts = edits.iter().filter_map(|edit| edit.put.as_ref());
        let heap_bytes = puts.map(|put| {
            let values: usize = put.values.iter().flatten().map(SmallBytes::heap_bytes).sum();
            values + put.vector.as_ref().map_or(0, Indexed::bytes)
        });
        let (edits, sent) = (edits.len(), self.service.clock.moment());
        let bytes_each = EDIT_BYTES + heap_bytes.sum::<usize>() / edits;
        self.batches.push_back(Batch { sent, edits, bytes_each });
        self.set(self.edits + edits, self.bytes + edits * bytes_each);
    }

    /// Edits are applied nearly in order, so these are taken to be the oldest.
    pub(super) fn applied(&mut self, mut edits: usize) {
        while let Some(batch) = self.batches.front_mut().filter(|_| edits > 0) {
            let done = edits.min(batch.edits);
            let bytes = done * batch.bytes_each;
            (edits, batch.edits) = (edits - done, batch.edits - done);
            self.batches.pop_front_if(|batch| batch.edits == 0);
            self.set(self.edits - done, self.bytes - bytes);
        }
    }

    /// Whether readers may go on, as far as this graph is concerned. Graphs that are left behind
    /// hold about the limit between them, and as much again is for those that set a pace.
    pub(super) fn has_room(&self) -> bool {
        self.edits == 0
            || (!self.is_full() && self.of_all() < 2 * self.service.config.backlog_limit)
    }

    /// Whether the graph should be left behind, unless it sets the pace.
    pub(super) fn is_congested(&self) -> bool {
        self.is_full() && self.of_all() > self.service.config.backlog_limit
    }

    fn is_full(&self) -> bool {
        self.edits >= EDITS_PER_THREAD * self.service.workers.threads()
            || self.bytes >= self.service.config.backlog_limit / 4
    }

    fn of_all(&self) -> usize {
        self.service.budget.backlog.load(Relaxed)
    }

    fn set(&mut self, edits: usize, bytes: usize) {
        self.service.budget.backlog.fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        (self.edits, self.bytes) = (edits, bytes);
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}
