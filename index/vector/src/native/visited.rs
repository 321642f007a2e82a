//! The nodes that a walk has come across.

use std::hint::{cold_path, select_unpredictable};
use std::sync::atomic::Ordering::Relaxed;

use super::walk::BATCH;
use crate::kernels::Word;
use crate::node::{Candidate, Node};

/// So many entries after the last that was gathered are of no node. A walk rounds its batch up to
/// whole fours, and looks a batch further.
const PADDING: usize = BATCH + 4;

#[derive(Default)]
pub(super) struct Visited {
    bits: Vec<u32>,
    /// The visited nodes in order, up to `count`. They say which bits to clear, however large the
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
            self.bits[..used].fill(0);
        } else {
            self.log[..self.count]
                .iter()
                .for_each(|candidate| self.bits[candidate.node.row() / 32] = 0);
        }
        // It never shrinks, since the thread may be back at a large index in a moment.
        self.bits.resize(self.bits.len().max(bound as usize / 32 + 1), 0);
        self.bits[0] = 1 << Node::NONE.0;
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
        let (log, bits) = (&mut self.log[self.count..], &mut self.bits[..]);
        let (mut new, bound) = (0, self.bound);
        for link in links {
            let link = link.load(Relaxed);
            let link = select_unpredictable(link < bound, link, Node::NONE.0);
            log[new].node = Node(link);
            new += (!bits[link as usize / 32] >> (link % 32) & 1) as usize;
        }
        // Setting bits in the loop above would make each of its loads wait for the last store.
        for Candidate { node, .. } in &mut log[..new] {
            let (word, bit) = (&mut bits[node.row() / 32], 1 << (node.0 % 32));
            if *word & bit != 0 {
                // The link was dropped and made again while its row was being read.
                cold_path();
                *node = Node::NONE;
            }
            *word |= bit;
        }
        log[new..][..PADDING].fill(Candidate::NONE);
        self.count += new;
    }
}
