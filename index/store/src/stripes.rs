//! Locks for rows that cost a partition no memory: all partitions share one fixed set.

use parking_lot::Mutex;

/// Many rows share each lock, so a thread may wait for only one of a set at a time.
pub(crate) struct Stripes([Mutex<()>; 4096]);

impl Stripes {
    pub(crate) const fn new() -> Self {
        Self([const { Mutex::new(()) }; _])
    }

    /// The lock of one of an owner's numbers.
    pub(crate) fn of<T>(&self, owner: &T, number: u32) -> &Mutex<()> {
        let start = std::ptr::from_ref(owner).addr() / size_of::<T>();
        &self.0[start.wrapping_mul(0x9e37_79b9).wrapping_add(number as usize) % self.0.len()]
    }
}
