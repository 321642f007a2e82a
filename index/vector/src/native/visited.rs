//! The nodes that a walk has come across.

use std::hint::cold_path;
use std::sync::atomic::Ordering::Relaxed;

use super::walk::BATCH;
use crate::kernels::Word;
use crate::node::{Candidate, Node};

/// So many entries after the last that was gathered are of no node. A walk rounds its batch up to
/// whole fours, and looks a batch further.
const PADDING: usize = BATCH + 4;

#[derive(Default)]
pub(super) struct Visited {
    /// A bit is set while its node has not been visited.
    unseen: Vec<u32>,
    /// The visited nodes in order, up to `count`. They say which bits to set again, however large the
    /// index, and their tail is the queue.
    pub(super) log: Vec<Candidate>,
    pub(super) count: usize,
    /// Nodes from here on are newer than the walk, which ignores them.
    bound: u32,
}

impl Visited {
    pub(super) fn reset(&mut self, bound: u32) {
        let used = (self.bound as usize).div_ceil(32);
        if self.count > used / 16 {
            self.unseen[..used].fill(u32::MAX);
        } else {
            self.log[..self.count].iter().for_each(|it| self.unseen[it.node.row() / 32] = u32::MAX);
        }
        // It never shrinks, since the thread may be back at a large index in a moment.
        let words = (bound as usize).div_ceil(32).next_power_of_two();
        self.unseen.resize(self.unseen.len().max(words), u32::MAX);
        self.unseen[0] = !(1 << Node::NONE.0);
        (self.count, self.bound) = (0, bound);
    }

    pub(super) fn nodes(&self) -> &[Candidate] {
        &self.log[..self.count]
    }

    /// Logs the links that are new, without a branch that depends on them.
    #[inline(always)]
    pub(super) fn gather(&mut self, links: &[Word]) {
        if self.log.len() < self.count + links.len() + PADDING {
            self.log.resize(2 * (self.count + links.len() + PADDING), Candidate::NONE);
        }
        let (log, unseen) = (&mut self.log[self.count..], &mut self.unseen[..]);
        // A mask is quicker than a check. Only a node that is newer than the walk is wrapped by it.
        let mask = unseen.len().checked_sub(1).expect("it was reset");
        let is_unseen =
            |link: u32| (unseen[(link as usize / 32) & mask] >> (link % 32) & 1) as usize;
        let (mut new, (eights, rest)) = (0, links.as_chunks::<8>());
        for eight in eights {
            let (out, mut taken) = (&mut log[new..][..8], 0);
            for link in eight {
                let link = link.load(Relaxed);
                out[taken].node = Node(link);
                taken += is_unseen(link);
            }
            new += taken;
        }
        for link in rest {
            let link = link.load(Relaxed);
            log[new].node = Node(link);
            new += is_unseen(link);
        }
        // Clearing bits in the loops above would make each of their loads wait for the last store.
        let bound = self.bound;
        for Candidate { node, .. } in &mut log[..new] {
            let (word, bit) = (&mut unseen[(node.row() / 32) & mask], 1 << (node.0 % 32));
            if node.0 < bound && *word & bit != 0 {
                *word ^= bit;
            } else {
                // It is too new, or the link was dropped and made again while its row was being read.
                cold_path();
                *node = Node::NONE;
            }
        }
        log[new..][..PADDING].fill(Candidate::NONE);
        self.count += new;
    }
}
