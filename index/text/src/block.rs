//! Up to 128 postings of one term, bit-packed.

use bitpacking::{BitPacker, BitPacker4x};
use pilotfish_model::SmallBytes;

/// The most postings in a block.
pub(crate) const BLOCK: usize = BitPacker4x::BLOCK_LEN;

/// A document's number, and how often it has a term.
pub(crate) type Posting = (u32, u32);

/// What bounds the scores of some postings, whatever the mean length of documents comes to be.
///
/// Documents that have the term once are bounded apart from the rest. Together, a short one of them
/// and a long one that repeats it would give a bound that neither comes near.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Impact {
    /// The least length of a document that has the term once.
    pub(crate) least_length: u16,
    /// From some thousands on, a greater count changes a score by less than rounding does.
    pub(crate) most_count: u16,
    /// The least of a document's length over its count of the term, where that is more than one.
    pub(crate) least_ratio: f32,
}

impl Impact {
    /// That of no postings.
    pub(crate) const NONE: Self =
        Self { least_length: u16::MAX, most_count: 1, least_ratio: f32::MAX };

    pub(crate) fn with(self, (document, count): Posting, lengths: &[u32]) -> Self {
        let (length, short) = (lengths[document as usize], |it| u16::try_from(it).unwrap_or(!0));
        match count {
            1 => Self { least_length: self.least_length.min(short(length)), ..self },
            _ => Self {
                most_count: self.most_count.max(short(count)),
                least_ratio: self.least_ratio.min(length as f32 / count as f32),
                ..self
            },
        }
    }

    /// Whether the bounds may be tighter without this one of their postings.
    pub(crate) fn is_set_by(self, posting: Posting, lengths: &[u32]) -> bool {
        let own = Self::NONE.with(posting, lengths);
        match posting.1 {
            1 => own.least_length == self.least_length,
            _ => own.least_ratio == self.least_ratio || own.most_count == self.most_count,
        }
    }
}

pub(crate) struct Block {
    pub(crate) first: u32,
    pub(crate) last: u32,
    pub(crate) impact: Impact,
    /// The number of postings, the bits in a gap and in a count, the length of the gaps in two bytes,
    /// the gaps between documents, and each count less one. Both are packed as if zeros filled the
    /// block, and then cut short of their last zero bytes.
    bytes: SmallBytes,
}

const HEADER: usize = 5;

/// A block's postings, ascending by document.
pub(crate) struct Unpacked {
    pub(crate) len: usize,
    /// As unpacked, the last one is repeated to the end.
    pub(crate) documents: [u32; BLOCK],
    /// Each count less one.
    pub(crate) repeats: [u32; BLOCK],
}

impl Block {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bytes[0].into()
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.bytes.heap_bytes()
    }

    pub(crate) fn unpack(&self) -> Unpacked {
        let mut all = Unpacked::EMPTY;
        self.unpack_documents(&mut all);
        self.unpack_repeats(&mut all);
        all
    }

    pub(crate) fn unpack_documents(&self, into: &mut Unpacked) {
        into.len = self.len();
        let (first, bits) = (self.first, self.bytes[1]);
        padded(self.parts().0, bits, |gaps| {
            BitPacker4x::new().decompress_sorted(first, gaps, &mut into.documents, bits)
        });
    }

    pub(crate) fn unpack_repeats(&self, into: &mut Unpacked) {
        let bits = self.bytes[2];
        padded(self.parts().1, bits, |it| {
            BitPacker4x::new().decompress(it, &mut into.repeats, bits)
        });
    }

    fn parts(&self) -> (&[u8], &[u8]) {
        self.bytes[HEADER..].split_at(u16::from_le_bytes([self.bytes[3], self.bytes[4]]).into())
    }
}

/// Gives `read` the bytes of a whole block of numbers, with any zeros that were cut off.
fn padded(bytes: &[u8], bits: u8, read: impl FnOnce(&[u8]) -> usize) {
    if bytes.len() >= BitPacker4x::compressed_block_size(bits) {
        read(bytes);
    } else {
        let mut all = [0; 4 * BLOCK];
        all[..bytes.len()].copy_from_slice(bytes);
        read(&all);
    }
}

impl Unpacked {
    pub(crate) const EMPTY: Self = Self { len: 0, documents: [0; _], repeats: [0; _] };

    pub(crate) fn postings(&self) -> impl Iterator<Item = Posting> {
        (0..self.len).map(|at| (self.documents[at], self.repeats[at] + 1))
    }

    /// Adds the posting of a document that has none here. If it was full, gives the last one up.
    pub(crate) fn insert(&mut self, (document, count): Posting) -> Option<Posting> {
        let at = self.documents[..self.len].partition_point(|it| *it < document);
        if at == BLOCK {
            return Some((document, count));
        }
        let overflow = (self.len == BLOCK).then(|| self.remove_at(BLOCK - 1));
        for (values, value) in [(&mut self.documents, document), (&mut self.repeats, count - 1)] {
            values.copy_within(at..self.len, at + 1);
            values[at] = value;
        }
        self.len += 1;
        overflow
    }

    pub(crate) fn remove(&mut self, document: u32) -> Option<Posting> {
        self.documents[..self.len].binary_search(&document).ok().map(|at| self.remove_at(at))
    }

    fn remove_at(&mut self, at: usize) -> Posting {
        let posting = (self.documents[at], self.repeats[at] + 1);
        self.documents.copy_within(at + 1..self.len, at);
        self.repeats.copy_within(at + 1..self.len, at);
        self.len -= 1;
        posting
    }

    /// There must be at least one posting.
    pub(crate) fn pack(mut self, impact: Impact) -> Block {
        let (first, last) = (self.documents[0], self.documents[self.len - 1]);
        self.documents[self.len..].fill(last);
        self.repeats[self.len..].fill(0);
        let (packer, mut out) = (BitPacker4x::new(), [0; HEADER + 8 * BLOCK]);
        let bits = [packer.num_bits_sorted(first, &self.documents), packer.num_bits(&self.repeats)];
        let trimmed = |bytes: &[u8]| bytes.iter().rposition(|it| *it != 0).map_or(0, |at| at + 1);

        let rest = &mut out[HEADER..];
        let gaps = packer.compress_sorted(first, &self.documents, rest, bits[0]);
        let gaps = trimmed(&rest[..gaps]);
        let repeats = packer.compress(&self.repeats, &mut rest[gaps..], bits[1]);
        let end = HEADER + gaps + trimmed(&rest[gaps..gaps + repeats]);
        let [low, high] = (gaps as u16).to_le_bytes();
        out[..HEADER].copy_from_slice(&[self.len as u8, bits[0], bits[1], low, high]);
        Block { first, last, impact, bytes: out[..end].into() }
    }
}

/// Packs from 1 to [`BLOCK`] postings.
pub(crate) fn pack(postings: &[Posting], lengths: &[u32]) -> Block {
    let mut all = Unpacked { len: postings.len(), ..Unpacked::EMPTY };
    for (at, &(document, count)) in postings.iter().enumerate() {
        (all.documents[at], all.repeats[at]) = (document, count - 1);
    }
    all.pack(postings.iter().fold(Impact::NONE, |impact, it| impact.with(*it, lengths)))
}
