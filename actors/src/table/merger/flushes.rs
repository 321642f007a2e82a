//! Requests that wait until an index reflects what was merged before them.

use pilotfish_merge::{Lag, Rows, Subscriber};
use pilotfish_model::Now;

use crate::error::{FlushReply, RequestError};

pub(super) struct Flush {
    pub(super) subscriber: Subscriber,
    /// It also waits while the subscriber lags, and fails if that is for want of memory.
    pub(super) must_be_in_step: bool,
    pub(super) reply: FlushReply,
}

impl Flush {
    pub(super) fn of(subscriber: Subscriber, reply: FlushReply) -> Self {
        Self { subscriber, must_be_in_step: false, reply }
    }
}

/// Flushes go through the re-reads a batch at a time. If each that came made all re-reads due
/// again, a steady stream of them would never see the queue answered.
#[derive(Default)]
pub(super) struct Flushes {
    /// Those that wait for their subscriber to catch up, or for the next batch.
    queued: Vec<Flush>,
    /// Those that wait for the re-reads that were expedited for them.
    batch: Vec<Flush>,
}

impl Flushes {
    pub(super) fn push(&mut self, flush: Flush) {
        self.queued.push(flush);
    }

    /// Starts the next batch, unless one is under way.
    pub(super) fn begin_batch(&mut self, rows: &mut Rows, now: Now) {
        self.queued.retain(|flush| !flush.reply.is_closed());
        self.batch.retain(|flush| !flush.reply.is_closed());
        for flush in self.queued.extract_if(.., |flush| lag(rows, flush) == Some(Lag::OutOfMemory))
        {
            _ = flush.reply.send(Err(RequestError::ShortOfMemory));
        }
        if self.batch.is_empty() {
            self.batch.extend(self.queued.extract_if(.., |flush| lag(rows, flush).is_none()));
            if !self.batch.is_empty() {
                rows.tick(now);
                rows.expedite_rereads(now.moment);
            }
        }
    }

    /// Ends the batch if its re-reads are done. Gives the flushes that wait only for their writer.
    pub(super) fn end_batch(&mut self, rows: &Rows) -> Option<Vec<Flush>> {
        if self.batch.is_empty() || rows.awaits_rereads() {
            return None;
        }
        self.queued.extend(self.batch.extract_if(.., |flush| lag(rows, flush).is_some()));
        Some(std::mem::take(&mut self.batch))
    }
}

fn lag(rows: &Rows, flush: &Flush) -> Option<Lag> {
    rows.lag(flush.subscriber).filter(|_| flush.must_be_in_step)
}
