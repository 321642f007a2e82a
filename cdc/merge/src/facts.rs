//! Questions about the rows, for status, verification and noticing a TRUNCATE.

use pilotfish_model::{IndexDefinition, Moment, Now, PrimaryKey, RowId, Timestamp};

use crate::rejection::Rejection;
use crate::rows::Rows;
use crate::store::{Id, Store};

/// The witness is chosen among about this many rows, so that choosing takes bounded time.
const WITNESS_SAMPLE: u32 = 1 << 14;

/// A row this close to expiring may be gone by the time it is read.
const WITNESS_LIFE_SECONDS: u32 = 10;

/// What is known of one row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowFacts {
    /// Its key as first seen. Clustering values can be equal and yet differ in their bytes.
    pub key: PrimaryKey,
    /// Its number in the index, while it is there.
    pub row: Option<RowId>,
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
            key: self.store.row(id).key.clone(),
            row: self.numbers.of(id),
            vector,
            written,
            expires: cell.expires.map(Into::into),
            learnt: self.store.learnt(id).max(self.store.learnt(statics)),
            doubted: self.doubts.contains(id) || self.doubts.contains(statics),
        })
    }

    /// About the row that has been unchanged for longest. While the table holds it, the table has
    /// not been truncated since the others were written.
    pub fn witness(&self, now: Now) -> Option<RowFacts> {
        let lasts = now.wall.seconds().saturating_add(WITNESS_LIFE_SECONDS);
        let is_fit = |&id: &Id| {
            let cell = &self.store.row(id).vector;
            let is_lasting = cell.expires.is_none_or(|at| at.get() > lasts);
            cell.value.is_some() && is_lasting && !self.doubts.contains(id)
        };
        let span = self.store.span();
        let stride = span.div_ceil(WITNESS_SAMPLE).max(1);
        // Rows without a vector can come at a regular beat, so each step tries a few.
        let first_fit = |from| (from..span).take(stride.min(32) as usize).map(Id).find(is_fit);
        let fit = (0..span).step_by(stride as usize).filter_map(first_fit);
        let oldest = fit.min_by_key(|&id| self.store.row(id).vector.learnt)?;
        self.facts(&self.store.row(oldest).key)
    }

    /// The rows whose vectors are unfit.
    pub fn rejected(&self) -> impl ExactSizeIterator<Item = (&PrimaryKey, Rejection)> {
        self.rejected.iter().map(|(&id, &rejection)| (&self.store.row(id).key, rejection))
    }

    /// How many rows the index has ever held at once, and how many of their places are free.
    pub fn places(&self) -> (u64, u64) {
        (self.numbers.span().into(), self.numbers.vacancies() as u64)
    }

    /// What each row takes, leaving out long keys and values.
    pub fn bytes_per_row(definition: &IndexDefinition) -> usize {
        Store::bytes_per_row(definition) + size_of::<RowId>()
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
            + self.numbers.memory_bytes()
            + (self.deadlines.len() + self.graveyard.len()) * QUEUE_ENTRY_BYTES
            + self.tombstones.len() * TOMBSTONE_BYTES
    }
}
