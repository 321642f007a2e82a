//! Striped locks: one for any node, at the price of a few hundred bytes.

use crate::node::Node;
use crate::sync::{Mutex, MutexGuard};

/// A model's threads have small stacks.
const STRIPES: usize = if cfg!(all(test, feature = "loom")) { 2 } else { 512 };

/// A set of striped locks. Many nodes share each, so a thread may hold only one of a set.
pub(super) struct Locks([Mutex<()>; STRIPES]);

impl Locks {
    pub(super) fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    pub(super) fn lock(&self, node: Node) -> MutexGuard<'_, ()> {
        self.0[node.row() % self.0.len()].lock()
    }
}
