//! A lock for every node, at the price of a few hundred bytes.

use parking_lot::{Mutex, MutexGuard};

use super::node::Node;

/// Many nodes share each lock, so a thread holds at most one of a set.
pub(super) struct Locks([Mutex<()>; 512]);

impl Locks {
    pub(super) fn new() -> Self {
        Self([const { Mutex::new(()) }; _])
    }

    pub(super) fn lock(&self, node: Node) -> MutexGuard<'_, ()> {
        self.0[node.row() % self.0.len()].lock()
    }
}
