//! The rows that must be read from the table, and when.
//!
//! A queued row is read at once. If that read came so soon that the table may still have been
//! behind its log, the row is read once more when it has settled.

use std::collections::BTreeSet;
use std::time::Duration;

use hashbrown::HashMap;
use pilotfish_model::{Moment, heap};

use crate::cell::SETTLE;
use crate::row_set::Id;

/// How long a row that the database refuses to read is left alone.
const UNREADABLE_PAUSE: Duration = Duration::from_secs(15);

struct Request {
    queued: Moment,
    due: Moment,
    /// Someone waits for a read of this row sent after this moment.
    awaited: Option<Moment>,
    /// The database refuses to read the row, so nobody waits for it.
    is_unreadable: bool,
}

#[derive(Default)]
pub(crate) struct RereadQueue {
    by_row: HashMap<Id, Request>,
    by_due: BTreeSet<(Moment, Id)>,
    awaited: usize,
    unreadable: BTreeSet<Id>,
}

impl RereadQueue {
    pub(crate) fn len(&self) -> usize {
        self.by_row.len()
    }

    pub(crate) fn awaited(&self) -> usize {
        self.awaited
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.by_row.contains_key(&id)
    }

    pub(crate) fn due(&self, now: Moment) -> impl Iterator<Item = Id> {
        self.by_due.iter().take_while(move |(due, _)| *due <= now).map(|&(_, id)| id)
    }

    pub(crate) fn push(&mut self, id: Id, now: Moment) {
        let (due, awaited) =
            self.take(id).map_or((now, None), |old| (old.due.min(now), old.awaited));
        self.put(id, Request { queued: now, due, awaited, is_unreadable: false });
    }

    /// When the read that has waited longest fell due, or will.
    pub(crate) fn first_due(&self) -> Option<Moment> {
        self.by_due.first().map(|(due, _)| *due)
    }

    /// Puts off a row that the database refuses to read, so that it holds no other back.
    pub(crate) fn postpone(&mut self, id: Id, now: Moment) {
        if let Some(request) = self.take(id) {
            let due = now + UNREADABLE_PAUSE;
            self.put(id, Request { due, awaited: None, is_unreadable: true, ..request });
        }
    }

    /// One of the rows that are [put off](Self::postpone).
    pub(crate) fn unreadable(&self) -> Option<Id> {
        self.unreadable.first().copied()
    }

    /// Follows a row to its new id.
    pub(crate) fn follow(&mut self, from: Id, to: Id) {
        if let Some(request) = self.take(from) {
            self.put(to, request);
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.by_row.allocation_size() + heap::of_b_tree::<(Moment, Id)>(self.len())
    }

    /// Frees what a burst of re-reads has left, once most of them are done.
    pub(crate) fn shrink(&mut self) {
        if self.len() <= self.by_row.capacity() / 8 {
            self.by_row.shrink_to_fit();
        }
    }

    /// Notes that a read sent at `started` gave the row's state beyond dispute.
    pub(crate) fn answer(&mut self, id: Id, started: Moment, now: Moment) {
        let Some(mut request) = self.take(id) else { return };
        request.is_unreadable = false;
        request.awaited = request.awaited.filter(|&since| started <= since);
        if request.awaited.is_some() || started <= request.queued {
            // To the back of the queue, so that a row that never rests does not starve the others.
            request.due = now;
        } else if started < request.queued + SETTLE {
            request.due = request.queued + SETTLE;
        } else {
            return;
        }
        self.put(id, request);
    }

    /// Makes every request for a readable row due, and awaited until a read sent after `now` answers it.
    pub(crate) fn expedite(&mut self, now: Moment) {
        self.by_due.clear();
        for (&id, request) in &mut self.by_row {
            if !request.is_unreadable {
                (request.due, request.awaited) = (request.due.min(now), Some(now));
            }
            self.by_due.insert((request.due, id));
        }
        self.awaited = self.by_row.len() - self.unreadable.len();
    }

    fn take(&mut self, id: Id) -> Option<Request> {
        let request = self.by_row.remove(&id)?;
        self.by_due.remove(&(request.due, id));
        self.awaited -= usize::from(request.awaited.is_some());
        self.unreadable.remove(&id);
        Some(request)
    }

    fn put(&mut self, id: Id, request: Request) {
        self.by_due.insert((request.due, id));
        self.awaited += usize::from(request.awaited.is_some());
        self.unreadable.extend(request.is_unreadable.then_some(id));
        self.by_row.insert(id, request);
    }
}
