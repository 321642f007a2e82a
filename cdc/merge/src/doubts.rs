//! The rows that must be read from the table, and when.
//!
//! A doubted row is read at once. If that read came so soon that the table may still have been
//! behind its log, the row is read once more when it has settled.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use pilotfish_model::Moment;

use crate::cell::SETTLE;
use crate::store::Id;

struct Doubt {
    raised: Moment,
    due: Moment,
    /// Someone waits for a read of this row sent after this moment.
    owed: Option<Moment>,
}

#[derive(Default)]
pub(crate) struct Doubts {
    by_row: HashMap<Id, Doubt>,
    by_due: BTreeSet<(Moment, Id)>,
    owed: usize,
}

impl Doubts {
    pub(crate) fn len(&self) -> usize {
        self.by_row.len()
    }

    pub(crate) fn owed(&self) -> usize {
        self.owed
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.by_row.contains_key(&id)
    }

    pub(crate) fn due(&self, now: Moment) -> impl Iterator<Item = Id> {
        self.by_due.iter().take_while(move |(due, _)| *due <= now).map(|&(_, id)| id)
    }

    pub(crate) fn raise(&mut self, id: Id, now: Moment) {
        let (due, owed) = self.take(id).map_or((now, None), |old| (old.due.min(now), old.owed));
        self.put(id, Doubt { raised: now, due, owed });
    }

    /// Notes that a read sent at `started` gave the row's state beyond dispute.
    pub(crate) fn answer(&mut self, id: Id, started: Moment, now: Moment) {
        let Some(mut doubt) = self.take(id) else { return };
        doubt.owed = doubt.owed.filter(|&since| started <= since);
        if doubt.owed.is_some() || started <= doubt.raised {
            // To the back of the queue, so that a row that never rests does not starve the others.
            doubt.due = now;
        } else if started < doubt.raised + SETTLE {
            doubt.due = doubt.raised + SETTLE;
        } else {
            return;
        }
        self.put(id, doubt);
    }

    /// Makes every doubt due, and owed a read sent after `now`.
    pub(crate) fn call_in(&mut self, now: Moment) {
        self.by_due.clear();
        for (&id, doubt) in &mut self.by_row {
            doubt.due = doubt.due.min(now);
            doubt.owed = Some(now);
            self.by_due.insert((doubt.due, id));
        }
        self.owed = self.by_row.len();
    }

    fn take(&mut self, id: Id) -> Option<Doubt> {
        let doubt = self.by_row.remove(&id)?;
        self.by_due.remove(&(doubt.due, id));
        self.owed -= usize::from(doubt.owed.is_some());
        Some(doubt)
    }

    fn put(&mut self, id: Id, doubt: Doubt) {
        self.by_due.insert((doubt.due, id));
        self.owed += usize::from(doubt.owed.is_some());
        self.by_row.insert(id, doubt);
    }
}
