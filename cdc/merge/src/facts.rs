//! Questions about the rows, for status, verification and noticing a TRUNCATE.

use pilotfish_model::{
    ColumnId, IndexDefinition, Moment, Now, PrimaryKey, Rejection, RowId, Timestamp, heap,
};

use crate::column::ColumnCells;
use crate::row_set::Id;
use crate::rows::Rows;
use crate::subscription::{Subscriber, Subscription};
use crate::table::Table;

/// The witness is chosen among about this many rows, so that choosing takes bounded time.
const WITNESS_SAMPLE: u32 = 1 << 14;

/// A row this close to expiring may be gone by the time it is read.
const WITNESS_LIFE_SECONDS: u32 = 10;

/// What is known of one row, as one subscriber sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowFacts {
    /// The subscriber that sees it so.
    pub subscriber: Subscriber,
    /// The row's key as first seen. Clustering values can be equal and yet differ in their bytes.
    pub key: PrimaryKey,
    /// The row's number in the subscriber's index, while it is there.
    pub row: Option<RowId>,
    /// The subscriber's target column.
    pub target: ColumnId,
    /// What became of the target's cell.
    pub state: TargetState,
    /// The timestamp of the target's cell, or of its removal.
    pub written: Option<Timestamp>,
    /// The second at which the target's cell expires or expired.
    pub expires: Option<u32>,
    /// When something was last learnt about the row or its partition's static cells.
    pub learnt: Moment,
    /// Whether the row waits to be read again.
    pub awaits_read: bool,
}

/// What became of a row's cell in the indexed column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetState {
    /// It has a value that the index can hold.
    Live,
    /// It has a value that the index cannot hold.
    Rejected(Rejection),
    /// Its TTL ran out.
    Expired,
    /// It was deleted, alone or with its row.
    Deleted,
    /// No value has been seen.
    Unseen,
}

impl Rows {
    /// What is known of a row, if anything.
    pub fn facts(&self, subscriber: Subscriber, key: &PrimaryKey) -> Option<RowFacts> {
        let (subscription, id) = (self.subscriptions.get(&subscriber)?, self.table.find(key)?);
        let cell = self.table.columns[&subscription.target].header(id);
        let state = match subscription.rejected.get(&id) {
            Some(&rejection) => TargetState::Rejected(rejection),
            None if cell.is_live() => TargetState::Live,
            None if cell.expires.is_some() => TargetState::Expired,
            None if cell.is_unknown() => TargetState::Unseen,
            None => TargetState::Deleted,
        };
        let statics = self.table.static_row_of(id).unwrap_or(id);
        Some(RowFacts {
            subscriber,
            key: self.table.key(id).clone(),
            row: subscription.numbers.of(id),
            target: subscription.target,
            state,
            written: Some(cell.written).filter(|_| !cell.is_unknown()),
            expires: cell.expires.map(Into::into),
            learnt: self.table.learnt(id).max(self.table.learnt(statics)),
            awaits_read: self.rereads.contains(id) || self.rereads.contains(statics),
        })
    }

    /// The row whose indexed cell has been unchanged for longest, among one subscriber's rows or
    /// with `None` among all. While the table holds that cell, it has not been truncated since.
    pub fn witness(&self, of: Option<Subscriber>, now: Now) -> Option<RowFacts> {
        let eligible = self.subscriptions.iter().filter(|(subscriber, subscription)| {
            of.is_none_or(|of| of == **subscriber) && subscription.lost_track.is_none()
        });
        let oldest =
            eligible.filter_map(|(&subscriber, it)| Some((self.oldest(it, now)?, subscriber)));
        let ((_, id), subscriber) = oldest.min()?;
        self.facts(subscriber, self.table.key(id))
    }

    fn oldest(&self, subscription: &Subscription, now: Now) -> Option<(Moment, Id)> {
        let cells = &self.table.columns[&subscription.target];
        let lasts = now.wall.seconds().saturating_add(WITNESS_LIFE_SECONDS);
        let is_fit = |&id: &Id| {
            let cell = cells.header(id);
            let is_settled = !self.rereads.contains(id) && !subscription.dirty.contains(id);
            cell.is_live() && cell.expires.is_none_or(|at| at.get() > lasts) && is_settled
        };
        let span = self.table.span();
        let stride = span.div_ceil(WITNESS_SAMPLE).max(1);
        // Rows without a vector can come at a regular beat, so each step tries a few.
        let first_fit = |from| (from..span).take(stride.min(32) as usize).map(Id).find(is_fit);
        let fit = (0..span).step_by(stride as usize).filter_map(first_fit);
        fit.map(|id| (cells.header(id).learnt, id)).min()
    }

    /// Whether every subscriber waits for the scan that [`lose_track`](Self::lose_track) calls
    /// for. There is no witness meanwhile.
    pub fn has_lost_track(&self) -> bool {
        !self.subscriptions.is_empty()
            && self.subscriptions.values().all(|it| it.lost_track.is_some())
    }

    /// How many rows have vectors that a subscriber cannot hold, and the first `limit` of them.
    pub fn rejected(&self, of: Subscriber, limit: usize) -> (usize, Vec<(&PrimaryKey, Rejection)>) {
        self.subscriptions.get(&of).map_or_else(
            Default::default,
            |Subscription { rejected, .. }| {
                let first =
                    rejected.iter().take(limit).map(|(&id, &why)| (self.table.key(id), why));
                (rejected.len(), first.collect())
            },
        )
    }

    /// How many rows a subscriber holds once it has applied its edits.
    pub fn held(&self, of: Subscriber) -> usize {
        self.subscriptions.get(&of).map_or(0, |subscription| subscription.numbers.len())
    }

    /// What each row takes for an index that is alone on its table, leaving out long values.
    pub fn bytes_per_row(index: &IndexDefinition) -> usize {
        let values: usize = index.value_columns.iter().map(ColumnCells::bytes_per_row).sum();
        let cells = values + ColumnCells::bytes_per_row(&index.target());
        Table::bytes_per_key(&index.table_schema()) + cells + size_of::<RowId>()
    }

    /// How many rows and tombstones are remembered.
    pub fn remembered(&self) -> usize {
        self.table.len() + self.tombstones.len()
    }

    /// The memory in use, near enough.
    pub fn memory_bytes(&self) -> usize {
        const TOMBSTONE_BYTES: usize = 256;
        let of_subscriber = |it: &Subscription| {
            it.numbers.memory_bytes() + heap::of_b_tree::<(Id, Rejection)>(it.rejected.len())
        };
        self.table.memory_bytes()
            + self.subscriptions.values().map(of_subscriber).sum::<usize>()
            + heap::of_b_tree::<(u32, Id)>(self.deadlines.len())
            + self.graveyard.len() * size_of::<(Moment, Id)>()
            + self.tombstones.len() * TOMBSTONE_BYTES
            + self.rereads.memory_bytes()
    }
}
