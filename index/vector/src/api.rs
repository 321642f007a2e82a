//! What every back end offers.

use std::io::{self, Write};
use std::sync::Arc;

/// A vector's number in one index. The caller assigns them densely from 0 and reuses freed ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u32);

impl Slot {
    /// Every slot's number is below this.
    pub const LIMIT: u32 = (1 << 31) - 1;
}

/// One result of a search.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    /// The slot of the vector that was found.
    pub slot: Slot,
    /// The vector's distance from the query by the index's similarity function; always finite.
    pub distance: f32,
}

/// What to search for.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// The query vector: finite, and of the index's dimension.
    pub vector: &'a [f32],
    /// The most results wanted.
    pub limit: usize,
    /// HNSW's `ef`; `None` takes the index's own.
    pub beam: Option<usize>,
    /// Compare the query with every vector instead of walking the graph.
    pub exact: bool,
}

/// A row on its way from an index into a copy of that index.
pub struct Exported {
    pub(crate) vector: Vec<f32>,
    /// Present if the index has only that.
    pub(crate) code: Option<ExportedCode>,
}

pub(crate) struct ExportedCode {
    pub(crate) centre: Arc<[f32]>,
    pub(crate) words: Box<[u32]>,
}

/// A search's filter. Any `FnMut(Slot) -> bool` is one.
pub trait Accept {
    /// Whether a slot may be a result. It may be asked more than once, and must not call the index.
    fn accepts(&mut self, slot: Slot) -> bool;

    /// Tells the filter of slots that it is about to be asked for, so that it can fetch them together.
    fn expect(&mut self, _slots: &[Slot]) {}

    /// Whether the caller no longer wants the results. The search may then end with any.
    fn is_given_up(&self) -> bool {
        false
    }

    /// Tells the filter to drop any lock that [`accepts`](Self::accepts) took, because the index is
    /// about to read stored vectors, which may be on disk. `accepts` may be called again afterwards.
    ///
    /// Only a graph walk over vectors that are in memory reads them without calling this first.
    fn release(&mut self) {}
}

impl<F: FnMut(Slot) -> bool> Accept for F {
    fn accepts(&mut self, slot: Slot) -> bool {
        self(slot)
    }
}

/// Appends the next `count` of `items` that `accept` passes to `out`, and then releases the filter,
/// so that the caller may read their vectors.
pub(crate) fn take_accepted<T>(
    items: &mut impl Iterator<Item = T>,
    count: usize,
    slot: impl Fn(&T) -> Slot,
    accept: &mut Option<&mut dyn Accept>,
    out: &mut Vec<T>,
) {
    match accept {
        None => out.extend(items.take(count)),
        Some(accept) => {
            out.extend(items.filter(|item| accept.accepts(slot(item))).take(count));
            accept.release();
        }
    }
}

/// Why an index could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum IndexError {
    /// The vector is of another length than the index's.
    #[error("the vector has {found} dimensions, but the index has {expected}")]
    WrongDimension {
        /// The index's dimension.
        expected: usize,
        /// The vector's dimension.
        found: usize,
    },
    /// The vector has a component that is infinite or not a number.
    #[error("the vector has a component that is not a finite number")]
    NotFinite,
    /// The system refused the memory for more rows.
    #[error(
        "the index cannot get {bytes} bytes to grow; add memory, use a smaller quantization, or \
         raise vm.max_map_count"
    )]
    OutOfMemory {
        /// How much was asked for.
        bytes: usize,
    },
    /// A file for more vectors could not be made.
    #[error("the index cannot get {bytes} bytes on disk to grow: {cause}; check the data folder")]
    OutOfDisk {
        /// How much was asked for.
        bytes: usize,
        /// What the system said.
        cause: std::io::ErrorKind,
    },
    /// An option is outside its range.
    #[error("{name} is {found}, but must be from 1 to {most}")]
    OptionOutOfRange {
        /// The option, as `CREATE INDEX` spells it.
        name: &'static str,
        /// The option's value.
        found: usize,
        /// The option's greatest valid value.
        most: usize,
    },
    /// The slot's number is past the last that an index can have.
    #[error("an index holds at most {} vectors; split the table", Slot::LIMIT)]
    Full,
    /// `PILOTFISH_KERNELS` names kernels that do not exist, or that this CPU cannot run.
    #[error("PILOTFISH_KERNELS is {asked:?}, but this CPU runs only: {available}")]
    KernelsUnavailable {
        /// The variable's value.
        asked: String,
        /// The values that would work.
        available: String,
    },
    /// USearch refused, most likely for want of memory.
    #[error("USearch failed: {0}")]
    Usearch(String),
    /// The crate was built without its `usearch` feature.
    #[error("this build has no USearch; build with the `usearch` feature")]
    UsearchLeftOut,
}

impl IndexError {
    /// Whether the system refused room for another vector, which leaves the index as it was.
    pub fn is_lack_of_room(&self) -> bool {
        matches!(self, Self::OutOfMemory { .. } | Self::OutOfDisk { .. })
    }
}

/// A set of vectors that any number of threads search and change at once.
///
/// Two changes to one slot never overlap: that is the caller's duty.
pub trait VectorIndex: Send + Sync {
    /// Puts a vector in a slot. A slot that is being replaced stays findable throughout, though
    /// USearch may misjudge its distance for a moment.
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError>;

    /// Empties a slot, if it holds a vector.
    fn remove(&self, slot: Slot) -> Result<(), IndexError>;

    /// Replaces `results` with the nearest accepted vectors, nearest first, each once.
    ///
    /// There are `min(limit, accepted vectors)` of them, however few the filter accepts.
    fn search(
        &self,
        query: &Query<'_>,
        accept: Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError>;

    /// Like [`search`](Self::search), but compares the query with just these distinct slots.
    fn search_among(
        &self,
        query: &Query<'_>,
        slots: &[Slot],
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError>;

    /// The vector in a slot, as closely as the storage keeps it. Upserting it stores the same,
    /// except under `b1`.
    fn vector(&self, slot: Slot) -> Option<Vec<f32>>;

    /// What [`import`](Self::import) takes. No change of the slot may be under way.
    fn export(&self, slot: Slot) -> Option<Exported> {
        self.vector(slot).map(|vector| Exported { vector, code: None })
    }

    /// Puts another index's row in a slot. Nothing is lost if this index began empty, has the same
    /// options, and took its first row from that one, which [can be copied](Self::can_be_copied).
    fn import(&self, slot: Slot, row: &Exported) -> Result<(), IndexError> {
        self.upsert(slot, &row.vector)
    }

    /// False for a loaded `b1` with plain signs, if a new index would store codes.
    fn can_be_copied(&self) -> bool {
        true
    }

    /// Whether a slot holds what upserting this vector would store, up to rounding.
    fn holds(&self, slot: Slot, vector: &[f32]) -> bool;

    /// The filled slots, in ascending order. It reads no vectors.
    fn slots(&self) -> Vec<Slot>;

    /// The filled slots that no walk from the entry point can reach.
    fn unreachable(&self) -> Vec<Slot>;

    /// Whether the vectors are so unlike those that the index was fitted to, that a new
    /// index of them would be quicker. It reads a few hundred of them.
    fn has_drifted(&self) -> bool {
        false
    }

    /// How many slots are filled.
    fn count(&self) -> usize;

    /// The resident memory.
    fn memory_bytes(&self) -> usize;

    /// Streams out what [`Backend::load`](crate::Backend::load) reads. It adds no checksum, and does
    /// not flush.
    ///
    /// Searches and changes may go on meanwhile: it holds no lock for longer than it takes to copy
    /// one row, and none while it writes to `out`. A slot that no change touches during the save
    /// loads with its vector. Any other loads empty, or with one whole vector that it held during
    /// the save, so the caller must upsert or remove it again.
    fn save(&self, out: &mut dyn Write) -> io::Result<()>;
}
