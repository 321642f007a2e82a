//! Questions about the rows, for status, verification and noticing a TRUNCATE.

use pilotfish_model::{Edit, Moment, Now, PrimaryKey, RowId, Timestamp};

use crate::rejection::Rejection;
use crate::rows::Rows;

/// Witnesses are chosen among about this many rows, so that choosing takes bounded time.
const WITNESS_SAMPLE: u32 = 1 << 16;

/// A row this close to expiring may be gone by the time it is read.
const WITNESS_LIFE_SECONDS: u32 = 10;

/// What is known of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowFacts {
    /// Its number in the index.
    pub row: RowId,
    /// What became of its vector.
    pub vector: VectorState,
    /// The timestamp of the vector, or of its removal.
    pub written: Option<Timestamp>,
    /// The second at which the vector expires or expired.
    pub expires: Option<u32>,
    /// When something was last learnt about it or its partition's static cells.
    pub learnt: Moment,
    /// Whether it waits for a read.
    pub doubted: bool,
}

/// What became of a row's vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorState {
    /// It was given to the index.
    Indexed,
    /// It is in the table, but unfit.
    Rejected(Rejection),
    /// Its TTL ran out.
    Expired,
    /// It was deleted, alone or with its row.
    Deleted,
    /// None has been seen.
    Unseen,
}

/// A row that the table must still hold unless rows have vanished without a trace in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    /// The row's key.
    pub key: PrimaryKey,
    /// When something was last learnt about it.
    pub learnt: Moment,
}

impl Rows {
    /// What is known of a row, if anything.
    pub fn facts(&self, key: &PrimaryKey) -> Option<RowFacts> {
        let id = self.store.find(key)?;
        let cell = &self.store.row(id).vector;
        let written = Some(cell.written).filter(|&at| at != Timestamp::MIN);
        let vector = match (self.rejected.get(&id), cell.value) {
            (Some(&rejection), _) => VectorState::Rejected(rejection),
            (None, Some(_)) => VectorState::Indexed,
            (None, None) if cell.expires.is_some() => VectorState::Expired,
            (None, None) if written.is_some() => VectorState::Deleted,
            (None, None) => VectorState::Unseen,
        };
        let statics = self.static_row_of(id).unwrap_or(id);
        Some(RowFacts {
            row: id,
            vector,
            written,
            expires: cell.expires.map(Into::into),
            learnt: self.store.learnt(id).max(self.store.learnt(statics)),
            doubted: self.doubts.contains(id) || self.doubts.contains(statics),
        })
    }

    /// Up to `count` rows among those unchanged for longest, oldest first. If the table still holds
    /// the oldest, it has not been truncated since any of the others was written.
    pub fn witnesses(&self, count: usize, now: Now) -> Vec<Witness> {
        let stride = self.store.span().div_ceil(WITNESS_SAMPLE).max(1) as usize;
        let lasts = now.wall.seconds().saturating_add(WITNESS_LIFE_SECONDS);
        let mut oldest: Vec<(Moment, RowId)> = Vec::with_capacity(count + 1);
        for id in (0..self.store.span()).step_by(stride).map(RowId) {
            let cell = &self.store.row(id).vector;
            let is_older = oldest.len() < count || oldest.last() > Some(&(cell.learnt, id));
            let is_lasting = cell.value.is_some() && cell.expires.is_none_or(|at| at.get() > lasts);
            if is_older && is_lasting && !self.doubts.contains(id) {
                let at = oldest.partition_point(|&(learnt, _)| learnt <= cell.learnt);
                oldest.insert(at, (cell.learnt, id));
                oldest.truncate(count);
            }
        }
        let witness = |(learnt, id)| Witness { key: self.store.row(id).key.clone(), learnt };
        oldest.into_iter().map(witness).collect()
    }

    /// The rows whose vectors are unfit.
    pub fn rejected(&self) -> impl ExactSizeIterator<Item = (&PrimaryKey, Rejection)> {
        self.rejected.iter().map(|(&id, &rejection)| (&self.store.row(id).key, rejection))
    }

    /// A `Put` without its vector for every row that the index should hold.
    pub fn indexed(&self) -> impl Iterator<Item = Edit> {
        self.store.ids().filter(|&id| self.is_indexed(id)).map(|id| self.put(id, None))
    }

    /// How many rows and tombstones are remembered.
    pub fn remembered(&self) -> usize {
        self.store.len() + self.tombstones.len()
    }

    /// The memory in use, near enough.
    pub fn memory_bytes(&self) -> usize {
        const QUEUE_ENTRY_BYTES: usize = 16;
        const TOMBSTONE_BYTES: usize = 256;
        self.store.memory_bytes()
            + (self.deadlines.len() + self.graveyard.len()) * QUEUE_ENTRY_BYTES
            + self.tombstones.len() * TOMBSTONE_BYTES
    }
}
