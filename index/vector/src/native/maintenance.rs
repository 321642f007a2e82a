//! Work that each change does on a few other nodes, in turn, so that no pass over the whole graph
//! is ever needed.
//!
//! It replaces dangling links: those to removed nodes, which their removal missed. It reconnects
//! *orphans*: nodes that a search for their own vector does not find, as happens when the data around
//! an outlier changes. And it *renews* a node's links from that search, since links that repairs have
//! chosen are a little worse than an insert's. The constants are our own tuning.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use pilotfish_model::Similarity;

use super::hole::Hole;
use super::{Native, Scratch};
use crate::kernels;
use crate::node::{Candidate, Distance, Node, hash32};

/// How many nodes are checked for dangling links with each removal.
const SWEEP_NODES: usize = 8;
/// How many nodes are searched for with each vector that is written. Two make a pass as the index doubles.
const RECONNECT_NODES: usize = 2;
/// Each replacement or removal renews the links of so many nodes, divided by the cube of M. That
/// is about the same work at any M, and more nodes in a sparse graph, which has less to spare.
const RENEWAL: u64 = 650;
const MOST_RENEWED: u64 = 3;
/// How many of the nodes that a search has measured are candidates for renewed links.
const RENEWAL_CANDIDATES: usize = 32;
/// Vamana's alpha for renewed links.
const RENEWAL_ALPHA: f64 = 1.2;
/// One new node in this many is searched for at once, so that a new cluster need not wait its turn.
const RECENT: u32 = 8;
/// The width of the search for an orphan. What this finds, the default width finds with room to
/// spare.
const WIDTH: usize = 10;
/// How many vectors tell where the data lies.
const SAMPLE: usize = 128;

/// Where each kind of work has got to.
#[derive(Default)]
pub(super) struct Maintenance {
    sweep_cursor: AtomicU32,
    reconnect_cursor: AtomicU32,
    /// Counts the replacements and removals.
    departures: AtomicU64,
}

/// What was done to a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Inserted,
    Replaced,
    Removed,
}

impl Native {
    /// Up to `count` nodes from a cursor that goes round all the slots. It takes long strides, since
    /// neighbouring slots often hold one cluster, and every cluster should get a visit soon.
    fn round_robin(&self, cursor: &AtomicU32, count: usize) -> impl Iterator<Item = Node> {
        // An odd stride comes to every number below a power of two.
        const STRIDE: u32 = 0x9e37_79b1;
        let bound = self.bound();
        let next = move |_| Node(cursor.fetch_add(STRIDE, Relaxed) % bound.next_power_of_two());
        let filled = move |node: &Node| node.0 < bound && self.tree.contains(*node);
        (0..64 * count).map(next).filter(filled).take(count)
    }

    /// Vectors from all over the index, as comparisons see them.
    pub(super) fn sample(&self) -> Vec<Vec<f32>> {
        let cursor = AtomicU32::new(0);
        let nodes = self.round_robin(&cursor, SAMPLE);
        nodes.filter_map(|node| self.points.vector_for_comparing(node)).collect()
    }

    fn sweep_dangling_links(&self, scratch: &mut Scratch) {
        let nodes: Vec<_> = self.round_robin(&self.maintenance.sweep_cursor, SWEEP_NODES).collect();
        nodes.iter().for_each(|node| kernels::prefetch(self.layers.row(0, *node)));
        for node in nodes {
            for layer in 0..=node.level() {
                for lost in self.layers.links(layer, node).filter(|n| !self.tree.contains(*n)) {
                    // A node that is being inserted has its vector before its parent.
                    if self.points.vectors.read_racy(lost).is_none() {
                        let rim: Vec<_> = self.layers.links(layer, lost).collect();
                        self.replace_link(
                            &mut scratch.scorer,
                            &mut Hole::new(layer, lost, &rim),
                            node,
                        );
                    }
                }
            }
        }
    }

    /// Does the share of the work that goes with one change.
    pub(super) fn maintain(&self, scratch: &mut Scratch, changed: Node, change: Change) {
        if change == Change::Removed {
            self.sweep_dangling_links(scratch);
        }
        // Under dot product a vector is not its own nearest, and most are never anyone's.
        let has_orphans =
            self.options.similarity != Similarity::DotProduct || self.points.format.is_signs();
        let checked = if has_orphans && change != Change::Removed { RECONNECT_NODES } else { 0 };
        let renewed = if change == Change::Inserted { 0 } else { self.renewals_due() };
        let recent = Some(changed).filter(|it| checked > 0 && hash32(it.0).is_multiple_of(RECENT));
        let nodes = self.round_robin(&self.maintenance.reconnect_cursor, checked.max(renewed));
        for (turn, node) in nodes.chain(recent).enumerate() {
            let Some(vector) = self.points.vector_for_comparing(node) else { continue };
            let nearest = &self.search_layers(scratch, node, &vector, 0, WIDTH)[0];
            if nearest.first().is_none_or(|first| self.points.are_duplicates(first.node, node)) {
                continue;
            }
            if turn < renewed {
                self.renew_links(scratch, node);
            }
            if has_orphans {
                self.reconnect(scratch, node, nearest);
            }
        }
    }

    fn renewals_due(&self) -> usize {
        let due = |departures| departures * RENEWAL / (self.options.connections as u64).pow(3);
        let before = self.maintenance.departures.fetch_add(1, Relaxed);
        (due(before + 1) - due(before)).min(MOST_RENEWED) as usize
    }

    /// Chooses a node's links again, among its own and the nodes that the last walk has measured.
    /// Old ones stay as far as there is room.
    fn renew_links(&self, Scratch { scorer, walk, .. }: &mut Scratch, node: Node) {
        let mut seen = walk.visited.nodes().to_vec();
        if seen.len() > RENEWAL_CANDIDATES {
            seen.select_nth_unstable(RENEWAL_CANDIDATES);
            seen.truncate(RENEWAL_CANDIDATES);
        }
        let locked = self.layers.lock(0, node);
        let old: Vec<_> = locked.links().collect();
        let is_new = |it: &&Candidate| it.distance != Distance::EMPTY && !old.contains(&it.node);
        let all = old.iter().copied().chain(seen.iter().filter(is_new).map(|it| it.node));
        let all = self.sorted_by_distance(scorer, node, all);
        let chosen = self.select_neighbours(scorer, &all, self.first_links(0), RENEWAL_ALPHA);
        let staying = all.iter().map(|it| it.node).filter(|link| old.contains(link));
        self.relink(&locked, &Vec::from_iter(chosen.iter().copied().chain(staying)));
        drop(locked);
        for other in chosen {
            self.link(scorer, &self.layers.lock(0, other), node);
        }
    }

    /// Links to a node, unless one of the `nearest` that a search for it found does.
    fn reconnect(&self, scratch: &mut Scratch, node: Node, nearest: &[Candidate]) {
        // A link from farther away does not count: later walks may well not pass there.
        let has_link = |candidate: &Candidate| self.layers.has_link(0, candidate.node, node);
        let Some(first) = nearest.first().filter(|_| !nearest.iter().any(has_link)) else { return };
        // None of `first`'s links is nearer to the orphan than it is, so pruning keeps the new one.
        self.link(&mut scratch.scorer, &self.layers.lock(0, first.node), node);
        self.link(&mut scratch.scorer, &self.layers.lock(0, node), first.node);
        for candidate in nearest.iter().take(3) {
            self.layers.lock(0, candidate.node).add(node);
        }
    }
}
