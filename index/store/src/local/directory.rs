//! The partitions of a local index, each of which exists for as long as it holds a row.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};
use pilotfish_model::{Numbering, SmallBytes, heap};
use pilotfish_vector::{IndexError, Slot};

use crate::compacting::Compacting;
use crate::partition::Partition;

/// What a partition costs in the directory.
const MEMBER_BYTES: usize =
    heap::of_b_tree::<(SmallBytes, Arc<Member>)>(1) + heap::of_arc(size_of::<Member>());

#[derive(Default)]
pub(super) struct Directory {
    /// A B-tree never pauses to grow. A number is given out only while this is locked.
    members: RwLock<BTreeMap<SmallBytes, Arc<Member>>>,
    /// Totals over the partitions, which would take too long to add up when asked.
    count: AtomicUsize,
    held: AtomicUsize,
    bytes: AtomicUsize,
}

/// A partition of a local index.
pub(crate) struct Member {
    /// The sort keys of the partition columns, end to end. The rows that have a null among them
    /// are *set aside* under the empty name, which no filter can give: an edit may yet move them
    /// to a partition without bringing their vector.
    pub(crate) name: SmallBytes,
    pub(crate) partition: Compacting,
    ledger: Mutex<Ledger>,
}

/// The numbers of a partition's rows, and its shares of the totals.
#[derive(Default)]
struct Ledger {
    numbering: Numbering,
    held: usize,
    bytes: usize,
}

/// Where a row of a local index is.
#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) member: Arc<Member>,
    /// The row's number in its partition.
    pub(crate) number: u32,
}

impl Directory {
    /// How many rows a search can return.
    pub(super) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    /// How many rows there are, those that are set aside included.
    pub(super) fn held(&self) -> usize {
        self.held.load(Relaxed)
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
        let mut ledger = Ledger::default();
        partition.table().slots().for_each(|slot| ledger.numbering.claim(slot.0));
        let member = Member::new(name.clone(), partition, ledger);
        self.members.write().insert(name, member.clone());
        self.update_totals(&member);
        member
    }

    /// A vacant number in the partition of that name, which is made if it does not exist.
    pub(super) fn allocate(
        &self,
        name: &SmallBytes,
        create: impl FnOnce() -> Result<Partition, IndexError>,
    ) -> Result<Location, IndexError> {
        if let Some(member) = self.members.read().get(name) {
            return Ok(member.allocate());
        }
        let new = Member::new(name.clone(), create()?, Ledger::default());
        Ok(self.members.write().entry(name.clone()).or_insert(new).allocate())
    }

    /// Takes back the number of a row that has gone, and drops its partition if that was the last.
    pub(super) fn free(&self, Location { member, number }: Location) {
        let mut ledger = member.ledger.lock();
        ledger.numbering.free(number);
        let was_last = ledger.numbering.is_empty();
        drop(ledger);
        if was_last {
            let mut members = self.members.write();
            let is_listed = members.get(&member.name).is_some_and(|it| Arc::ptr_eq(it, &member));
            if is_listed && member.ledger.lock().numbering.is_empty() {
                members.remove(&member.name);
            }
        }
        self.update_totals(&member);
    }

    /// Brings the totals up to date with a partition that has changed.
    pub(super) fn update_totals(&self, member: &Member) {
        let mut ledger = member.ledger.lock();
        let (mut held, mut bytes) = (0, 0);
        if !ledger.numbering.is_empty() {
            held = member.partition.current().count();
            bytes = MEMBER_BYTES + member.name.heap_bytes() + ledger.numbering.memory_bytes();
            bytes += member.partition.memory_bytes();
        }
        let added = held.wrapping_sub(ledger.held);
        self.held.fetch_add(added, Relaxed);
        self.count.fetch_add(if member.is_set_aside() { 0 } else { added }, Relaxed);
        self.bytes.fetch_add(bytes.wrapping_sub(ledger.bytes), Relaxed);
        (ledger.held, ledger.bytes) = (held, bytes);
    }
}

impl Member {
    fn new(name: SmallBytes, partition: Partition, ledger: Ledger) -> Arc<Self> {
        Arc::new(Self { name, partition: Compacting::new(partition), ledger: ledger.into() })
    }

    pub(crate) fn is_set_aside(&self) -> bool {
        self.name.is_empty()
    }

    fn allocate(self: &Arc<Self>) -> Location {
        Location { member: self.clone(), number: self.ledger.lock().numbering.take() }
    }
}

impl Location {
    /// The row's slot, and the partition that it is one of for now.
    pub(crate) fn locate(&self) -> Option<(Arc<Partition>, Slot)> {
        self.member.partition.locate(self.number)
    }
}
