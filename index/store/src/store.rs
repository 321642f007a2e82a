//! One graph with its rows, searched while it is written.

use std::sync::Arc;

use parking_lot::RwLock;
use pilotfish_model::{
    Column, Edit, IndexDefinition, IndexOptions, Indexed, PrimaryKey, Put, RowId, SmallBytes,
    first_not_finite,
};
use pilotfish_vector::{Backend, IndexError, Slot};

use crate::compacting::Compacting;
use crate::error::ApplyError;
use crate::layout::Layout;
use crate::local::Local;
use crate::partition::Partition;
use crate::row::Row;
use crate::table::Table;
use crate::text::Texts;
use crate::upkeep::Agenda;
use crate::yielding::yield_to_searches;

/// The keys, filter columns and vectors of the indexes that share one graph.
///
/// The methods that name a [`RowId`] may be called at any time, but describe a row exactly only
/// while no [`apply`](Self::apply) is changing it.
pub struct Store {
    pub(crate) backend: Backend,
    pub(crate) options: IndexOptions,
    /// Read throughout each edit, so that every table fits it. Searches never take it.
    pub(crate) layout: RwLock<Layout>,
    pub(crate) partitions: Partitions,
    pub(crate) agenda: Agenda,
}

pub(crate) enum Partitions {
    Global(Compacting),
    Local(Local),
    Text(Arc<Texts>),
}

impl Store {
    /// An empty store for an index, and for any other that shares its graph.
    pub fn new(definition: &IndexDefinition, backend: Backend) -> Result<Self, IndexError> {
        let (options, layout) = (definition.options, Layout::new(definition));
        if let Some(text) = definition.text {
            let texts = Partitions::Text(Texts::new(text.analyzer, &layout).into());
            return Ok(Self::of(backend, options, layout, texts));
        }
        // Made for a local index too, so that bad options are refused now and not at the first row.
        let partition = Self::global_partition(backend, &options, &layout)?;
        let partitions = if layout.local.is_empty() {
            Partitions::Global(Compacting::new(partition))
        } else {
            Partitions::Local(Local::new(backend, options))
        };
        Ok(Self::of(backend, options, layout, partitions))
    }

    pub(crate) fn of(
        backend: Backend,
        options: IndexOptions,
        layout: Layout,
        partitions: Partitions,
    ) -> Self {
        Self { backend, options, layout: layout.into(), partitions, agenda: Agenda::default() }
    }

    /// An empty partition for a global index.
    pub(crate) fn global_partition(
        backend: Backend,
        options: &IndexOptions,
        layout: &Layout,
    ) -> Result<Partition, IndexError> {
        Ok(Partition::new(backend, Table::new(layout, &[]), backend.create(options)?))
    }

    /// The memory that each row of a large index takes, leaving out text and blobs over 20 bytes.
    pub fn bytes_per_row(definition: &IndexDefinition, backend: Backend) -> usize {
        let layout = Layout::new(definition);
        let location = if layout.local.is_empty() { 0 } else { Local::BYTES_PER_ROW };
        let table = Table::new(&layout, &layout.local).bytes_per_row();
        let target = match definition.text {
            Some(_) => Texts::BYTES_PER_ROW,
            None => backend.bytes_per_row(&definition.options),
        };
        location + table + target
    }

    /// Keeps the fields of just these indexes. New ones are null until edits fill them.
    ///
    /// Searches go on meanwhile, and edits wait. It returns the column at each position of an
    /// edit's values from now on. Edits that were made for earlier positions stay valid.
    pub fn keep_columns_of<'a>(
        &self,
        indexes: impl IntoIterator<Item = &'a IndexDefinition>,
    ) -> Vec<Option<Column>> {
        let mut layout = self.layout.write();
        let values = layout.keep(indexes);
        match &self.partitions {
            Partitions::Global(partition) => partition.fit_to(&layout),
            Partitions::Local(local) => local.fit_to(&layout),
            Partitions::Text(texts) => texts.fit_to(&layout),
        }
        values
    }

    /// How many rows a search can return. It leaves out rows with a null local partition column.
    pub fn count(&self) -> usize {
        match &self.partitions {
            Partitions::Global(partition) => partition.current().count(),
            Partitions::Local(local) => local.count(),
            Partitions::Text(texts) => texts.read().table.len(),
        }
    }

    /// How many rows it can hold with no more memory. A local index's vacant slots are of use to
    /// their own partitions alone, so they do not count.
    pub fn capacity(&self) -> usize {
        match &self.partitions {
            Partitions::Global(partition) => partition.current().table().span() as usize,
            Partitions::Local(local) => local.held(),
            Partitions::Text(_) => self.count(),
        }
    }

    /// The resident memory, but for the bytes of long keys, which it shares with its edits.
    pub fn memory_bytes(&self) -> usize {
        match &self.partitions {
            Partitions::Global(partition) => partition.memory_bytes(),
            Partitions::Local(local) => local.memory_bytes(),
            Partitions::Text(texts) => texts.memory_bytes(),
        }
    }

    /// Applies an edit. Any number of threads may do so at once, to different numbers and keys. An
    /// edit of static cells must not overlap another edit of its partition.
    ///
    /// A removed row leaves the results at once, and the rest is left to [`tend`](Self::tend).
    ///
    /// A row whose values cannot be held is taken out, rather than left in its earlier state.
    pub fn apply(&self, edit: Edit) -> Result<(), ApplyError> {
        let (is_of_statics, Edit { row: id, key, put }) = (edit.is_of_statics(), edit);
        let outcome = match put {
            Some(put) if is_of_statics => self.put_statics(key, &put),
            Some(put) => self.put(id, key, put),
            None => self.remove(id).map_err(ApplyError::from),
        };
        if outcome.as_ref().is_err_and(ApplyError::is_of_one_row) {
            self.remove(id)?;
        }
        yield_to_searches();
        outcome
    }

    fn put(
        &self,
        id: RowId,
        key: PrimaryKey,
        Put { values, vector: target }: Put,
    ) -> Result<(), ApplyError> {
        let (vector, text) = match target {
            Some(Indexed::Vector(vector)) => (Some(vector), None),
            Some(Indexed::Text(text)) => (None, Some(text)),
            None => (None, None),
        };
        if let Some(vector) = &vector {
            check_length(&self.options, vector)?;
            first_not_finite(vector).map_or(Ok(()), |_| Err(ApplyError::NotFinite(id)))?;
        }
        let layout = self.layout.read();
        let row = Row::new(&layout, key, &values)?;
        if self.key(id).as_ref() != Some(&row.key) {
            if vector.is_none() && text.is_none() {
                return Err(ApplyError::NoVector(id));
            }
            // A number that passes to another key is emptied first, so that searches notice.
            self.remove(id)?;
        }
        match &self.partitions {
            Partitions::Global(partition) => Ok(self.agenda.put(
                (&SmallBytes::default(), partition),
                id.0,
                &row,
                vector.as_ref(),
            )?),
            Partitions::Local(local) => local.put(&layout, &self.agenda, id, row, vector),
            Partitions::Text(texts) => texts.put(id, &row, text.as_deref()),
        }
    }

    fn put_statics(&self, key: PrimaryKey, put: &Put) -> Result<(), ApplyError> {
        let layout = self.layout.read();
        let (statics, outcome) = Row::of_statics(&layout, key, &put.values);
        match &self.partitions {
            Partitions::Global(partition) => partition.put_statics(&statics),
            Partitions::Local(local) => local.put_statics(&statics),
            Partitions::Text(texts) => texts.put_statics(&statics),
        }
        outcome
    }

    fn remove(&self, id: RowId) -> Result<(), IndexError> {
        match &self.partitions {
            Partitions::Global(_) if self.key(id).is_none() => Ok(()),
            Partitions::Global(partition) => {
                partition.remove(id.0)?;
                self.agenda.note_removal(&SmallBytes::default(), partition);
                Ok(())
            }
            Partitions::Local(local) => local.remove(&self.agenda, id),
            Partitions::Text(texts) => {
                texts.remove(id);
                Ok(())
            }
        }
    }

    /// Every row that is held, searchable or not, in ascending order.
    pub fn rows(&self) -> Vec<RowId> {
        match &self.partitions {
            Partitions::Global(partition) => ids(partition.numbers(Partition::slots)),
            Partitions::Local(local) => local.rows_where(|_| true),
            Partitions::Text(texts) => texts.rows(),
        }
    }

    /// A row's primary key.
    pub fn key(&self, row: RowId) -> Option<PrimaryKey> {
        match &self.partitions {
            Partitions::Text(texts) => texts.read().table.key(Slot(row.0)),
            _ => self.at(row, Partition::key),
        }
    }

    /// A row's vector, as closely as the store keeps it.
    pub fn vector(&self, row: RowId) -> Option<Vec<f32>> {
        self.at(row, |partition, slot| partition.vectors().vector(slot))
    }

    /// Whether a row is held and, in a local index, has no null partition column.
    pub fn is_searchable(&self, row: RowId) -> bool {
        match &self.partitions {
            Partitions::Global(_) | Partitions::Text(_) => self.key(row).is_some(),
            Partitions::Local(local) => {
                local.location(row).is_some_and(|it| !it.member.is_set_aside())
            }
        }
    }

    /// The searchable rows that no walk of the graph can reach. It reads the whole graph.
    pub fn unreachable(&self) -> Vec<RowId> {
        match &self.partitions {
            Partitions::Global(partition) => ids(partition.numbers(Partition::unreachable)),
            Partitions::Local(local) => local.unreachable(),
            Partitions::Text(_) => Vec::new(),
        }
    }

    pub(crate) fn at<T>(
        &self,
        row: RowId,
        read: impl FnOnce(&Partition, Slot) -> Option<T>,
    ) -> Option<T> {
        let (partition, slot) = match &self.partitions {
            Partitions::Global(partition) => partition.locate(row.0),
            Partitions::Local(local) => local.location(row)?.locate(),
            Partitions::Text(_) => None,
        }?;
        read(&partition, slot)
    }
}

pub(crate) fn check_length(options: &IndexOptions, vector: &[f32]) -> Result<(), IndexError> {
    let (expected, found) = (options.dimensions, vector.len());
    if expected == found { Ok(()) } else { Err(IndexError::WrongDimension { expected, found }) }
}

fn ids(numbers: Vec<u32>) -> Vec<RowId> {
    numbers.into_iter().map(RowId).collect()
}
