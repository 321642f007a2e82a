//! The rows that must be read from the table, and when.
//!
//! A queued row is read at once. If that read came so soon that the table may still have been
//! behind its log, the row is read once more when it has settled.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use pilotfish_model::Moment;

use crate::cell::SETTLE;
use crate::row_set::Id;

struct Request {
    queued: Moment,
    due: Moment,
    /// Someone waits for a read of this row sent after this moment.
    awaited: Option<Moment>,
}

#[derive(Default)]
pub(crate) struct RereadQueue {
    by_row: HashMap<Id, Request>,
    by_due: BTreeSet<(Moment, Id)>,
    awaited: usize,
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
        self.put(id, Request { queued: now, due, awaited });
    }

    /// Notes that a read sent at `started` gave the row's state beyond dispute.
    pub(crate) fn answer(&mut self, id: Id, started: Moment, now: Moment) {
        let Some(mut request) = self.take(id) else { return };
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

    /// Makes every request due, and awaited until a read sent after `now` answers it.
    pub(crate) fn expedite(&mut self, now: Moment) {
        self.by_due.clear();
        for (&id, request) in &mut self.by_row {
            request.due = request.due.min(now);
            request.awaited = Some(now);
            self.by_due.insert((request.due, id));
        }
        self.awaited = self.by_row.len();
    }

    fn take(&mut self, id: Id) -> Option<Request> {
        let request = self.by_row.remove(&id)?;
        self.by_due.remove(&(request.due, id));
        self.awaited -= usize::from(request.awaited.is_some());
        Some(request)
    }

    fn put(&mut self, id: Id, request: Request) {
        self.by_due.insert((request.due, id));
        self.awaited += usize::from(request.awaited.is_some());
        self.by_row.insert(id, request);
    }
}
