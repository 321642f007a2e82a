//! The partitions of a local index, each of which exists for as long as it holds a row.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};
use pilotfish_model::SmallBytes;
use pilotfish_vector::{IndexError, Slot};

use crate::partition::Partition;

/// What a partition costs in the directory, and in the allocator's own records.
const MEMBER_OVERHEAD: usize = 160;

#[derive(Default)]
pub(super) struct Directory {
    /// A B-tree never pauses to grow. A slot is given out only while this is locked.
    members: RwLock<BTreeMap<SmallBytes, Arc<Member>>>,
    /// Totals over the partitions, which would take too long to add up when asked.
    count: AtomicUsize,
    bytes: AtomicUsize,
}

/// A partition of a local index.
pub(crate) struct Member {
    /// The sort keys of the partition columns, end to end. The rows that have a null among them
    /// are *set aside* under the empty name, which no filter can give: an edit may yet move them
    /// to a partition without bringing their vector.
    pub(crate) name: SmallBytes,
    pub(crate) partition: Partition,
    allocator: Mutex<SlotAllocator>,
}

/// Which of a partition's slots are free, and the partition's shares of the totals.
#[derive(Default)]
struct SlotAllocator {
    /// One more than the highest slot given out.
    span: u32,
    free: Vec<Slot>,
    count: usize,
    bytes: usize,
}

/// Where a row of a local index is.
#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) member: Arc<Member>,
    pub(crate) slot: Slot,
}

impl Directory {
    /// How many rows a search can return.
    pub(super) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub(super) fn len(&self) -> usize {
        self.members.read().len()
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<Arc<Member>> {
        self.members.read().get(name).cloned()
    }

    pub(super) fn members(&self) -> Vec<Arc<Member>> {
        self.members.read().values().cloned().collect()
    }

    /// Adds a partition that holds rows already, in place of any of its name.
    pub(super) fn insert(&self, name: SmallBytes, partition: Partition) -> Arc<Member> {
        let table = partition.table();
        let free = (0..table.span()).map(Slot).filter(|&slot| !table.is_filled(slot)).collect();
        let allocator = SlotAllocator { span: table.span(), free, ..SlotAllocator::default() };
        drop(table);
        let member =
            Arc::new(Member { name: name.clone(), partition, allocator: allocator.into() });
        self.members.write().insert(name, member.clone());
        self.update_totals(&member);
        member
    }

    /// A free slot in the partition of that name, which is made if it does not exist.
    pub(super) fn allocate(
        &self,
        name: &SmallBytes,
        create: impl FnOnce() -> Result<Partition, IndexError>,
    ) -> Result<Location, IndexError> {
        if let Some(member) = self.members.read().get(name) {
            return Ok(member.allocate());
        }
        let new = Member { name: name.clone(), partition: create()?, allocator: Mutex::default() };
        Ok(self.members.write().entry(name.clone()).or_insert_with(|| Arc::new(new)).allocate())
    }

    /// Takes back an empty slot, and drops its partition if that was the last.
    pub(super) fn free(&self, Location { member, slot }: Location) {
        let mut allocator = member.allocator.lock();
        allocator.free.push(slot);
        let was_last = allocator.is_empty();
        drop(allocator);
        if was_last {
            let mut members = self.members.write();
            let is_listed = members.get(&member.name).is_some_and(|it| Arc::ptr_eq(it, &member));
            if is_listed && member.allocator.lock().is_empty() {
                members.remove(&member.name);
            }
        }
        self.update_totals(&member);
    }

    /// Brings the totals up to date with a partition that has changed.
    pub(super) fn update_totals(&self, member: &Member) {
        let mut allocator = member.allocator.lock();
        let (mut count, mut bytes) = (0, 0);
        if !allocator.is_empty() {
            count = if member.is_set_aside() { 0 } else { member.partition.vectors().count() };
            bytes = MEMBER_OVERHEAD + size_of::<Member>() + member.name.heap_bytes();
            bytes += size_of_val(&*allocator.free) + member.partition.memory_bytes();
        }
        self.count.fetch_add(count.wrapping_sub(allocator.count), Relaxed);
        self.bytes.fetch_add(bytes.wrapping_sub(allocator.bytes), Relaxed);
        (allocator.count, allocator.bytes) = (count, bytes);
    }
}

impl Member {
    pub(crate) fn is_set_aside(&self) -> bool {
        self.name.is_empty()
    }

    fn allocate(self: &Arc<Self>) -> Location {
        let mut allocator = self.allocator.lock();
        let slot = allocator.free.pop().unwrap_or_else(|| {
            allocator.span += 1;
            Slot(allocator.span - 1)
        });
        Location { member: self.clone(), slot }
    }
}

impl SlotAllocator {
    fn is_empty(&self) -> bool {
        self.free.len() == self.span as usize
    }
}
