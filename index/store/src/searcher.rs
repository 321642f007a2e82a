//! One index, searched while it is written.

use std::io::{self, Read, Write};
use std::sync::Arc;

use pilotfish_model::{Edit, IndexDefinition, PrimaryKey, RowId, SmallBytes};
use pilotfish_vector::{Engine, IndexError, LoadError, Slot};

use crate::batch::{self, Faults};
use crate::condition::Conditions;
use crate::local::Local;
use crate::partition::{Changes, Partition};
use crate::row::{self, Row};
use crate::table::Table;
use crate::{ApplyError, Hit, Request, SearchError, route, snapshot};

/// About a millisecond of comparing vectors, counted in their components.
const LONG_SEARCH: usize = 16_000_000;

/// A filter with more values than this takes a while to read and to look up.
const LONG_FILTER: usize = 256;

/// So does one with more JSON than this, since converting a long number takes quadratic time.
const LONG_FILTER_BYTES: usize = 16 << 10;

/// How what an index holds of a row compares with the table's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    /// The key, the values and the vector agree, as closely as the index keeps them.
    Same,
    /// One of them differs.
    Different,
    /// The index has no row of that number.
    Absent,
}

/// The keys, filter columns and vectors of one index.
///
/// Any thread may search at any time. The methods that name a [`RowId`] may be called at any time
/// too, but describe a row exactly only while no [`apply`](Self::apply) is changing it.
pub struct Searcher {
    definition: Arc<IndexDefinition>,
    partitions: Partitions,
}

enum Partitions {
    /// A row's slot is its number.
    Global(Partition),
    Local(Local),
}

impl Searcher {
    /// An empty index.
    pub fn new(definition: Arc<IndexDefinition>, engine: Engine) -> Result<Self, IndexError> {
        // Made for a local index too, so that bad options are refused now and not at the first row.
        let vectors = engine.create(&definition.options)?;
        let partitions = if definition.local_partition.is_empty() {
            Partitions::Global(Partition::new(Table::new(&definition, &[]), vectors))
        } else {
            Partitions::Local(Local::new(Arc::clone(&definition), engine))
        };
        Ok(Self { definition, partitions })
    }

    /// Reads what [`save`](Self::save) wrote for the same definition and engine, and not a byte
    /// more. `input` should be buffered.
    ///
    /// No bytes can make it panic or allocate much more than their own size, but only a checksum
    /// around them can tell that a value was changed into another.
    pub fn load(
        definition: Arc<IndexDefinition>,
        engine: Engine,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let mut searcher = Self::new(Arc::clone(&definition), engine)?;
        match &mut searcher.partitions {
            Partitions::Global(partition) => {
                let layout = (Table::new(&definition, &[]), definition.options);
                *partition =
                    snapshot::load_partition(&definition, layout, engine, input, |_| true)?;
            }
            Partitions::Local(local) => local.load(input)?,
        }
        Ok(searcher)
    }

    /// Streams the index out. Searches go on meanwhile, but [`apply`](Self::apply) must not.
    ///
    /// `out` should be buffered. It gets no version and no checksum, and is not flushed.
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.partitions {
            Partitions::Global(partition) => {
                snapshot::save_partition(&self.definition, partition, out)
            }
            Partitions::Local(local) => local.save(out),
        }
    }

    /// The memory that each row of a large index takes, leaving out text and blobs over 20 bytes.
    pub fn bytes_per_row(definition: &IndexDefinition, engine: Engine) -> usize {
        let place = if definition.local_partition.is_empty() { 0 } else { Local::BYTES_PER_ROW };
        let table = Table::new(definition, &definition.local_partition);
        place + table.bytes_per_row() + engine.bytes_per_row(&definition.options)
    }

    /// The index as the schema defines it.
    pub fn definition(&self) -> &Arc<IndexDefinition> {
        &self.definition
    }

    /// How many rows a search can return. It leaves out rows with a null local partition column.
    pub fn count(&self) -> usize {
        match &self.partitions {
            Partitions::Global(partition) => partition.count(),
            Partitions::Local(local) => local.count(),
        }
    }

    /// The memory in use.
    pub fn memory_bytes(&self) -> usize {
        match &self.partitions {
            Partitions::Global(partition) => partition.memory_bytes(),
            Partitions::Local(local) => local.memory_bytes(),
        }
    }

    /// Applies edits, in parallel on the current rayon pool. Calls must not overlap.
    ///
    /// The edits of one row take effect in order. A faulty edit does not hold back the others:
    /// they are applied, and then the first fault is returned.
    pub fn apply(&self, edits: Vec<Edit>) -> Result<(), ApplyError> {
        let faults = Faults::default();
        let steps = batch::merge(&self.definition, edits, &faults);
        match &self.partitions {
            Partitions::Global(partition) => {
                let mut changes = Changes::default();
                for mut step in steps {
                    let slot = Slot(step.id.0);
                    step.settle(partition.key(slot).as_ref(), &faults);
                    changes.removals.extend(step.removes.then_some(slot));
                    changes.puts.extend(step.put.map(|put| (slot, put)));
                }
                partition.apply(changes, &faults);
            }
            Partitions::Local(local) => local.apply(steps, &faults),
        }
        faults.into_result()
    }

    /// Replaces `hits` with the nearest `min(limit, matching rows)` rows, nearest first, each once.
    pub fn search(&self, request: &Request<'_>, hits: &mut Vec<Hit>) -> Result<(), SearchError> {
        hits.clear();
        row::check_length(&self.definition, request.vector)?;
        if let Some(position) = row::first_not_finite(request.vector) {
            return Err(SearchError::NotFinite(position));
        }
        let conditions = self.conditions(request)?;
        match &self.partitions {
            _ if request.limit == 0 => {}
            Partitions::Global(partition) => {
                partition.search(&self.definition.options, request, &conditions, hits)?;
            }
            Partitions::Local(local) => local.search(request, &conditions, hits)?,
        }
        Ok(())
    }

    /// Whether a search may take over a millisecond or so, and is best kept off an I/O thread.
    pub fn is_long(&self, request: &Request<'_>) -> bool {
        let restrictions = &request.filter.restrictions;
        let lengths = restrictions.iter().flat_map(|each| each.values()).map(|it| it.get().len());
        if lengths.clone().count() > LONG_FILTER || lengths.sum::<usize>() > LONG_FILTER_BYTES {
            return true;
        }
        // A refusal is quick.
        let Ok(conditions) = self.conditions(request) else { return false };
        let options = &self.definition.options;
        let compared = match &self.partitions {
            Partitions::Global(partition) => partition.work(options, request, &conditions),
            Partitions::Local(local) => {
                let Some(named) = local.named_by(&conditions, LONG_FILTER) else { return true };
                named.iter().map(|it| it.partition.work(options, request, &conditions)).sum()
            }
        };
        compared.saturating_mul(options.dimensions.max(128)) > LONG_SEARCH
    }

    /// Compares what is held of a row with its key, value columns and vector in the table.
    pub fn holds(
        &self,
        row: RowId,
        key: &PrimaryKey,
        values: &[Option<SmallBytes>],
        vector: &[f32],
    ) -> Held {
        let held = self.at(row, |partition, slot| {
            partition.key(slot)?;
            let expected = Row::new(&self.definition, key.clone(), values);
            Some(expected.is_ok_and(|expected| partition.holds(slot, &expected, vector)))
        });
        match held {
            Some(true) => Held::Same,
            Some(false) => Held::Different,
            None => Held::Absent,
        }
    }

    /// Every row that is held, searchable or not, in ascending order.
    pub fn rows(&self) -> Vec<RowId> {
        match &self.partitions {
            Partitions::Global(partition) => numbers(partition.slots()),
            Partitions::Local(local) => local.rows(),
        }
    }

    /// A row's primary key.
    pub fn key(&self, row: RowId) -> Option<PrimaryKey> {
        self.at(row, Partition::key)
    }

    /// A row's vector, as closely as the index keeps it.
    pub fn vector(&self, row: RowId) -> Option<Vec<f32>> {
        self.at(row, |partition, slot| partition.vectors().vector(slot))
    }

    /// Whether a row is held and, in a local index, has no null partition column.
    pub fn is_searchable(&self, row: RowId) -> bool {
        match &self.partitions {
            Partitions::Global(_) => self.key(row).is_some(),
            Partitions::Local(local) => local.is_searchable(row),
        }
    }

    /// The searchable rows that no walk of the graph can reach. It reads the whole graph.
    pub fn unreachable(&self) -> Vec<RowId> {
        match &self.partitions {
            Partitions::Global(partition) => numbers(partition.vectors().unreachable()),
            Partitions::Local(local) => local.unreachable(),
        }
    }

    fn conditions(&self, request: &Request<'_>) -> Result<Conditions, SearchError> {
        route(&[&self.definition], request.filter)?;
        Ok(Conditions::new(&self.definition, request.filter)?)
    }

    fn at<T>(&self, row: RowId, read: impl FnOnce(&Partition, Slot) -> Option<T>) -> Option<T> {
        match &self.partitions {
            Partitions::Global(partition) => read(partition, Slot(row.0)),
            Partitions::Local(local) => {
                local.place(row).and_then(|place| read(&place.member.partition, place.slot))
            }
        }
    }
}

fn numbers(slots: Vec<Slot>) -> Vec<RowId> {
    slots.into_iter().map(|slot| RowId(slot.0)).collect()
}
