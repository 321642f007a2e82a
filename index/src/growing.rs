//! An index that is a plain list while it is small, and a graph from then on.
//!
//! A local index has one of these for each partition, and most partitions stay small. This is also
//! where arguments are checked, so that the back ends need not.

use std::sync::OnceLock;

use parking_lot::{RwLock, RwLockReadGuard, RwLockUpgradableReadGuard};
use pilotfish_model::IndexOptions;

use crate::flat::{self, Flat};
use crate::form::Form;
use crate::usearch::Usearch;
use crate::{Accept, Engine, IndexError, Kernels, Neighbour, Query, Slot, VectorIndex};

/// Up to about here, reading every vector is as quick as walking a graph.
const MOST_FLAT_ROWS: usize = 256;

pub(crate) struct Growing {
    engine: Engine,
    options: IndexOptions,
    form: Form,
    /// Emptied when `large` is set.
    flat: RwLock<Flat>,
    large: OnceLock<Box<dyn VectorIndex>>,
}

enum Stage<'a> {
    Small(RwLockReadGuard<'a, Flat>),
    Large(&'a dyn VectorIndex),
}

impl Growing {
    pub(crate) fn new(engine: Engine, options: &IndexOptions, kernels: Kernels) -> Self {
        let form = Form::new(options, kernels);
        Self { engine, options: *options, form, flat: RwLock::default(), large: OnceLock::new() }
    }

    fn stage(&self) -> Stage<'_> {
        loop {
            if let Some(large) = self.large.get() {
                return Stage::Large(&**large);
            }
            let flat = self.flat.read();
            if self.large.get().is_none() {
                return Stage::Small(flat);
            }
        }
    }

    /// Changes the list if the index is still small, or else returns the graph. It shuts out other
    /// changes from the start, but searches only once `change` upgrades the guard.
    fn change_small(
        &self,
        change: impl FnOnce(RwLockUpgradableReadGuard<'_, Flat>) -> Result<(), IndexError>,
    ) -> Result<Option<&dyn VectorIndex>, IndexError> {
        if self.large.get().is_none() {
            let flat = self.flat.upgradable_read();
            if self.large.get().is_none() {
                return change(flat).map(|()| None);
            }
        }
        Ok(self.large.get().map(|large| &**large))
    }

    /// A graph of the list's vectors.
    fn build_large(&self, flat: &Flat) -> Result<Box<dyn VectorIndex>, IndexError> {
        let vectors: Vec<_> = flat.rows().map(|(_, row)| self.form.decode(row)).collect();
        let large: Box<dyn VectorIndex> = match self.engine {
            Engine::Native | Engine::Usearch => {
                Box::new(Usearch::new(&self.options, self.form, &vectors)?)
            }
        };
        for ((slot, _), vector) in flat.rows().zip(&vectors) {
            large.upsert(slot, vector)?;
        }
        Ok(large)
    }

    fn check(&self, vector: &[f32]) -> Result<(), IndexError> {
        let (expected, found) = (self.form.dimensions, vector.len());
        if expected == found { Ok(()) } else { Err(IndexError::WrongDimension { expected, found }) }
    }
}

impl VectorIndex for Growing {
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError> {
        self.check(vector)?;
        if slot.0 >= Slot::LIMIT {
            return Err(IndexError::Full);
        }
        let large = self.change_small(|flat| {
            if self.engine == Engine::Native
                || flat.len() < MOST_FLAT_ROWS
                || flat.row(slot).is_some()
            {
                let row = self.form.encode(vector);
                RwLockUpgradableReadGuard::upgrade(flat).put(slot, row);
                return Ok(());
            }
            let large = self.build_large(&flat)?;
            large.upsert(slot, vector)?;
            self.large.get_or_init(|| large);
            *RwLockUpgradableReadGuard::upgrade(flat) = Flat::default();
            Ok(())
        })?;
        large.map_or(Ok(()), |large| large.upsert(slot, vector))
    }

    fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        let large = self.change_small(|flat| {
            RwLockUpgradableReadGuard::upgrade(flat).remove(slot);
            Ok(())
        })?;
        large.map_or(Ok(()), |large| large.remove(slot))
    }

    fn search(
        &self,
        query: &Query<'_>,
        mut accept: Option<Accept<'_>>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        self.check(query.vector)?;
        match self.stage() {
            Stage::Large(large) => large.search(query, accept, results)?,
            Stage::Small(flat) => {
                let rows = flat.rows().filter(|(slot, _)| accept.as_mut().is_none_or(|f| f(*slot)));
                flat::scan(&self.form, query, rows, results);
            }
        }
        Ok(())
    }

    fn search_among(
        &self,
        query: &Query<'_>,
        slots: &[Slot],
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        self.check(query.vector)?;
        match self.stage() {
            Stage::Large(large) => large.search_among(query, slots, results)?,
            Stage::Small(flat) => {
                let rows = slots.iter().filter_map(|slot| Some((*slot, flat.row(*slot)?)));
                flat::scan(&self.form, query, rows, results);
            }
        }
        Ok(())
    }

    fn vector(&self, slot: Slot) -> Option<Vec<f32>> {
        match self.stage() {
            Stage::Large(large) => large.vector(slot),
            Stage::Small(flat) => flat.row(slot).map(|row| self.form.decode(row)),
        }
    }

    fn holds(&self, slot: Slot, vector: &[f32]) -> bool {
        self.check(vector).is_ok()
            && match self.stage() {
                Stage::Large(large) => large.holds(slot, vector),
                Stage::Small(flat) => flat
                    .row(slot)
                    .is_some_and(|row| self.form.would_store(vector, &self.form.decode(row))),
            }
    }

    fn unreachable(&self) -> Vec<Slot> {
        self.large.get().map_or_else(Vec::new, |large| large.unreachable())
    }

    fn count(&self) -> usize {
        match self.stage() {
            Stage::Large(large) => large.count(),
            Stage::Small(flat) => flat.len(),
        }
    }

    fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self.stage() {
                Stage::Large(large) => large.memory_bytes(),
                Stage::Small(flat) => flat.memory_bytes(),
            }
    }
}
