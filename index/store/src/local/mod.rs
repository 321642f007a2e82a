//! A local index: one partition for each value of its partition columns.

mod snapshot;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};
use pilotfish_model::{IndexDefinition, IndexOptions, RowId, SmallBytes};
use pilotfish_vector::{Engine, IndexError, Slot};
use rayon::prelude::*;

use crate::batch::{Faults, Step};
use crate::condition::Conditions;
use crate::partition::{Changes, Partition};
use crate::row::Row;
use crate::table::Table;
use crate::{Hit, Request};

/// What a partition costs in the directory, and in the allocator's own records.
const MEMBER_OVERHEAD: usize = 160;

pub(crate) struct Local {
    definition: Arc<IndexDefinition>,
    engine: Engine,
    /// The partitions that hold a row, by name. A B-tree never pauses to grow.
    directory: RwLock<BTreeMap<SmallBytes, Arc<Member>>>,
    /// Where each row is, by its number. Searches never look here.
    places: RwLock<Vec<Option<Place>>>,
    /// Totals over the partitions, which would take too long to add up when asked.
    count: AtomicUsize,
    member_bytes: AtomicUsize,
}

/// A partition of a local index.
pub(crate) struct Member {
    /// The sort keys of the partition columns, end to end. The rows that have a null among them
    /// are *kept aside* under the empty name, which no filter can give: an edit may yet move them
    /// to a partition without bringing their vector.
    name: SmallBytes,
    pub(crate) partition: Partition,
    books: Mutex<Books>,
}

/// What only the writer needs to know of a partition.
#[derive(Default)]
struct Books {
    /// One more than the highest slot given out.
    span: u32,
    free: Vec<Slot>,
    /// Its shares of the totals.
    count: usize,
    bytes: usize,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) member: Arc<Member>,
    pub(crate) slot: Slot,
}

/// A batch's changes, by the name of their partition.
#[derive(Default)]
struct Work(HashMap<SmallBytes, (Arc<Member>, Changes)>);

impl Work {
    fn of(&mut self, member: &Arc<Member>) -> &mut Changes {
        let entry = self.0.entry(member.name.clone());
        &mut entry.or_insert_with(|| (Arc::clone(member), Changes::default())).1
    }
}

impl Local {
    pub(crate) fn new(definition: Arc<IndexDefinition>, engine: Engine) -> Self {
        let (directory, places, count, member_bytes) = Default::default();
        Self { definition, engine, directory, places, count, member_bytes }
    }

    /// What a row's place takes, beyond the row itself.
    pub(crate) const BYTES_PER_ROW: usize = size_of::<Option<Place>>();

    pub(crate) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.member_bytes.load(Relaxed) + size_of_val(&**self.places.read())
    }

    pub(crate) fn place(&self, row: RowId) -> Option<Place> {
        self.places.read().get(row.0 as usize)?.clone()
    }

    pub(crate) fn is_searchable(&self, row: RowId) -> bool {
        self.place(row).is_some_and(|place| !place.member.is_aside())
    }

    pub(crate) fn rows(&self) -> Vec<RowId> {
        self.rows_where(|_| true)
    }

    pub(crate) fn unreachable(&self) -> Vec<RowId> {
        let mut lost = HashSet::new();
        for member in self.members().iter().filter(|member| !member.is_aside()) {
            let slots = member.partition.vectors().unreachable();
            lost.extend(slots.into_iter().map(|slot| (Arc::as_ptr(member), slot)));
        }
        self.rows_where(|place| lost.contains(&(Arc::as_ptr(&place.member), place.slot)))
    }

    fn rows_where(&self, wanted: impl Fn(&Place) -> bool) -> Vec<RowId> {
        let places = self.places.read();
        let rows = (0..).zip(&*places).filter(|(_, place)| place.as_ref().is_some_and(&wanted));
        rows.map(|(row, _)| RowId(row)).collect()
    }

    fn members(&self) -> Vec<Arc<Member>> {
        self.directory.read().values().cloned().collect()
    }

    pub(crate) fn apply(&self, steps: Vec<Step>, faults: &Faults) {
        let mut work = Work::default();
        for step in steps {
            faults.note(self.assign(step, &mut work, faults));
        }
        let work: Vec<_> = work.0.into_values().collect();
        work.into_par_iter().for_each(|(member, changes)| {
            member.partition.apply(changes, faults);
            self.settle_books(&member);
        });
    }

    /// Turns a step into changes of the row's old partition and of its new one.
    fn assign(&self, mut step: Step, work: &mut Work, faults: &Faults) -> Result<(), IndexError> {
        let mut place = self.place(step.id);
        step.settle(
            place.as_ref().and_then(|it| it.member.partition.key(it.slot)).as_ref(),
            faults,
        );
        let mut home = None;
        if let Some(put) = &mut step.put {
            let member = self.member(self.name_of(&put.row))?;
            if let Some(old) = place.as_ref().filter(|old| !Arc::ptr_eq(&old.member, &member)) {
                let present = || old.member.partition.vectors().vector(old.slot);
                put.vector = put.vector.take().or_else(present);
                step.removes = true;
            }
            home = Some(member);
        }
        if let Some(old) = place.take_if(|_| step.removes) {
            old.member.books.lock().free.push(old.slot);
            work.of(&old.member).removals.push(old.slot);
        }
        if let Some((put, member)) = step.put.zip(home) {
            let new = place.get_or_insert_with(|| Place { slot: member.free_slot(), member });
            work.of(&new.member).puts.push((new.slot, put));
        }
        let (mut places, row) = (self.places.write(), step.id.0 as usize);
        if place.is_some() && places.len() <= row {
            places.resize(row + 1, None);
        }
        if let Some(entry) = places.get_mut(row) {
            *entry = place;
        }
        Ok(())
    }

    fn name_of(&self, row: &Row) -> SmallBytes {
        let cells = self.definition.local_positions().map(|column| row.cells[column].as_deref());
        cells.collect::<Option<Vec<_>>>().unwrap_or_default().concat().as_slice().into()
    }

    /// The partition of that name, which is made if it does not exist.
    fn member(&self, name: SmallBytes) -> Result<Arc<Member>, IndexError> {
        if let Some(member) = self.directory.read().get(&name) {
            return Ok(Arc::clone(member));
        }
        let (table, options) = self.layout(&name);
        let partition = Partition::new(table, self.engine.create(&options)?);
        let member = Arc::new(Member { name: name.clone(), partition, books: Mutex::default() });
        self.directory.write().insert(name, Arc::clone(&member));
        Ok(member)
    }

    /// An empty table for the partition of that name, and the options of its vector index.
    fn layout(&self, name: &[u8]) -> (Table, IndexOptions) {
        let definition = &*self.definition;
        if name.is_empty() {
            // Nobody searches these rows, so the cheapest graph will do.
            let options = IndexOptions { connections: 4, build_beam: 8, ..definition.options };
            return (Table::new(definition, &[]), options);
        }
        (Table::new(definition, &definition.local_partition), definition.options)
    }

    /// Brings the totals up to date with a partition, and drops it if it is empty.
    fn settle_books(&self, member: &Member) {
        let mut books = member.books.lock();
        let (mut count, mut bytes) = (0, 0);
        if books.free.len() == books.span as usize {
            self.directory.write().remove(&member.name);
        } else {
            count = if member.is_aside() { 0 } else { member.partition.count() };
            bytes = MEMBER_OVERHEAD + size_of::<Member>() + member.name.heap_bytes();
            bytes += size_of_val(&*books.free) + member.partition.memory_bytes();
        }
        self.count.fetch_add(count.wrapping_sub(books.count), Relaxed);
        self.member_bytes.fetch_add(bytes.wrapping_sub(books.bytes), Relaxed);
        (books.count, books.bytes) = (count, bytes);
    }

    pub(crate) fn search(
        &self,
        request: &Request<'_>,
        conditions: &Conditions,
        hits: &mut Vec<Hit>,
    ) -> Result<(), IndexError> {
        // Several IN lists can name far more partitions than there are. Then it is quicker to put
        // the filter to each one that exists.
        let existing = self.directory.read().len();
        let members = self.named_by(conditions, existing).unwrap_or_else(|| self.members());
        for member in members.iter().filter(|member| !member.is_aside()) {
            member.partition.search(&self.definition.options, request, conditions, hits)?;
            if hits.len() / 4 > request.limit {
                keep_nearest(hits, request.limit);
            }
        }
        if members.len() > 1 {
            keep_nearest(hits, request.limit);
        }
        Ok(())
    }

    /// The partitions that a filter's equalities name, unless they give more than `most` names.
    pub(crate) fn named_by(
        &self,
        conditions: &Conditions,
        most: usize,
    ) -> Option<Vec<Arc<Member>>> {
        let mut names = vec![Vec::new()];
        for column in self.definition.local_positions() {
            // With an equality among its restrictions, each of a column's ranges is one value.
            let equality =
                conditions.of_partitions.iter().find(|it| it.column() == Some(column))?;
            if names.len().saturating_mul(equality.ranges().len()) > most {
                return None;
            }
            let longer = |name| equality.ranges().map(move |(value, _)| [name, value].concat());
            names = names.iter().map(Vec::as_slice).flat_map(longer).collect();
        }
        Some(names.iter().filter_map(|name| self.directory.read().get(&**name).cloned()).collect())
    }
}

impl Member {
    fn is_aside(&self) -> bool {
        self.name.is_empty()
    }

    fn free_slot(&self) -> Slot {
        let mut books = self.books.lock();
        books.free.pop().unwrap_or_else(|| {
            books.span += 1;
            Slot(books.span - 1)
        })
    }
}

/// A row that moves during a search can be found in both its partitions.
fn keep_nearest(hits: &mut Vec<Hit>, limit: usize) {
    hits.sort_by(|left, right| left.distance.total_cmp(&right.distance));
    let mut seen = HashSet::new();
    hits.retain(|hit| seen.len() < limit && seen.insert(hit.key.clone()));
}
