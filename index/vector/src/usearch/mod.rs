//! The USearch library as a back end, and as the baseline that the native one is measured against.
//!
//! USearch cannot replace a vector, so each slot has two keys: the new vector goes in under one
//! before the old one leaves the other.

mod cast;

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use parking_lot::{Condvar, Mutex, RwLock};
use pilotfish_model::{IndexOptions, Quantization};
use usearch::Index;

use self::cast::{Cast, Operand, with_elements};
use crate::api::take_accepted;
use crate::exact::{self, ExactQuery, Scored};
use crate::format::VectorFormat;
use crate::stream::{Reader, Writer, require};
use crate::{Accept, IndexError, LoadError, Neighbour, Query, Slot, VectorIndex, floats};

const FIRST_CAPACITY: usize = 512;
/// USearch's tables of nodes, vectors, locks and keys take about this many bytes for each reserved
/// row.
const TABLE_BYTES: usize = 48;
/// Enough locks that a reader seldom finds a change holding the one that it needs.
const STRIPES: usize = 512;
/// How many slots a scan takes from its filter before it reads their vectors.
const SCAN_BLOCK: usize = 256;

pub(crate) struct Usearch {
    format: VectorFormat,
    cast: Cast,
    /// Locked exclusively to reserve, which must overlap no other call, and to end a replacement.
    index: RwLock<Index>,
    threads: Semaphore,
    count: AtomicUsize,
    /// Every filled slot is below this.
    bound: AtomicU32,
    /// Striped by slot, and taken before `index`. Changes share one, and whoever reads a vector
    /// holds it alone: USearch shows a key while the pointer to its vector is still null, and
    /// gives a removed key's memory to the next vector while it may still be read.
    changing: [RwLock<()>; STRIPES],
}

/// A counting semaphore. USearch refuses callers beyond the threads it has reserved for, so the
/// rest wait here.
struct Semaphore {
    total: usize,
    taken: Mutex<usize>,
    freed: Condvar,
}

impl Semaphore {
    fn with_permit<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut taken = self.taken.lock();
        self.freed.wait_while(&mut taken, |taken| *taken == self.total);
        *taken += 1;
        drop(taken);
        let outcome = work();
        *self.taken.lock() -= 1;
        self.freed.notify_one();
        outcome
    }
}

fn keys(slot: Slot) -> [u64; 2] {
    [u64::from(slot.0) * 2, u64::from(slot.0) * 2 + 1]
}

fn slot_of(key: u64) -> Slot {
    Slot((key / 2) as u32)
}

fn failed(error: impl Display) -> IndexError {
    IndexError::Usearch(error.to_string())
}

impl Usearch {
    /// An empty index, scaled for vectors like `sample`.
    pub(crate) fn new(
        options: &IndexOptions,
        format: VectorFormat,
        sample: &[Vec<f32>],
    ) -> Result<Self, IndexError> {
        Self::with_cast(Cast::fit(options, sample), format)
    }

    /// Loads a saved index, by inserting its vectors again.
    pub(crate) fn read_from(
        options: &IndexOptions,
        format: VectorFormat,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let mut input = Reader::new(input);
        let scale = f64::from_bits(u64::from(input.number()?) << 32 | u64::from(input.number()?));
        require(scale.is_normal() && scale > 0.0, "its scale")?;
        let index = Self::with_cast(Cast { options: *options, scale }, format)?;
        let slots = input.number()?;
        require(slots <= Slot::LIMIT, "its number of slots")?;
        for slot in (0..slots).map(Slot) {
            if input.number()? != 0 {
                index.upsert(slot, &input.floats(options.dimensions)?)?;
            }
        }
        Ok(index)
    }

    pub(crate) fn bytes_per_row(options: &IndexOptions) -> usize {
        let bits = match options.quantization {
            Quantization::F32 => 32,
            Quantization::F16 | Quantization::Bf16 => 16,
            Quantization::I8 => 8,
            Quantization::B1 => 1,
        };
        // A node is its key, its level, and counted lists of links.
        let node = 10 + 4 * (2 * options.connections + 1) + 5;
        (options.dimensions * bits).div_ceil(8) + node + TABLE_BYTES
    }

    fn with_cast(cast: Cast, format: VectorFormat) -> Result<Self, IndexError> {
        let index = Index::new(&cast.usearch_options()).map_err(failed)?;
        let total = 2 * std::thread::available_parallelism().map_or(4, usize::from);
        index.reserve_capacity_and_threads(FIRST_CAPACITY + total, total).map_err(failed)?;
        Ok(Self {
            format,
            cast,
            index: RwLock::new(index),
            threads: Semaphore { total, taken: Mutex::new(0), freed: Condvar::new() },
            count: AtomicUsize::new(0),
            bound: AtomicU32::new(0),
            changing: [const { RwLock::new(()) }; _],
        })
    }

    fn stripe(&self, slot: Slot) -> &RwLock<()> {
        &self.changing[slot.0 as usize % STRIPES]
    }

    fn add(&self, key: u64, operand: &Operand) -> Result<(), IndexError> {
        // Every thread may be adding at once.
        let needs_room = |index: &Index| index.size() + 2 * self.threads.total > index.capacity();
        loop {
            let index = self.index.read();
            let add = || with_elements!(operand, |vector| index.add(key, vector));
            if let Some(added) = self.threads.with_permit(|| (!needs_room(&index)).then(add)) {
                return added.map_err(failed);
            }
            drop(index);
            let alone = self.index.write();
            if needs_room(&alone) {
                let (capacity, threads) = (2 * alone.capacity(), self.threads.total);
                alone.reserve_capacity_and_threads(capacity, threads).map_err(failed)?;
            }
        }
    }

    fn score(&self, exact: &ExactQuery, slot: Slot) -> Option<Scored> {
        let stored = self.vector(slot)?;
        Some((exact.score_vector(&self.format, &stored), slot))
    }

    fn scan(
        &self,
        query: &Query<'_>,
        mut slots: impl Iterator<Item = Slot>,
        mut accept: Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) {
        let exact = ExactQuery::new(&self.format, query.vector);
        let (mut scored, mut block) = (Vec::new(), Vec::new());
        loop {
            take_accepted(&mut slots, SCAN_BLOCK, |slot| *slot, &mut accept, &mut block);
            if block.is_empty() {
                break;
            }
            scored.extend(block.drain(..).filter_map(|slot| self.score(&exact, slot)));
            exact::trim(&mut scored, query.limit);
        }
        exact.report(&self.format, &mut scored, query.limit, results);
    }

    fn filled(&self) -> impl Iterator<Item = Slot> {
        (0..self.bound.load(Relaxed)).map(Slot).filter(|slot| {
            // A replacement can move the vector from the second key to the first between two looks.
            let (index, [first, second]) = (self.index.read(), keys(*slot));
            [first, second, first].into_iter().any(|key| index.contains(key))
        })
    }

    fn walk(
        &self,
        query: &Query<'_>,
        accept: &mut Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        let beam = query.beam.unwrap_or(self.cast.options.search_beam).max(query.limit);
        let beam = beam.min(self.count()).max(1);
        let (operand, accept) =
            (self.cast.operand(query.vector), accept.as_mut().map(RefCell::new));
        let index = self.index.read();
        let found = self.threads.with_permit(|| {
            with_elements!(&operand, |vector| match &accept {
                Some(accept) => {
                    index.filtered_search(vector, beam, |key| {
                        accept.borrow_mut().accepts(slot_of(key))
                    })
                }
                None => index.search(vector, beam),
            })
        });
        drop(index);
        if let Some(accept) = accept {
            accept.into_inner().release();
        }
        let found = found.map_err(failed)?;

        let exact = ExactQuery::new(&self.format, query.vector);
        let mut seen = HashSet::with_capacity(query.limit.min(beam));
        let slots = found.keys.iter().map(|key| slot_of(*key)).zip(found.distances);
        let mut scored = slots
            // A vector that was removed meanwhile has a key past every slot's.
            .filter(|(slot, _)| slot.0 < Slot::LIMIT && seen.insert(*slot))
            .filter_map(|(slot, distance)| match self.cast.score(distance) {
                Some(score) => Some((score, slot)),
                None => self.score(&exact, slot),
            })
            .take(query.limit)
            .collect();
        exact.report(&self.format, &mut scored, query.limit, results);
        Ok(())
    }
}

impl VectorIndex for Usearch {
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError> {
        let operand = self.cast.operand(vector);
        let _changing = self.stripe(slot).read();
        let [first, second] = keys(slot);
        let (old, new) =
            if self.index.read().contains(first) { (first, second) } else { (second, first) };
        self.bound.fetch_max(slot.0 + 1, Relaxed);
        self.add(new, &operand)?;
        if self.index.read().contains(old) {
            // A search that began before the new key was there must still find the old one.
            self.index.write().remove(old).map_err(failed)?;
        } else {
            self.count.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        let _changing = self.stripe(slot).read();
        let index = self.index.read();
        for key in keys(slot) {
            self.count.fetch_sub(index.remove(key).map_err(failed)?, Relaxed);
        }
        Ok(())
    }

    fn search(
        &self,
        query: &Query<'_>,
        mut accept: Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        if !query.exact {
            self.walk(query, &mut accept, results)?;
            if results.len() == query.limit {
                return Ok(());
            }
        }
        self.scan(query, self.filled(), accept, results);
        Ok(())
    }

    fn search_among(
        &self,
        query: &Query<'_>,
        slots: &[Slot],
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        self.scan(query, slots.iter().copied(), None, results);
        Ok(())
    }

    fn vector(&self, slot: Slot) -> Option<Vec<f32>> {
        let _no_change = self.stripe(slot).write();
        let (index, mut buffer) = (self.index.read(), self.cast.buffer());
        let found = keys(slot).into_iter().any(|key| {
            with_elements!(&mut buffer, |out| index.get(key, out)).is_ok_and(|found| found > 0)
        });
        found.then(|| self.cast.vector(buffer))
    }

    fn holds(&self, slot: Slot, vector: &[f32]) -> bool {
        let expected = self.cast.vector(self.cast.operand(vector));
        self.vector(slot)
            .is_some_and(|held| floats::approx_equal(&held, &expected, self.cast.tolerance()))
    }

    fn slots(&self) -> Vec<Slot> {
        self.filled().collect()
    }

    fn unreachable(&self) -> Vec<Slot> {
        // A search that accepts nothing never fills its beam, so it visits all that it can.
        let filled: Vec<_> = self.filled().collect();
        let mut reached = HashSet::new();
        let mut visit = |slot: Slot| {
            reached.insert(slot);
            false
        };
        let query = Query {
            vector: &vec![1.0; self.format.dimensions],
            limit: 1,
            beam: None,
            exact: false,
        };
        match self.walk(&query, &mut Some(&mut visit), &mut Vec::new()) {
            Ok(()) => filled.into_iter().filter(|slot| !reached.contains(slot)).collect(),
            Err(_) => filled,
        }
    }

    fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    fn memory_bytes(&self) -> usize {
        let stats = self.index.read().memory_stats();
        let (graph, vectors) = (stats.graph_allocated, stats.vectors_allocated);
        let tables = TABLE_BYTES * self.index.read().capacity();
        (graph + vectors).saturating_sub(stats.graph_reserved + stats.vectors_reserved) + tables
    }

    fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = Writer::new(out);
        let (scale, slots) = (self.cast.scale.to_bits(), self.bound.load(Relaxed));
        [(scale >> 32) as u32, scale as u32, slots].into_iter().try_for_each(|n| out.number(n))?;
        for slot in (0..slots).map(Slot) {
            let vector = self.vector(slot);
            out.number(vector.is_some().into())?;
            out.floats(&vector.unwrap_or_default())?;
        }
        out.finish()
    }
}
