//! The spanning tree that keeps every node reachable.
//!
//! Each node but the entry point has a *parent* of higher rank, whose bottom-layer link to it is
//! never pruned. Ranks rise along every chain of parents, so each chain ends at the entry point,
//! whatever the order of inserts and removals.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use parking_lot::{Mutex, MutexGuard};

use super::Native;
use super::chunks::Chunks;
use super::gauge::Gauge;
use super::layers::Edit;
use super::node::{Node, scramble};

/// How many near nodes are asked to be a parent before their children are.
const ASKED: usize = 3;

pub(super) struct Tree {
    /// The root is its own parent, and a node outside the graph has none.
    pub(super) parents: Chunks,
    root: AtomicU32,
    count: AtomicUsize,
    /// Held to change any parent. It is taken before any lock on links.
    changing: Mutex<()>,
}

impl Tree {
    pub(super) fn new() -> Self {
        let (root, count, changing) = Default::default();
        Self { parents: Chunks::new(1), root, count, changing }
    }

    /// The entry point: the node of the highest rank.
    pub(super) fn root(&self) -> Node {
        Node(self.root.load(Acquire))
    }

    pub(super) fn count(&self) -> usize {
        self.count.load(Relaxed)
    }

    pub(super) fn parent(&self, node: Node) -> Node {
        Node(self.parents.row(node.row())[0].load(Relaxed))
    }

    pub(super) fn contains(&self, node: Node) -> bool {
        self.parent(node) != Node::NONE
    }

    /// Whether this link must stay.
    pub(super) fn protects(&self, edit: &Edit<'_>, link: Node) -> bool {
        edit.layer == 0 && self.parent(link) == edit.node
    }

    pub(super) fn set_parent(&self, node: Node, parent: Node) {
        let before = Node(self.parents.row(node.row())[0].swap(parent.0, Relaxed));
        if before == Node::NONE && parent != Node::NONE {
            self.count.fetch_add(1, Relaxed);
        } else if before != Node::NONE && parent == Node::NONE {
            self.count.fetch_sub(1, Relaxed);
        }
        if parent == node {
            self.root.store(node.0, Release);
        }
    }

    fn change(&self) -> MutexGuard<'_, ()> {
        self.changing.lock()
    }
}

impl Native {
    /// Puts a node in the tree, or moves it, under one of the first of `nearest` that can take it.
    pub(super) fn attach(
        &self,
        gauge: &mut Gauge,
        node: Node,
        nearest: impl Iterator<Item = Node>,
    ) {
        let _changing = self.tree.change();
        let root = self.tree.root();
        if root != Node::NONE && root.rank() > node.rank() {
            return self.find_parent(gauge, node, nearest.chain([root]));
        }
        if root != Node::NONE && root != node {
            self.descend(gauge, root, node);
        }
        self.tree.set_parent(node, node);
    }

    /// Finds a node's children new parents among `around`. If it is `leaving`, takes it out.
    pub(super) fn hand_over(&self, gauge: &mut Gauge, node: Node, around: &[Node], leaving: bool) {
        let _changing = self.tree.change();
        let mut children: Vec<_> = self.children(node).collect();
        let mut guardian = if leaving { self.tree.parent(node) } else { node };
        if leaving {
            if guardian == node {
                // The second in rank can have had no other parent.
                children.sort_unstable_by_key(|child| child.rank());
                guardian = children.pop().unwrap_or(Node::NONE);
                self.tree.root.store(guardian.0, Release);
                self.tree.set_parent(guardian, guardian);
            }
            self.tree.set_parent(node, Node::NONE);
        }
        for child in children {
            let others = around.iter().copied().filter(|other| *other != node);
            let nearest = self.by_gap_from(gauge, child, others);
            self.find_parent(gauge, child, nearest.iter().map(|near| near.node).chain([guardian]));
        }
    }

    fn children(&self, node: Node) -> impl Iterator<Item = Node> {
        self.layers.links(0, node).filter(move |link| self.tree.parent(*link) == node)
    }

    /// At least one of `nearest` is in the tree and outranks the node.
    fn find_parent(&self, gauge: &mut Gauge, node: Node, nearest: impl Iterator<Item = Node>) {
        let rank = node.rank();
        let mut first = None;
        for elder in nearest.filter(|n| n.rank() > rank && self.tree.contains(*n)).take(ASKED) {
            if self.adopt(gauge, elder, node) {
                return;
            }
            first.get_or_insert(elder);
        }
        self.descend(gauge, node, first.unwrap_or(self.tree.root()));
    }

    /// Finds a node a place at or below `elder`, which outranks it.
    fn descend(&self, gauge: &mut Gauge, mut node: Node, mut elder: Node) {
        while !self.adopt(gauge, elder, node) {
            let children: Vec<_> = self.children(elder).filter(|n| *n != node).collect();
            let child = children[scramble(node.0 ^ elder.0) as usize % children.len()];
            if child.rank() > node.rank() {
                elder = child;
            } else {
                // The node takes the child's place, and the child looks for one below it.
                self.tree.set_parent(child, node);
                self.link_to_child(gauge, elder, node);
                (node, elder) = (child, node);
            }
        }
    }

    /// Few enough to leave a parent room for other links.
    pub(super) fn most_children(&self) -> usize {
        (self.options.connections / 2).max(2)
    }

    /// Fails if the parent has its share of children.
    fn adopt(&self, gauge: &mut Gauge, parent: Node, node: Node) -> bool {
        let has_room =
            self.children(parent).filter(|child| *child != node).count() < self.most_children();
        if has_room {
            self.link_to_child(gauge, parent, node);
        }
        has_room
    }

    fn link_to_child(&self, gauge: &mut Gauge, parent: Node, node: Node) {
        let edit = self.layers.edit(0, parent);
        self.tree.set_parent(node, parent);
        self.link(gauge, &edit, node);
    }
}
