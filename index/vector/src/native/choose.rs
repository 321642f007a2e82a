//! Choosing which links a node keeps.

use pilotfish_model::Similarity;

use super::Native;
use super::gauge::Gauge;
use super::layers::Edit;
use super::node::{Gap, Near, Node};

impl Native {
    /// The filled ones of `others`, nearest to `node` first.
    pub(super) fn by_gap_from(
        &self,
        gauge: &mut Gauge,
        node: Node,
        others: impl Iterator<Item = Node>,
    ) -> Vec<Near> {
        let mut nearest: Vec<_> = others.filter(|n| *n != node).map(Near::unmeasured).collect();
        gauge.aim_at_node(&self.points, node);
        gauge.fetch_and_measure(&self.points, &mut nearest);
        nearest.retain(|near| near.gap != Gap::EMPTY);
        nearest.sort_unstable();
        nearest
    }

    /// Up to `most` of `nearest`, leaving out each that is better reached through one chosen before:
    /// one whose score is lower by a factor of `slack`. Dot products have no scale for that.
    pub(super) fn diverse(
        &self,
        gauge: &mut Gauge,
        nearest: &[Near],
        most: usize,
        slack: f64,
    ) -> Vec<Node> {
        let slack = if self.options.similarity == Similarity::DotProduct { 1.0 } else { slack };
        let mut chosen = Vec::with_capacity(most);
        let mut open: Vec<_> = nearest.iter().rev().copied().collect();
        let mut bounds: Vec<_> =
            open.iter().map(|near| Gap::of(near.gap.score() / slack)).collect();
        while let Some(near) = open.pop().filter(|_| chosen.len() < most) {
            chosen.push(near.node);
            gauge.aim_at_node(&self.points, near.node);
            gauge.measure(&self.points, &mut open);
            let mut kept = 0;
            for place in 0..open.len() {
                (open[kept], bounds[kept]) = (open[place], bounds[place]);
                kept += usize::from(open[place].gap >= bounds[place]);
            }
            open.truncate(kept);
        }
        chosen
    }

    /// Adds a link. If there is no room, prunes the links with this one among them.
    pub(super) fn link(&self, gauge: &mut Gauge, edit: &Edit<'_>, to: Node) {
        if edit.add(to) {
            return;
        }
        let nearest = self.by_gap_from(gauge, edit.node, edit.links().chain([to]));
        let mut chosen = self.diverse(gauge, &nearest, edit.places(), 1.0);
        if self.tree.protects(edit, to) {
            chosen.insert(0, to);
        }
        self.relink(edit, &chosen);
    }

    /// Replaces the links with the protected ones and as many of `chosen` as then fit.
    pub(super) fn relink(&self, edit: &Edit<'_>, chosen: &[Node]) {
        let mut kept: Vec<_> =
            edit.links().filter(|link| self.tree.protects(edit, *link)).collect();
        for link in chosen {
            if kept.len() < edit.places() && !kept.contains(link) {
                kept.push(*link);
            }
        }
        edit.retain(|link| kept.contains(&link));
        for link in kept {
            edit.add(link);
        }
    }
}
