//! Closing the hole that a node leaves when it is removed or moves away.
//!
//! Inbound links are not stored. A walk around the node finds nearly all of them, as in
//! IP-DiskANN, and [`upkeep`](super::upkeep) finds the rest.

use super::gauge::Gauge;
use super::node::{Near, Node};
use super::{Native, Scratch};
use crate::kernels;

/// The width of the walk that looks for inbound links.
const WIDTH: usize = 48;
/// How many nodes are tried as the replacement for a lost link.
const TRIES: usize = 12;
/// How many of the nearest are linked besides.
const EXTRA: usize = 1;

/// The nodes around one that is about to leave.
pub(super) struct Surroundings {
    /// For each of its layers, the nodes that link to it or that it links to.
    linked: Vec<Vec<Node>>,
    /// The nodes that could take over its children.
    nearby: Vec<Node>,
    precise: bool,
}

impl Native {
    pub(super) fn take_out(&self, scratch: &mut Scratch, node: Node) {
        let former = self.surroundings(scratch, node);
        self.hand_over(&mut scratch.gauge, node, &former.nearby, true);
        // The links stay, for walks that are under way and for repairs that come later.
        self.close_hole(&mut scratch.gauge, node, &former, &[]);
        self.points.erase(node);
    }

    /// Follows a move. Nodes that are `still_near` in a layer keep their links.
    pub(super) fn move_away(
        &self,
        gauge: &mut Gauge,
        node: Node,
        former: Surroundings,
        still_near: &[Vec<Near>],
    ) {
        gauge.precise = former.precise;
        self.hand_over(gauge, node, &former.nearby, false);
        self.close_hole(gauge, node, &former, still_near);
    }

    pub(super) fn surroundings(&self, scratch: &mut Scratch, node: Node) -> Surroundings {
        let vector = self.points.form.decode_for_comparing(self.points.vectors.split(node).1);
        let found = self.survey(scratch, node, &vector, node.level(), WIDTH);
        let visited = scratch.walk.visited.nodes();
        let linked_in = |layer: usize| {
            let mut linked: Vec<_> = self.layers.links(layer, node).collect();
            let seen = if layer == 0 { visited } else { &found[layer] };
            for (place, near) in seen.iter().enumerate() {
                if let Some(later) = seen.get(place + 16) {
                    kernels::prefetch(self.layers.row(layer, later.node));
                }
                if self.layers.leads(layer, near.node, node) && !linked.contains(&near.node) {
                    linked.push(near.node);
                }
            }
            linked.retain(|other| self.tree.contains(*other));
            linked
        };
        Surroundings {
            linked: (0..=node.level()).map(linked_in).collect(),
            nearby: found.iter().flatten().map(|near| near.node).collect(),
            precise: scratch.gauge.precise,
        }
    }

    fn close_hole(&self, gauge: &mut Gauge, node: Node, former: &Surroundings, stay: &[Vec<Near>]) {
        for (layer, linked) in former.linked.iter().enumerate() {
            let stays = |other| stay.get(layer).is_some_and(|s| s.iter().any(|n| n.node == other));
            // A hub can have hundreds of inbound links; its own come first.
            let pool = &linked[..linked.len().min(2 * self.layers.row(layer, node).len())];
            for other in linked.iter().filter(|other| !stays(**other)) {
                self.mend(gauge, layer, *other, node, pool);
            }
        }
    }

    /// Drops a node's link to `lost`, and links it both ways with the nearest of `pool` that none
    /// of its other links leads towards. If there is room, it links to the very nearest as well.
    pub(super) fn mend(
        &self,
        gauge: &mut Gauge,
        layer: usize,
        node: Node,
        lost: Node,
        pool: &[Node],
    ) {
        let others = self.layers.links(layer, node).filter(|link| *link != lost);
        let mut links = self.by_gap_from(gauge, node, others);
        let is_new = |other: &Node| !self.layers.leads(layer, node, *other);
        let offers = self.by_gap_from(gauge, node, pool.iter().copied().filter(is_new));
        let gaps: Vec<_> = links.iter().map(|link| link.gap).collect();
        let replacement = offers.iter().take(TRIES).find(|offer| {
            let nearer = &mut links[..gaps.partition_point(|gap| *gap <= offer.gap)];
            gauge.aim_at_node(&self.points, offer.node);
            gauge.measure(&self.points, nearer);
            nearer.iter().all(|link| link.gap >= offer.gap)
        });

        let edit = self.layers.edit(layer, node);
        edit.retain(|link| link != lost || self.tree.protects(&edit, link));
        // Without these, rows thin out over time, since pruning is stricter than a first choice.
        for offer in offers.iter().take(EXTRA) {
            edit.add(offer.node);
        }
        if let Some(replacement) = replacement {
            self.link(gauge, &edit, replacement.node);
            drop(edit);
            self.link(gauge, &self.layers.edit(layer, replacement.node), node);
        }
    }
}
