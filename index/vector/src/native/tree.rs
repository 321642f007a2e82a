//! The spanning tree that keeps every node reachable.
//!
//! Each node but the entry point has a *parent* of higher priority, whose bottom-layer link to it is
//! never pruned. Priorities rise along every chain of parents, so each chain ends at the entry point,
//! whatever the order of inserts and removals.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use parking_lot::Mutex;

use super::Native;
use super::chunks::Chunks;
use super::layers::LockedLinks;
use super::scorer::Scorer;
use crate::node::{Node, hash32};

/// How many near nodes are asked to be a parent before their children are.
const PARENT_CANDIDATES: usize = 3;

pub(super) struct Tree {
    /// Each node's parent. The root is its own, and a node outside the graph has none.
    pub(super) parents: Chunks,
    root: AtomicU32,
    count: AtomicUsize,
    /// Held to change any parent. It is taken before any lock on links, and no distance is measured under it.
    changing: Mutex<()>,
}

impl Tree {
    pub(super) fn new() -> Self {
        let (root, count, changing) = Default::default();
        Self { parents: Chunks::new(1), root, count, changing }
    }

    /// The entry point: the node of the highest priority.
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

    /// Whether a link is an edge of the tree, and so must not be pruned.
    pub(super) fn protects(&self, locked: &LockedLinks<'_>, link: Node) -> bool {
        locked.layer == 0 && self.parent(link) == locked.node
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
}

/// The links that gave way to those of the tree, each from its first node to its second.
type Displaced = Vec<(Node, Node)>;

impl Native {
    /// Puts a node in the tree, or moves it, under one of the first of `nearest` that can take it.
    pub(super) fn attach(
        &self,
        scorer: &mut Scorer,
        node: Node,
        nearest: impl Iterator<Item = Node>,
    ) {
        self.change_tree(scorer, |displaced| {
            let root = self.tree.root();
            if root != Node::NONE && root.priority() > node.priority() {
                return self.find_parent(displaced, node, nearest.chain([root]));
            }
            if root != Node::NONE && root != node {
                self.attach_below(displaced, root, node);
            }
            self.tree.set_parent(node, node);
        });
    }

    /// Finds a node's children new parents among `around`. If it is `leaving`, takes it out.
    pub(super) fn reparent_children(
        &self,
        scorer: &mut Scorer,
        node: Node,
        around: &[Node],
        leaving: bool,
    ) {
        let others = || around.iter().copied().filter(|other| *other != node);
        let with_nearest = |child| (child, self.sorted_by_distance(scorer, child, others()));
        let measured: Vec<_> = self.children(node).map(with_nearest).collect();
        self.change_tree(scorer, |displaced| {
            let mut children: Vec<_> = self.children(node).collect();
            let mut fallback = if leaving { self.tree.parent(node) } else { node };
            if leaving {
                if fallback == node {
                    // The node of the next priority can have had no other parent.
                    children.sort_unstable_by_key(|child| child.priority());
                    fallback = children.pop().unwrap_or(Node::NONE);
                    self.tree.root.store(fallback.0, Release);
                    self.tree.set_parent(fallback, fallback);
                }
                self.tree.set_parent(node, Node::NONE);
            }
            for child in children {
                // One that was adopted just now has not been measured, and makes do with the fallback.
                let nearest = measured.iter().filter(|it| it.0 == child).flat_map(|it| &it.1);
                self.find_parent(displaced, child, nearest.map(|it| it.node).chain([fallback]));
            }
        });
    }

    /// Changes parents under the tree's lock. Afterwards each link that had to give way is offered
    /// again, so that pruning decides which one goes.
    fn change_tree(&self, scorer: &mut Scorer, change: impl FnOnce(&mut Displaced)) {
        let (mut displaced, changing) = (Vec::new(), self.tree.changing.lock());
        change(&mut displaced);
        drop(changing);
        for (from, to) in displaced {
            self.link(scorer, &self.layers.lock(0, from), to);
        }
    }

    fn children(&self, node: Node) -> impl Iterator<Item = Node> {
        self.layers.links(0, node).filter(move |link| self.tree.parent(*link) == node)
    }

    /// Attaches a node under or below one of `nearest`. At least one of those must be in the tree,
    /// with a higher priority than the node.
    fn find_parent(
        &self,
        displaced: &mut Displaced,
        node: Node,
        nearest: impl Iterator<Item = Node>,
    ) {
        let priority = node.priority();
        let mut first = None;
        for ancestor in nearest
            .filter(|n| n.priority() > priority && self.tree.contains(*n))
            .take(PARENT_CANDIDATES)
        {
            if self.try_adopt(displaced, ancestor, node) {
                return;
            }
            first.get_or_insert(ancestor);
        }
        self.attach_below(displaced, node, first.unwrap_or(self.tree.root()));
    }

    /// Attaches a node to `ancestor`, which has a higher priority, or to one of its descendants.
    fn attach_below(&self, displaced: &mut Displaced, mut node: Node, mut ancestor: Node) {
        while !self.try_adopt(displaced, ancestor, node) {
            let children: Vec<_> = self.children(ancestor).filter(|n| *n != node).collect();
            let child = children[hash32(node.0 ^ ancestor.0) as usize % children.len()];
            if child.priority() > node.priority() {
                ancestor = child;
            } else {
                // The node replaces the child, and the child is attached below it.
                self.tree.set_parent(child, node);
                self.link_to_child(displaced, ancestor, node);
                (node, ancestor) = (child, node);
            }
        }
    }

    /// The most children that a node may have: few enough to leave it room for other links.
    pub(super) fn max_children(&self) -> usize {
        (self.options.connections / 2).max(2)
    }

    /// Makes a node the child of `parent`. Returns false if that has its share of children.
    fn try_adopt(&self, displaced: &mut Displaced, parent: Node, node: Node) -> bool {
        let has_room =
            self.children(parent).filter(|child| *child != node).count() < self.max_children();
        if has_room {
            self.link_to_child(displaced, parent, node);
        }
        has_room
    }

    fn link_to_child(&self, displaced: &mut Displaced, parent: Node, node: Node) {
        let locked = self.layers.lock(0, parent);
        self.tree.set_parent(node, parent);
        if !locked.add(node) {
            // Children take at most half of the links.
            let spare = locked.links().filter(|link| !self.tree.protects(&locked, *link)).last();
            locked.retain(|link| Some(link) != spare);
            locked.add(node);
            displaced.extend(spare.map(|link| (parent, link)));
        }
    }
}
