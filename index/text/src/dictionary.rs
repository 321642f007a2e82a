//! The terms that some document has, each with a number and its postings.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use pilotfish_model::{Numbering, SmallBytes, heap};

use crate::postings::Postings;

/// A term's number, for as long as a document has it. Common terms come early and so get short ones.
pub(crate) type TermId = u32;

#[derive(Default)]
pub(crate) struct Dictionary {
    entries: Vec<(SmallBytes, Postings)>,
    numbering: Numbering,
    by_term: HashTable<TermId>,
    hasher: DefaultHashBuilder,
    /// What the entries' terms and postings have allocated.
    heap_bytes: usize,
}

impl Dictionary {
    pub(crate) fn find(&self, term: &[u8]) -> Option<TermId> {
        self.by_term.find(self.hasher.hash_one(term), |&id| **self.term(id) == *term).copied()
    }

    pub(crate) fn term(&self, id: TermId) -> &SmallBytes {
        &self.entries[id as usize].0
    }

    pub(crate) fn postings(&self, id: TermId) -> &Postings {
        &self.entries[id as usize].1
    }

    /// A term's number. A new term must then be given a posting.
    pub(crate) fn find_or_add(&mut self, term: &SmallBytes) -> TermId {
        self.find(term).unwrap_or_else(|| {
            let Self { entries, numbering, by_term, hasher, heap_bytes } = self;
            let id = numbering.take();
            entries.resize_with(numbering.span() as usize, Default::default);
            (entries[id as usize].0, *heap_bytes) = (term.clone(), *heap_bytes + term.heap_bytes());
            let hash = |id: &TermId| hasher.hash_one(&*entries[*id as usize].0);
            *by_term.insert_unique(hash(&id), id, hash).get()
        })
    }

    /// Changes a term's postings, and forgets the term if none is left.
    pub(crate) fn edit(&mut self, id: TermId, change: impl FnOnce(&mut Postings)) {
        let postings = &mut self.entries[id as usize].1;
        self.heap_bytes -= postings.heap_bytes();
        change(postings);
        self.heap_bytes += postings.heap_bytes();
        if postings.len() == 0 {
            self.forget(id);
        }
    }

    fn forget(&mut self, id: TermId) {
        let Self { entries, numbering, by_term, hasher, heap_bytes } = self;
        let (term, _) = std::mem::take(&mut entries[id as usize]);
        *heap_bytes -= term.heap_bytes();
        _ = by_term.find_entry(hasher.hash_one(&*term), |it| *it == id).map(|it| it.remove());
        numbering.free(id);
        entries.truncate(numbering.span() as usize);
        if entries.len() < entries.capacity() / 4 {
            entries.shrink_to_fit();
        }
        if by_term.len() < by_term.capacity() / 8 {
            by_term.shrink_to_fit(|id| hasher.hash_one(&*entries[*id as usize].0));
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        heap::of_vec(&self.entries)
            + self.by_term.allocation_size()
            + self.numbering.memory_bytes()
            + self.heap_bytes
    }
}
