//! An index that is a plain list while it is small, and a graph from then until it is empty.
//!
//! A local index has one of these for each partition, and most partitions stay small. This is also
//! where arguments are checked, so that the back ends need not.

use std::io::{self, Read, Write};
use std::sync::Arc;

use parking_lot::{RwLock, RwLockWriteGuard};
use pilotfish_model::{IndexOptions, heap};

use crate::api::take_accepted;
use crate::flat::{self, Flat};
use crate::format::VectorFormat;
use crate::native::Native;
use crate::stream::{Reader, Writer, require};
#[cfg(feature = "usearch")]
use crate::usearch::Usearch;
use crate::{
    Accept, Backend, Exported, IndexError, LoadError, Neighbour, Query, Slot, VectorIndex,
};

/// The version of what [`VectorIndex::save`] writes. It also covers how codes are made.
const VERSION: u32 = 2;

pub(crate) struct Growing {
    backend: Backend,
    options: IndexOptions,
    format: VectorFormat,
    /// Readers hold this lock only to clone the stage. A list that one of them still has is copied
    /// on write; a graph is changed through a shared reference.
    stage: RwLock<Stage>,
    /// Shared by changes to a graph, and exclusive to change a list or to replace the stage. So no
    /// change goes to a stage that is being replaced. Searches and saves never take it.
    changing: RwLock<()>,
}

#[derive(Clone)]
enum Stage {
    Flat(Arc<Flat>),
    Graph(Arc<dyn VectorIndex>),
}

impl Stage {
    fn empty() -> Self {
        Self::Flat(Arc::default())
    }
}

impl Growing {
    pub(crate) fn new(backend: Backend, options: &IndexOptions, format: VectorFormat) -> Self {
        let (stage, changing) = (RwLock::new(Stage::empty()), RwLock::new(()));
        Self { backend, options: *options, format, stage, changing }
    }

    fn stage(&self) -> Stage {
        self.stage.read().clone()
    }

    /// Changes the rows, if they are in a list. The caller holds `changing` exclusively.
    fn edit_list(&self, edit: impl FnOnce(&mut Flat)) {
        if let Stage::Flat(flat) = &mut *self.stage.write() {
            edit(Arc::make_mut(flat));
        }
    }

    /// Goes back to a list if the graph is empty, since the next rows may be unlike those that it
    /// was fitted to. The caller holds `changing` exclusively, and drops the graph that it gets.
    fn take_empty_graph(&self) -> Option<Stage> {
        let mut stage = self.stage.write();
        matches!(&*stage, Stage::Graph(graph) if graph.count() == 0)
            .then(|| std::mem::replace(&mut *stage, Stage::empty()))
    }

    /// Fills a new index from what [`VectorIndex::save`] wrote.
    pub(crate) fn load(mut self, input: &mut dyn Read) -> Result<Self, LoadError> {
        let mut reader = Reader::new(input);
        let version = reader.number()?;
        if !(1..=VERSION).contains(&version) {
            return Err(LoadError::Foreign("format"));
        }
        for (name, expected) in self.header() {
            if reader.number()? != expected {
                return Err(LoadError::Foreign(name));
            }
        }
        let has_signs = if version == 1 { 1 } else { reader.number()? };
        require(has_signs <= 1, "its kind of rows")?;
        if has_signs == 1 {
            self.format = self.format.with_signs();
        }
        let (options, format) = (&self.options, self.format);
        *self.stage.get_mut() = match (reader.number()?, self.backend) {
            (0, _) => Stage::Flat(Arc::new(Flat::read_from(&format, input)?)),
            (1, Backend::Native | Backend::NativeOnDisk(_) | Backend::LeanOnDisk(_)) => {
                Stage::Graph(Arc::new(Native::read_from(options, format, version, input)?))
            }
            #[cfg(feature = "usearch")]
            (1, Backend::Usearch) => {
                Stage::Graph(Arc::new(Usearch::read_from(options, format, input)?))
            }
            _ => return Err(LoadError::Damaged("its kind")),
        };
        // Every row may have been removed during the save.
        self.take_empty_graph();
        Ok(self)
    }

    /// What a saved index must share with this one. The beam widths may differ.
    fn header(&self) -> [(&'static str, u32); 5] {
        let engine = match self.backend {
            Backend::Native | Backend::NativeOnDisk(_) => 0,
            Backend::Usearch => 1,
            Backend::LeanOnDisk(_) => 2,
        };
        [
            ("engine", engine),
            ("dimensions", self.options.dimensions as u32),
            ("similarity function", self.options.similarity as u32),
            ("quantization", self.options.quantization as u32),
            ("maximum node connections", self.options.connections as u32),
        ]
    }

    /// A graph of the list's vectors. Codes are made about the `centre`, if one is given.
    fn build_graph(
        &self,
        flat: &Flat,
        centre: Option<Arc<[f32]>>,
    ) -> Result<Arc<dyn VectorIndex>, IndexError> {
        Ok(match self.backend {
            #[cfg(not(feature = "usearch"))]
            Backend::Usearch => return Err(IndexError::UsearchLeftOut),
            #[cfg(feature = "usearch")]
            Backend::Usearch => {
                let vectors: Vec<_> = flat.rows().map(|(_, row)| self.format.decode(row)).collect();
                let graph = Usearch::new(&self.options, self.format, &vectors)?;
                flat.rows().zip(&vectors).try_for_each(|((slot, _), it)| graph.upsert(slot, it))?;
                Arc::new(graph)
            }
            _ => Arc::new(Native::of_rows(&self.options, self.format, flat.rows(), centre)?),
        })
    }

    /// Has `put` place a vector in the graph, or else adds it to the list. A row that comes with the
    /// `centre` of its code can go only in a graph.
    fn place(
        &self,
        (slot, vector): (Slot, &[f32]),
        centre: Option<Arc<[f32]>>,
        put: impl Fn(&dyn VectorIndex) -> Result<(), IndexError>,
    ) -> Result<(), IndexError> {
        self.format.check(vector)?;
        if slot.0 >= Slot::LIMIT {
            return Err(IndexError::Full);
        }
        let shared = self.changing.read();
        if let Stage::Graph(graph) = self.stage() {
            return put(&*graph);
        }
        drop(shared);
        let exclusive = self.changing.write();
        match self.stage() {
            Stage::Graph(graph) => {
                let _shared = RwLockWriteGuard::downgrade(exclusive);
                put(&*graph)?;
            }
            Stage::Flat(flat) if centre.is_some() || flat.is_full() && flat.row(slot).is_none() => {
                // Searches go on in the list while the graph is built.
                let graph = self.build_graph(&flat, centre)?;
                put(&*graph)?;
                *self.stage.write() = Stage::Graph(graph);
            }
            Stage::Flat(flat) => {
                // This reference alone would make the edit copy the list.
                drop(flat);
                let row = self.format.encode(vector).into();
                self.edit_list(|flat| flat.put(slot, row));
            }
        }
        Ok(())
    }
}

impl VectorIndex for Growing {
    fn upsert(&self, slot: Slot, vector: &[f32]) -> Result<(), IndexError> {
        self.place((slot, vector), None, |graph| graph.upsert(slot, vector))
    }

    fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        let shared = self.changing.read();
        if let Stage::Graph(graph) = self.stage() {
            graph.remove(slot)?;
            if graph.count() > 0 {
                return Ok(());
            }
        }
        drop(shared);
        let exclusive = self.changing.write();
        // The stage may have been replaced between the two locks.
        if let Stage::Graph(graph) = self.stage() {
            graph.remove(slot)?;
        }
        self.edit_list(|flat| flat.remove(slot));
        let emptied = self.take_empty_graph();
        drop((exclusive, emptied));
        Ok(())
    }

    fn search(
        &self,
        query: &Query<'_>,
        mut accept: Option<&mut dyn Accept>,
        results: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        self.format.check(query.vector)?;
        match self.stage() {
            Stage::Graph(graph) => graph.search(query, accept, results)?,
            Stage::Flat(flat) if accept.is_none() => {
                flat::scan(&self.format, query, flat.rows(), results);
            }
            Stage::Flat(flat) => {
                let mut rows = Vec::with_capacity(flat.len());
                take_accepted(&mut flat.rows(), flat.len(), |row| row.0, &mut accept, &mut rows);
                flat::scan(&self.format, query, rows.into_iter(), results);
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
        self.format.check(query.vector)?;
        match self.stage() {
            Stage::Graph(graph) => graph.search_among(query, slots, results)?,
            Stage::Flat(flat) => {
                let rows = slots.iter().filter_map(|slot| Some((*slot, flat.row(*slot)?)));
                flat::scan(&self.format, query, rows, results);
            }
        }
        Ok(())
    }

    fn vector(&self, slot: Slot) -> Option<Vec<f32>> {
        match self.stage() {
            Stage::Graph(graph) => graph.vector(slot),
            Stage::Flat(flat) => flat.row(slot).map(|row| self.format.decode(row)),
        }
    }

    fn export(&self, slot: Slot) -> Option<Exported> {
        match self.stage() {
            Stage::Graph(graph) => graph.export(slot),
            Stage::Flat(_) => self.vector(slot).map(|vector| Exported { vector, code: None }),
        }
    }

    fn import(&self, slot: Slot, row: &Exported) -> Result<(), IndexError> {
        let centre = row.code.as_ref().map(|code| code.centre.clone());
        self.place((slot, &row.vector), centre, |graph| graph.import(slot, row))
    }

    fn can_be_copied(&self) -> bool {
        self.format.is_signs() == self.backend.format(&self.options, self.format.kernels).is_signs()
    }

    fn holds(&self, slot: Slot, vector: &[f32]) -> bool {
        self.format.check(vector).is_ok()
            && match self.stage() {
                Stage::Graph(graph) => graph.holds(slot, vector),
                Stage::Flat(flat) => flat
                    .row(slot)
                    .is_some_and(|row| self.format.would_store(vector, &self.format.decode(row))),
            }
    }

    fn slots(&self) -> Vec<Slot> {
        match self.stage() {
            Stage::Graph(graph) => graph.slots(),
            Stage::Flat(flat) => flat.rows().map(|(slot, _)| slot).collect(),
        }
    }

    fn unreachable(&self) -> Vec<Slot> {
        match self.stage() {
            Stage::Graph(graph) => graph.unreachable(),
            Stage::Flat(_) => Vec::new(),
        }
    }

    fn has_drifted(&self) -> bool {
        matches!(self.stage(), Stage::Graph(graph) if graph.has_drifted())
    }

    fn count(&self) -> usize {
        match self.stage() {
            Stage::Graph(graph) => graph.count(),
            Stage::Flat(flat) => flat.len(),
        }
    }

    fn memory_bytes(&self) -> usize {
        heap::allocated(size_of::<Self>())
            + match self.stage() {
                Stage::Graph(graph) => graph.memory_bytes(),
                Stage::Flat(flat) => flat.memory_bytes(),
            }
    }

    fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        let (stage, mut writer) = (self.stage(), Writer::new(out));
        writer.number(VERSION)?;
        self.header().into_iter().try_for_each(|(_, number)| writer.number(number))?;
        writer.number(self.format.is_signs().into())?;
        writer.number(matches!(stage, Stage::Graph(_)).into())?;
        writer.finish()?;
        match stage {
            Stage::Graph(graph) => graph.save(out),
            Stage::Flat(flat) => flat.write_to(out),
        }
    }
}
