//! A place in one term's postings, which only moves forwards.

use std::ops::Range;

use crate::block::{BLOCK, Block, Unpacked};

pub(crate) struct Cursor<'a> {
    /// The first is the current one.
    pub(crate) blocks: &'a [Block],
    /// Empty until the current block is needed.
    unpacked: Unpacked,
    has_repeats: bool,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub(crate) fn new(blocks: &'a [Block]) -> Self {
        Self { blocks, unpacked: Unpacked::EMPTY, has_repeats: false }
    }

    /// Passes over lower numbers, without unpacking. The next document is none before the one returned.
    #[inline]
    pub(crate) fn advance(&mut self, number: u32) -> Option<u32> {
        let first = self.block_of(number)?.first;
        Some(match self.unpacked.len {
            0 => first.max(number),
            _ => self.unpacked.documents[self.position(number)],
        })
    }

    /// Visits the postings of these documents, with at least as many repeats as are wanted of
    /// their block, if any are.
    #[inline]
    pub(crate) fn read(
        &mut self,
        Range { start, end }: Range<u32>,
        wanted: impl Fn(&Block) -> Option<u32>,
        mut visit: impl FnMut(u32, u32),
    ) {
        while let Some(block) = self.block_of(start).filter(|it| it.first < end) {
            if let Some(fewest) = wanted(block) {
                self.unpack(true);
                let from = if block.first < start { self.position(start) } else { 0 };
                let to = if block.last < end { self.unpacked.len } else { self.position(end) };
                let Unpacked { documents, repeats, .. } = &self.unpacked;
                if fewest == 0 {
                    let postings = documents[from..to].iter().zip(&repeats[from..to]);
                    postings.for_each(|(document, repeats)| visit(*document, repeats + 1));
                } else {
                    // Listed first, since a branch for each would often be mispredicted.
                    let (mut listed, mut count) = ([0_u8; BLOCK], 0);
                    for (at, repeats) in repeats[..to].iter().enumerate().skip(from) {
                        listed[count % BLOCK] = at as u8;
                        count += usize::from(*repeats >= fewest);
                    }
                    let listed = listed[..count].iter().map(|at| usize::from(*at) % BLOCK);
                    listed.for_each(|at| visit(documents[at], repeats[at] + 1));
                }
            }
            if block.last >= end {
                return;
            }
            self.next_block();
        }
    }

    /// How often a document has the term, if it does.
    #[inline]
    pub(crate) fn count_in(&mut self, document: u32) -> Option<u32> {
        self.block_of(document).filter(|block| block.first <= document)?;
        self.unpack(false);
        let at = self.position(document);
        (self.unpacked.documents[at] == document).then(|| {
            self.unpack(true);
            self.unpacked.repeats[at] + 1
        })
    }

    /// Moves to the first block that reaches a number.
    #[inline]
    fn block_of(&mut self, number: u32) -> Option<&'a Block> {
        while self.blocks.first()?.last < number {
            self.next_block();
        }
        self.blocks.first()
    }

    fn next_block(&mut self) {
        self.blocks = &self.blocks[1..];
        (self.unpacked.len, self.has_repeats) = (0, false);
    }

    /// Where the unpacked block reaches a number. A search of fixed length has no branch to mispredict.
    #[inline]
    fn position(&self, number: u32) -> usize {
        self.unpacked.documents.partition_point(|it| *it < number)
    }

    #[inline]
    fn unpack(&mut self, needs_repeats: bool) {
        if self.unpacked.len == 0 {
            self.blocks[0].unpack_documents(&mut self.unpacked);
        }
        if needs_repeats && !std::mem::replace(&mut self.has_repeats, true) {
            self.blocks[0].unpack_repeats(&mut self.unpacked);
        }
    }
}
