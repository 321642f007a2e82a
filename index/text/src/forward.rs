//! Each document's terms in order: the forward index.
//!
//! It tells a removal which postings to edit, and takes the place of positions in the postings.

use integer_encoding::VarInt;
use pilotfish_model::heap;

use crate::dictionary::TermId;

/// So many documents share an allocation, whose own cost would exceed that of a short one.
const PAGE: usize = 16;

#[derive(Default)]
pub(crate) struct Forward {
    pages: Vec<Page>,
    heap_bytes: usize,
}

#[derive(Default)]
struct Page {
    /// A varint for each position: zero for a stop word, or one more than the term's number.
    bytes: Box<[u8]>,
    ends: [u32; PAGE],
}

impl Page {
    fn span(&self, at: usize) -> std::ops::Range<usize> {
        at.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[at] as usize
    }
}

impl Forward {
    /// The term at each position. A document that is not held has none.
    pub(crate) fn get(&self, document: u32) -> impl Iterator<Item = Option<TermId>> {
        let page = self.pages.get(document as usize / PAGE);
        let mut rest =
            page.map_or(&[][..], |page| &page.bytes[page.span(document as usize % PAGE)]);
        std::iter::from_fn(move || {
            // Nearly all take one byte or two, and which of those cannot be predicted.
            let (code, length) = match *rest {
                [low, high, ..] if low & high < 0x80 => {
                    let has_two = u32::from(low >> 7);
                    (u32::from(low & 0x7f) | (has_two * u32::from(high)) << 7, 1 + has_two as usize)
                }
                _ => u32::decode_var(rest)?,
            };
            rest = &rest[length..];
            Some(code.checked_sub(1))
        })
    }

    pub(crate) fn set(&mut self, document: u32, terms: &[Option<TermId>]) {
        let (number, at) = (document as usize / PAGE, document as usize % PAGE);
        self.pages.resize_with(self.pages.len().max(number + 1), Page::default);
        let page = &mut self.pages[number];
        let (old, mut bytes) =
            (page.span(at), Vec::with_capacity(page.bytes.len() + 3 * terms.len()));
        bytes.extend_from_slice(&page.bytes[..old.start]);
        for term in terms {
            let mut code = [0; 5];
            let length = term.map_or(0, |id| id + 1).encode_var(&mut code);
            bytes.extend_from_slice(&code[..length]);
        }
        let growth = (bytes.len() as u32).wrapping_sub(old.end as u32);
        bytes.extend_from_slice(&page.bytes[old.end..]);
        page.ends[at..].iter_mut().for_each(|end| *end = end.wrapping_add(growth));
        self.heap_bytes -= heap::allocated(page.bytes.len());
        self.heap_bytes += heap::allocated(bytes.len());
        page.bytes = bytes[..].into();
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        heap::of_vec(&self.pages) + self.heap_bytes
    }
}
