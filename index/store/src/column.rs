//! The cells of one field of a table, and the index of their terms.

use std::hint::black_box;
use std::ops::Range;

use pilotfish_model::{ColumnKind, Field, SmallBytes, heap};
use pilotfish_vector::Slot;

use crate::cells::Cells;
use crate::ranked::Ranked;
use crate::terms::{self, Signature};

pub(crate) struct Column {
    cells: Cells,
    is_plural: bool,
    /// It has a slot for each [group](crate::groups) of rows, and not for each row.
    is_static: bool,
    /// By slot, for a plural field.
    signatures: Vec<Signature>,
    index: Option<Box<dyn Index>>,
}

/// Every term of a column, in order, and by slot among equals. It holds only where each term is.
pub(crate) trait Index: Send + Sync {
    /// The ranks of the terms from `start`, up to but without `end`.
    fn ranks(&self, cells: &Cells, start: &[u8], end: Option<&[u8]>) -> Range<usize>;

    fn slot(&self, rank: usize) -> Slot;

    fn append_slots(&self, ranks: Range<usize>, out: &mut Vec<Slot>);

    /// Enters the terms that a slot has in `cells`.
    fn enter(&mut self, cells: &Cells, slot: Slot);

    /// Takes out the terms that a slot has in `cells`.
    fn withdraw(&mut self, cells: &Cells, slot: Slot);

    fn memory_bytes(&self) -> usize;
}

/// Where a term is.
trait Posting: Copy + Send + Sync {
    fn all_in(cells: &Cells, slot: Slot) -> impl Iterator<Item = Self>;

    fn slot(self) -> Slot;

    fn term(self, cells: &Cells) -> Option<&[u8]>;

    fn order(self, cells: &Cells) -> (Option<&[u8]>, Slot) {
        (self.term(cells), self.slot())
    }
}

/// A cell that is one term.
impl Posting for Slot {
    fn all_in(cells: &Cells, slot: Slot) -> impl Iterator<Item = Self> {
        cells.get(slot).map(|_| slot).into_iter()
    }

    fn slot(self) -> Slot {
        self
    }

    fn term(self, cells: &Cells) -> Option<&[u8]> {
        cells.get(self)
    }
}

/// A cell of several terms, and the offset of one.
impl Posting for (Slot, u32) {
    fn all_in(cells: &Cells, slot: Slot) -> impl Iterator<Item = Self> {
        terms::each(cells.get(slot).unwrap_or_default()).map(move |(offset, _)| (slot, offset))
    }

    fn slot(self) -> Slot {
        self.0
    }

    fn term(self, cells: &Cells) -> Option<&[u8]> {
        terms::at(cells.get(self.0)?, self.1)
    }
}

impl<P: Posting> Index for Ranked<P> {
    fn ranks(&self, cells: &Cells, start: &[u8], end: Option<&[u8]>) -> Range<usize> {
        let rank = |edge| self.partition_point(|posting| posting.term(cells) < Some(edge));
        (if start.is_empty() { 0 } else { rank(start) })..end.map_or(self.len(), rank)
    }

    fn slot(&self, rank: usize) -> Slot {
        self.get(rank).slot()
    }

    fn append_slots(&self, ranks: Range<usize>, out: &mut Vec<Slot>) {
        self.runs(ranks).for_each(|run| out.extend(run.iter().map(|posting| posting.slot())));
    }

    fn enter(&mut self, cells: &Cells, slot: Slot) {
        P::all_in(cells, slot).for_each(|it| self.insert(rank_of(self, cells, it), it));
    }

    fn withdraw(&mut self, cells: &Cells, slot: Slot) {
        P::all_in(cells, slot).for_each(|it| self.remove(rank_of(self, cells, it)));
    }

    fn memory_bytes(&self) -> usize {
        Ranked::memory_bytes(self)
    }
}

fn rank_of<P: Posting>(index: &Ranked<P>, cells: &Cells, posting: P) -> usize {
    let order = posting.order(cells);
    index.partition_point(|other| other.order(cells) < order)
}

fn index_of<P: Posting + 'static>(cells: &Cells, span: u32) -> Box<dyn Index> {
    let mut postings: Vec<_> = (0..span).flat_map(|slot| P::all_in(cells, Slot(slot))).collect();
    postings.sort_unstable_by_key(|posting| posting.order(cells));
    Box::new(Ranked::new(&postings))
}

/// A sort key and a packed value both put one byte before a value of fixed width.
pub(crate) fn longest(column: &pilotfish_model::Column) -> Option<usize> {
    Some(column.cql_type.width()? + 1)
}

impl Column {
    /// An empty column for a field, or with `None` one that no index wants.
    pub(crate) fn new(field: Option<&Field>) -> Self {
        let cells = field.map_or(Cells::Dropped, |field| Cells::new(longest(field.column())));
        let is_plural = field.is_some_and(|it| it.view().part.is_plural());
        let is_static = field.is_some_and(|it| it.column().kind == ColumnKind::Static);
        Self { is_plural, is_static, ..Self::of(cells) }
    }

    /// An empty column in which all rows will agree.
    pub(crate) fn uniform() -> Self {
        Self::of(Cells::Same(None))
    }

    /// An empty column of strings of this length.
    pub(crate) fn of_width(bytes: usize) -> Self {
        Self::of(Cells::new(Some(bytes)))
    }

    fn of(cells: Cells) -> Self {
        Self { cells, is_plural: false, is_static: false, signatures: Vec::new(), index: None }
    }

    #[inline]
    pub(crate) fn is_static(&self) -> bool {
        self.is_static
    }

    pub(crate) fn is_dropped(&self) -> bool {
        matches!(self.cells, Cells::Dropped)
    }

    /// Whether a row can have several terms, and so several places in the index.
    pub(crate) fn is_plural(&self) -> bool {
        self.is_plural
    }

    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&[u8]> {
        self.cells.get(slot)
    }

    pub(crate) fn share(&self, slot: Slot) -> Option<SmallBytes> {
        self.cells.share(slot)
    }

    #[inline]
    pub(crate) fn signature(&self, slot: Slot) -> Signature {
        self.signatures.get(slot.0 as usize).copied().unwrap_or_default()
    }

    /// Reads the first thing that a test of a slot would, so that it is in the cache.
    #[inline]
    pub(crate) fn touch(&self, slot: Slot) {
        match self.is_plural {
            true => _ = black_box(self.signatures.get(slot.0 as usize).copied()),
            false => self.cells.touch(slot),
        }
    }

    pub(crate) fn index(&self) -> Option<&dyn Index> {
        self.index.as_deref()
    }

    /// The ranks in the index of the terms from `start`, up to but without `end`.
    pub(crate) fn ranks(&self, start: &[u8], end: Option<&[u8]>) -> Option<Range<usize>> {
        Some(self.index()?.ranks(&self.cells, start, end))
    }

    pub(crate) fn set(&mut self, slot: Slot, cell: Option<&SmallBytes>) {
        let is_changed = self.cells.get(slot) != cell.map(|cell| &**cell);
        if self.is_plural && is_changed {
            let (at, terms) = (slot.0 as usize, cell.into_iter().flat_map(|it| terms::each(it)));
            self.signatures.resize(self.signatures.len().max(at + 1), Signature::default());
            self.signatures[at] = Signature::of(terms.map(|(_, term)| term));
        }
        let Some(index) = self.index.as_mut().filter(|_| is_changed) else {
            return self.cells.set(slot, cell);
        };
        index.withdraw(&self.cells, slot);
        self.cells.set(slot, cell);
        index.enter(&self.cells, slot);
    }

    /// Indexes the slots below `span`, unless the rows cannot differ.
    pub(crate) fn build_index(&mut self, span: u32) {
        self.index = match self.cells {
            Cells::Same(_) | Cells::Dropped => None,
            _ if self.is_plural => Some(index_of::<(Slot, u32)>(&self.cells, span)),
            _ => Some(index_of::<Slot>(&self.cells, span)),
        };
    }

    /// What a row of a large table takes, if it has one short term.
    pub(crate) fn bytes_per_row(&self) -> usize {
        match self.cells.bytes_per_slot() {
            bytes if bytes == 0 || self.is_static => 0,
            bytes if self.is_plural => bytes + size_of::<Signature>() + size_of::<(Slot, u32)>(),
            bytes => bytes + size_of::<Slot>(),
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.cells.memory_bytes()
            + heap::of_vec(&self.signatures)
            + self.index().map_or(0, Index::memory_bytes)
    }
}
