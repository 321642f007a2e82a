//! Rows that move between partitions while a search reads several.
//!
//! A row enters its new partition before it leaves the old one. A search can still miss it, by
//! reading the new partition before the move and the old one after it. So in between, the row is
//! handed to every such search that is running.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::row::Row;

/// A row in the state that it moved in.
pub(super) type Moved = Arc<(Row, Arc<[f32]>)>;

type Inbox = Mutex<Vec<Moved>>;

#[derive(Default)]
pub(super) struct Moves(Mutex<Vec<Weak<Inbox>>>);

impl Moves {
    /// Gives an inbox that gets every move from now on, until it is dropped.
    pub(super) fn watch(&self) -> Arc<Inbox> {
        let (inbox, mut inboxes) = (Arc::default(), self.0.lock());
        inboxes.retain(|inbox| inbox.strong_count() > 0);
        inboxes.push(Arc::downgrade(&inbox));
        inbox
    }

    pub(super) fn announce(&self, moved: &Moved) {
        for inbox in self.0.lock().iter().filter_map(Weak::upgrade) {
            inbox.lock().push(moved.clone());
        }
    }
}
