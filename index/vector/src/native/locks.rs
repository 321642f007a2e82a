//! Striped locks: one for any node, at the price of a few hundred bytes.

use parking_lot::{Mutex, MutexGuard};

use super::node::Node;

/// A set of striped locks. Many nodes share each, so a thread may hold only one of a set.
pub(super) struct Locks([Mutex<()>; 512]);

impl Locks {
    pub(super) fn new() -> Self {
        Self([const { Mutex::new(()) }; _])
    }

    pub(super) fn lock(&self, node: Node) -> MutexGuard<'_, ()> {
        self.0[node.row() % self.0.len()].lock()
    }
}
