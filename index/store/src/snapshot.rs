//! Saving a store while it changes, and restoring it.
//!
//! A *number* is four bytes, little-endian, and keys and names are [strings](crate::strings).
//! A *partition* is the number of its slots, the packed key of
//! each, and then its vector index. A global store is one partition. A local one is the number of
//! its partitions, the name and the contents of each, and then a zero.
//!
//! Values are not saved here: whoever restores a store has them, and vouches for each key. Version
//! 1 has the sort key of each value column after a key, and in place of the zero a count of rows
//! and each one's location. Those are read and passed over.
//!
//! Reading allocates only for what it has read, whatever the lengths and counts claim.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_model::{Column, IndexDefinition, IndexOptions, PrimaryKey, RowId, SmallBytes};
use pilotfish_vector::{Backend, IndexError, LoadError, Slot, VectorIndex};

use crate::compacting::Compacting;
use crate::layout::Layout;
use crate::local::{self, Local};
use crate::partition::Partition;
use crate::row::Row;
use crate::store::{Partitions, Store};
use crate::strings::{NULL, read_key, read_string, write_string};
use crate::text::SavedTexts;

impl Store {
    /// Whether it was loaded with `b1` as plain signs, where a new store would make codes.
    pub fn has_plain_signs(&self) -> bool {
        let has = |partition: &Compacting| !partition.current().vectors().can_be_copied();
        match &self.partitions {
            Partitions::Global(partition) => has(partition),
            Partitions::Text(_) => false,
            Partitions::Local(local) => local.members().iter().any(|it| has(&it.partition)),
        }
    }

    /// Streams the store out. Searches and edits go on meanwhile, and no lock is held while `out`
    /// is written. A row that is edited meanwhile may be saved in any state, or not at all.
    ///
    /// `out` should be buffered. It gets no version and no checksum, and is not flushed.
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        let members = match &self.partitions {
            Partitions::Global(partition) => return save_partition(&partition.current(), out),
            Partitions::Text(texts) => return texts.save(out),
            Partitions::Local(local) => local.members(),
        };
        out.write_u32::<LE>(members.len() as u32)?;
        for member in &members {
            write_string(out, Some(&member.name))?;
            save_partition(&member.partition.current(), out)?;
        }
        out.write_u32::<LE>(0)
    }
}

fn save_partition(partition: &Partition, out: &mut dyn Write) -> io::Result<()> {
    let span = partition.table().span();
    out.write_u32::<LE>(span)?;
    for slot in (0..span).map(Slot) {
        write_string(out, partition.key(slot).as_ref().map(|key| &**key.packed()))?;
    }
    partition.vectors().save(out)
}

/// The keys and vectors of a snapshot, read but not yet joined with their values.
pub struct SavedStore {
    backend: Backend,
    options: IndexOptions,
    layout: Layout,
    /// By name. A global store's only partition has the empty name.
    partitions: BTreeMap<SmallBytes, SavedPartition>,
    /// What a full-text index has in place of partitions.
    texts: Option<SavedTexts>,
}

struct SavedPartition {
    /// The key in each slot.
    keys: Vec<Option<PrimaryKey>>,
    vectors: Box<dyn VectorIndex>,
}

impl SavedStore {
    /// Reads what [`Store::save`] wrote for the same graph and backend, and not a byte more.
    /// `inline_values` is how many values follow each key. `input` should be buffered.
    ///
    /// No bytes can make it panic or allocate much more than their own size, but only a checksum
    /// around them can tell that a vector was changed into another.
    pub fn read(
        definition: &IndexDefinition,
        backend: Backend,
        inline_values: usize,
        input: &mut dyn Read,
    ) -> Result<Self, LoadError> {
        let (options, layout) = (definition.options, Layout::new(definition));
        let read = |options, input: &mut dyn Read| {
            let keys = (0..input.read_u32::<LE>()?).map(|_| read_key(inline_values, input));
            let keys = keys.collect::<Result<_, _>>()?;
            Ok::<_, LoadError>(SavedPartition { keys, vectors: backend.load(&options, input)? })
        };
        let mut partitions = BTreeMap::new();
        if let Some(text) = definition.text {
            let texts = Some(SavedTexts::read(text.analyzer, input)?);
            return Ok(Self { backend, options, layout, partitions, texts });
        }
        if layout.local.is_empty() {
            partitions.insert(SmallBytes::default(), read(options, input)?);
            return Ok(Self { backend, options, layout, partitions, texts: None });
        }
        for _ in 0..input.read_u32::<LE>()? {
            let name = read_string(input)?.ok_or(LoadError::Damaged("a partition's name"))?;
            let partition = read(local::options_of(&name, options), input)?;
            partitions.insert(name, partition);
        }
        for _ in 0..input.read_u32::<LE>()? {
            if input.read_u32::<LE>()? != NULL {
                input.read_u32::<LE>()?;
            }
        }
        Ok(Self { backend, options, layout, partitions, texts: None })
    }

    /// Like [`Store::keep_columns_of`], for the store that this will become.
    pub fn keep_columns_of<'a>(
        &mut self,
        indexes: impl IntoIterator<Item = &'a IndexDefinition>,
    ) -> Vec<Option<Column>> {
        self.layout.keep(indexes)
    }

    /// The keys, so that long ones can be made to share their bytes with equal ones elsewhere.
    pub fn keys_mut(&mut self) -> impl Iterator<Item = &mut PrimaryKey> {
        let of_texts = self.texts.iter_mut().flat_map(|texts| &mut texts.keys);
        self.partitions
            .values_mut()
            .flat_map(|partition| &mut partition.keys)
            .chain(of_texts)
            .flatten()
    }

    /// Makes a store of the rows that `claim` gives values for, under the numbers that it is told.
    ///
    /// Also returns the keys that were claimed and yet left out, because those values do not fit
    /// the partition that the row was saved in.
    pub fn restore(
        self,
        mut claim: impl FnMut(RowId, &PrimaryKey) -> Option<Vec<Option<SmallBytes>>>,
    ) -> Result<(Store, Vec<PrimaryKey>), IndexError> {
        let Self { backend, options, layout, partitions: saved, texts } = self;
        if let Some(texts) = texts {
            let (texts, misfits) = texts.restore(&layout, claim);
            return Ok((
                Store::of(backend, options, layout, Partitions::Text(texts.into())),
                misfits,
            ));
        }
        let (is_global, local) = (layout.local.is_empty(), Local::new(backend, options));
        let (mut global, mut misfits, mut claimed) = (None, Vec::new(), 0);
        for (name, SavedPartition { mut keys, vectors }) in saved {
            let (mut table, mut rows) = (local::table_of(&name, &layout), Vec::new());
            let mut unwanted = Vec::new();
            for slot in vectors.slots() {
                let id = RowId(if is_global { slot.0 } else { claimed });
                // The table must not grow to a slot that only the vectors claim.
                let Some(key) = keys.get_mut(slot.0 as usize).map(Option::take) else {
                    vectors.remove(slot)?;
                    continue;
                };
                let Some((values, key)) = key.and_then(|key| Some((claim(id, &key)?, key))) else {
                    unwanted.push(slot);
                    continue;
                };
                claimed += 1;
                match Row::new(&layout, key.clone(), &values) {
                    Ok(row) if row.partition_name(&layout) == name => {
                        table.put_unindexed(slot, &row);
                        rows.push((id, slot));
                    }
                    _ => {
                        unwanted.push(slot);
                        misfits.push(key);
                    }
                }
            }
            unwanted.iter().for_each(|&slot| table.extend_to(slot));
            table.build_indexes();
            let partition = Partition::new(backend, table, vectors);
            unwanted.into_iter().try_for_each(|slot| partition.discard_vector(slot))?;
            if is_global {
                global = Some(Compacting::new(partition));
            } else if !rows.is_empty() {
                local.restore(&layout, name, partition, rows);
            }
        }
        let partitions = global.map_or(Partitions::Local(local), Partitions::Global);
        let store = Store::of(backend, options, layout, partitions);
        store.schedule_upkeep(false);
        Ok((store, misfits))
    }
}
