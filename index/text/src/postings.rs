//! The documents that have one term. A change repacks one block, or two.

use std::ops::Range;

use pilotfish_model::heap;

use crate::block::{self, BLOCK, Block, Posting};

/// Neighbouring blocks are joined once they have this few postings between them.
const JOINED: usize = BLOCK * 3 / 4;

/// Blocks in the order of their documents.
pub(crate) enum Postings {
    /// Most terms are rare, and so need no allocation.
    One(Block),
    Many {
        blocks: Box<[Block]>,
        len: u32,
        heap_bytes: usize,
    },
}

impl Default for Postings {
    fn default() -> Self {
        Self::Many { blocks: Box::default(), len: 0, heap_bytes: 0 }
    }
}

impl Postings {
    pub(crate) fn blocks(&self) -> &[Block] {
        match self {
            Self::One(block) => std::slice::from_ref(block),
            Self::Many { blocks, .. } => blocks,
        }
    }

    /// How many documents there are.
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::One(block) => block.len(),
            Self::Many { len, .. } => *len as usize,
        }
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        match self {
            Self::One(block) => block.heap_bytes(),
            Self::Many { blocks, heap_bytes, .. } => {
                heap::allocated(size_of_val(&**blocks)) + heap_bytes
            }
        }
    }

    /// Adds a document that is not here.
    pub(crate) fn insert(&mut self, posting: Posting, lengths: &[u32]) {
        let (at, count) = (self.block_of(posting.0), self.blocks().len());
        let Some(overflow) = self.insert_at(at, posting, lengths) else { return };
        // Documents mostly come in order, and handing the last one on then leaves blocks full.
        if self.blocks().get(at + 1).is_none_or(|next| next.len() < BLOCK) {
            self.insert_at((at + 1).min(count), overflow, lengths);
            return;
        }
        let all: Vec<_> = self.blocks()[at].unpack().postings().chain([overflow]).collect();
        let (low, high) = all.split_at(BLOCK / 2);
        self.splice(at..at + 1, [low, high].map(|half| block::pack(half, lengths)));
    }

    /// `lengths` must still have the document's.
    pub(crate) fn remove(&mut self, document: u32, lengths: &[u32]) {
        let at = self.block_of(document);
        let Some(block) = self.blocks().get(at) else { return };
        let (mut rest, impact) = (block.unpack(), block.impact);
        let Some(removed) = rest.remove(document) else { return };
        let next = self.blocks().get(at + 1).filter(|next| rest.len + next.len() <= JOINED);
        if rest.len == 0 {
            self.splice(at..at + 1, []);
        } else if impact.is_set_by(removed, lengths) || next.is_some() {
            let (mut all, end) = (Vec::from_iter(rest.postings()), at + 1 + next.iter().len());
            next.iter().for_each(|next| all.extend(next.unpack().postings()));
            self.splice(at..end, [block::pack(&all, lengths)]);
        } else {
            self.splice(at..at + 1, [rest.pack(impact)]);
        }
    }

    /// The block that has a document, or would get it.
    fn block_of(&self, document: u32) -> usize {
        match self.blocks() {
            [.., last] if last.first <= document => self.blocks().len() - 1,
            blocks => blocks.partition_point(|block| block.last < document),
        }
    }

    /// Adds a posting to a block, or to a new last one. Returns the one that a full block gives up.
    fn insert_at(&mut self, at: usize, posting: Posting, lengths: &[u32]) -> Option<Posting> {
        let Some(block) = self.blocks().get(at) else {
            self.splice(at..at, [block::pack(&[posting], lengths)]);
            return None;
        };
        let mut all = block.unpack();
        let overflow = all.insert(posting);
        if overflow != Some(posting) {
            self.splice(at..at + 1, [all.pack(block.impact.with(posting, lengths))]);
        }
        overflow
    }

    fn splice<const N: usize>(&mut self, old: Range<usize>, new: [Block; N]) {
        let totals = |blocks: &[Block]| {
            blocks.iter().fold((0, 0), |sum, it| (sum.0 + it.len() as u32, sum.1 + it.heap_bytes()))
        };
        let (gone, added) = (totals(&self.blocks()[old.clone()]), totals(&new));
        let (mut blocks, len, heap_bytes) = match std::mem::take(self) {
            Self::One(_) if old.len() == 1 && N == 1 => {
                return new.into_iter().for_each(|block| *self = Self::One(block));
            }
            Self::One(block) => {
                let (len, heap_bytes) = (block.len() as u32, block.heap_bytes());
                (vec![block], len, heap_bytes)
            }
            Self::Many { blocks, len, heap_bytes } => (blocks.into_vec(), len, heap_bytes),
        };
        blocks.reserve_exact(N.saturating_sub(old.len()));
        blocks.splice(old, new);
        let (len, heap_bytes) = (len + added.0 - gone.0, heap_bytes + added.1 - gone.1);
        *self = match <[Block; 1]>::try_from(blocks) {
            Ok([only]) => Self::One(only),
            Err(blocks) => Self::Many { blocks: blocks.into(), len, heap_bytes },
        };
    }
}
