//! A partition that is replaced by a dense copy of itself once much of it is vacant, or has drifted.
//!
//! That gives the memory of deleted rows back, and is cheaper than repairing the graph around each
//! of them. It also gives vectors that have drifted a new centre. The copy is made a row at a
//! time, from the stored vectors. Searches use the old partition until the copy is whole, and edits
//! go to both.

mod numbered;
mod slots;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::RwLock;
use pilotfish_vector::{IndexError, Slot};

use self::numbered::Numbered;
use crate::layout::Layout;
use crate::partition::Partition;
use crate::planner::{Search, Strategy};
use crate::request::Hit;
use crate::row::Row;
use crate::stripes::Stripes;

/// How many vacant numbers one step of a compaction passes over at most.
const STRIDE: usize = 1024;

/// A graph is fitted to its first rows, so a copy begins with so many numbers, evenly spread.
const SPREAD: u32 = 512;

/// Vectors are checked for drift once a sixteenth of them are new, but at least this many.
const FEWEST_WRITES: usize = 1024;

/// Held to edit or copy a row.
static ROWS: Stripes = Stripes::new();

pub(crate) struct Compacting {
    /// That of `state`. Searches hold this lock only to clone it.
    searched: RwLock<Arc<Partition>>,
    /// Shared by edits and by the steps of a compaction, and exclusive to begin or end one.
    state: RwLock<State>,
}

struct State {
    current: Numbered,
    copy: Option<Box<Copying>>,
    /// A compaction is tried with at most this many rows, since one with more found no room.
    most_that_fit: u32,
    /// How many more vectors are written before they are checked for drift.
    writes_until_check: AtomicU32,
}

/// A compaction under way.
struct Copying {
    target: Numbered,
    /// The next step: `SPREAD` of them, and then one for each number below `end`. Rows from there on
    /// are newer, so their edits have copied them.
    next: AtomicU32,
    end: u32,
    /// With more rows than this, so many vacancies are filled again that it is no longer worth it.
    most_rows: usize,
    has_failed: AtomicBool,
}

/// When a partition is compacted.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    /// The eighths of its slots that must be vacant.
    pub(crate) vacant_eighths: usize,
    /// The memory that the copy may take.
    pub(crate) room: usize,
}

/// What a step of upkeep did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Nothing,
    Repaired,
    Compacted,
}

impl Compacting {
    pub(crate) fn new(partition: Partition) -> Self {
        let current = Numbered::in_place(partition);
        let searched = RwLock::new(current.partition.clone());
        let writes_until_check = AtomicU32::new(FEWEST_WRITES as u32);
        let state = State { current, copy: None, most_that_fit: u32::MAX, writes_until_check };
        Self { searched, state: RwLock::new(state) }
    }

    /// The partition as it is now. Once it has been replaced, it takes no more edits.
    pub(crate) fn current(&self) -> Arc<Partition> {
        self.searched.read().clone()
    }

    pub(crate) fn plan(&self, search: Search) -> Strategy {
        self.current().plan(search)
    }

    pub(crate) fn search(
        &self,
        search: Search,
        strategy: Strategy,
        hits: &mut Vec<Hit>,
    ) -> Result<(), IndexError> {
        self.current().search(search, strategy, hits)
    }

    /// Where a row is, if it is held.
    pub(crate) fn locate(&self, number: u32) -> Option<(Arc<Partition>, Slot)> {
        let current = &self.state.read().current;
        Some((current.partition.clone(), current.slot(number)?))
    }

    /// The numbers of the rows in the slots that `list` gives. Both are in ascending order.
    pub(crate) fn numbers(&self, list: impl Fn(&Partition) -> Vec<Slot>) -> Vec<u32> {
        loop {
            // Listing can take long, and edits would wait behind the end of a compaction.
            let listed = self.current();
            let (slots, current) = (list(&listed), &self.state.read().current);
            if Arc::ptr_eq(&listed, &current.partition) {
                return current.numbers_of(&slots);
            }
        }
    }

    /// Adds a row, or changes the one that has this number and key. Returns whether upkeep is due.
    pub(crate) fn put(
        &self,
        number: u32,
        row: &Row,
        vector: Option<&Arc<[f32]>>,
    ) -> Result<bool, IndexError> {
        let (state, _alone) = (self.state.read(), ROWS.of(self, number).lock());
        state.current.put(number, row, vector)?;
        if let Some(copy) = &state.copy {
            copy.note(match copy.target.slot(number) {
                Some(_) => copy.target.put(number, row, vector),
                None => state.current.copy_to(&copy.target, number),
            });
        }
        let count_down = |left: u32| left.checked_sub(vector.is_some().into());
        Ok(state.writes_until_check.fetch_update(Relaxed, Relaxed, count_down).is_err())
    }

    /// Takes a row out, if it is held.
    pub(crate) fn remove(&self, number: u32) -> Result<(), IndexError> {
        let (state, _alone) = (self.state.read(), ROWS.of(self, number).lock());
        state.copy.iter().for_each(|copy| copy.note(copy.target.remove(number)));
        state.current.remove(number)
    }

    pub(crate) fn put_statics(&self, statics: &Row) {
        let state = self.state.read();
        if state.copy.is_none() {
            return state.current.partition.put_statics(statics);
        }
        drop(state);
        // A row that is being copied would bring the old cells along.
        self.state.write().each().for_each(|it| it.partition.put_statics(statics));
    }

    /// No edit or step of upkeep may be under way.
    pub(crate) fn fit_to(&self, layout: &Layout) {
        self.state.read().each().for_each(|it| it.partition.fit_to(layout));
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.state.read().each().map(Numbered::memory_bytes).sum()
    }

    /// Does about a row's worth of upkeep. `empty` makes a partition like this one.
    pub(crate) fn tend(
        &self,
        policy: Policy,
        empty: impl FnOnce() -> Result<Partition, IndexError>,
    ) -> Result<Step, IndexError> {
        let state = self.state.read();
        if let Some(copy) = &state.copy {
            if !self.copy_next_row(&state.current, copy) {
                drop(state);
                self.end_compaction();
            }
        } else if let Some(most_rows) = state.calls_for_compaction(policy) {
            let judged = state.current.partition.clone();
            drop(state);
            self.state.write().begin_compaction(&judged, most_rows, empty()?);
        } else {
            let did_repair = state.current.partition.repair_next()?;
            return Ok(if did_repair { Step::Repaired } else { Step::Nothing });
        }
        Ok(Step::Compacted)
    }

    /// Returns false if the compaction is due to end.
    fn copy_next_row(&self, current: &Numbered, copy: &Copying) -> bool {
        for _ in 0..STRIDE {
            if copy.is_given_up(current) {
                return false;
            }
            let claim = |next: u32| (next < SPREAD + copy.end).then_some(next + 1);
            let Ok(step) = copy.next.fetch_update(Relaxed, Relaxed, claim) else { return false };
            // With its bits reversed, a counter spreads evenly wherever it is stopped.
            let spread = (u64::from(step.reverse_bits()) * u64::from(copy.end)) >> u32::BITS;
            let number = step.checked_sub(SPREAD).unwrap_or(spread as u32);
            let _alone = ROWS.of(self, number).lock();
            if current.slot(number).is_some() && copy.target.slot(number).is_none() {
                copy.note(current.copy_to(&copy.target, number));
                break;
            }
        }
        true
    }

    fn end_compaction(&self) {
        let mut guard = self.state.write();
        let State { current, copy, most_that_fit, writes_until_check } = &mut *guard;
        // Another thread may have ended it, and begun the next.
        let is_over = |it: &mut Box<Copying>| {
            it.is_given_up(current) || *it.next.get_mut() == SPREAD + it.end
        };
        let Some(mut ended) = copy.take_if(is_over) else { return };
        if *ended.has_failed.get_mut() {
            *most_that_fit = current.partition.count() as u32 / 2;
        } else if !ended.is_given_up(current) {
            std::mem::swap(current, &mut ended.target);
            (*self.searched.write(), *most_that_fit) = (current.partition.clone(), u32::MAX);
        }
        // So however the data moves, new centres cost at most two inserts for each write.
        *writes_until_check.get_mut() = FEWEST_WRITES.max(current.partition.count() / 2) as u32;
        // Freeing a large partition takes a while, so edits go on first.
        drop(guard);
    }
}

impl State {
    fn each(&self) -> impl Iterator<Item = &Numbered> {
        std::iter::once(&self.current).chain(self.copy.as_ref().map(|copy| &copy.target))
    }

    /// With how many rows at most a compaction is worth it, if one is due.
    fn calls_for_compaction(&self, Policy { vacant_eighths, room }: Policy) -> Option<usize> {
        let partition = &self.current.partition;
        let (rows, slots) = (partition.count(), partition.table().span() as usize);
        let writes = FEWEST_WRITES.max(rows / 16) as u32;
        let is_checked =
            self.writes_until_check.compare_exchange(0, writes, Relaxed, Relaxed).is_ok();
        let is_vacant = 8 * slots.saturating_sub(rows) >= vacant_eighths * slots;
        let fits = || {
            partition.vectors().can_be_copied()
                && rows <= self.most_that_fit as usize
                && partition.memory_bytes() / slots * rows <= room
        };
        if partition.is_small() || !(is_vacant || is_checked) || !fits() {
            return None;
        }
        match is_vacant {
            true => Some(rows.midpoint(slots)),
            false => partition.vectors().has_drifted().then_some(usize::MAX),
        }
    }

    /// Another thread may have begun it meanwhile, and even have replaced the partition that was `judged`.
    fn begin_compaction(&mut self, judged: &Arc<Partition>, most_rows: usize, empty: Partition) {
        if self.copy.is_none() && Arc::ptr_eq(judged, &self.current.partition) {
            self.copy = Some(Box::new(Copying {
                target: Numbered::dense(empty),
                next: AtomicU32::new(0),
                end: self.current.span(),
                most_rows,
                has_failed: AtomicBool::new(false),
            }));
        }
    }
}

impl Copying {
    /// A copy that finds no room is dropped, and the partition goes on as it is.
    fn note(&self, outcome: Result<(), IndexError>) {
        self.has_failed.fetch_or(outcome.is_err(), Relaxed);
    }

    fn is_given_up(&self, current: &Numbered) -> bool {
        self.has_failed.load(Relaxed) || current.partition.count() > self.most_rows
    }
}
