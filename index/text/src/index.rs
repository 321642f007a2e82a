//! The documents of one index, by term and by number.

use pilotfish_model::heap;

use crate::analyzer::Document;
use crate::block::Posting;
use crate::bm25::Statistics;
use crate::dictionary::{Dictionary, TermId};
use crate::forward::Forward;
use crate::query::Query;

/// The length of a document that is not held.
const ABSENT: u32 = u32::MAX;

/// Documents under numbers, which the caller keeps dense.
#[derive(Default)]
pub struct TextIndex {
    pub(crate) dictionary: Dictionary,
    pub(crate) forward: Forward,
    /// How many terms each document has, repeats included.
    pub(crate) lengths: Vec<u32>,
    documents: u64,
    total_length: u64,
}

impl TextIndex {
    /// Puts a document in place of any with its number.
    pub fn put(&mut self, number: u32, Document(terms): &Document) {
        self.remove(number);
        let id = |term: &Option<_>| term.as_ref().map(|term| self.dictionary.find_or_add(term));
        let ids: Vec<_> = terms.iter().map(id).collect();
        let length = ids.iter().flatten().count() as u32;
        self.lengths.resize(self.lengths.len().max(number as usize + 1), ABSENT);
        self.lengths[number as usize] = length;
        self.forward.set(number, &ids);
        for (id, posting) in postings(number, ids) {
            self.dictionary.edit(id, |postings| postings.insert(posting, &self.lengths));
        }
        self.documents += 1;
        self.total_length += u64::from(length);
    }

    /// Takes a document out, if it is held.
    pub fn remove(&mut self, number: u32) {
        if !self.contains(number) {
            return;
        }
        for (id, _) in postings(number, self.forward.get(number)) {
            self.dictionary.edit(id, |postings| postings.remove(number, &self.lengths));
        }
        self.forward.set(number, &[]);
        self.documents -= 1;
        self.total_length -=
            u64::from(std::mem::replace(&mut self.lengths[number as usize], ABSENT));
    }

    /// Whether a document has this number.
    pub fn contains(&self, number: u32) -> bool {
        self.lengths.get(number as usize).is_some_and(|length| *length != ABSENT)
    }

    /// The document that was put under this number.
    pub fn document(&self, number: u32) -> Option<Document> {
        let term = |id: Option<TermId>| id.map(|id| self.dictionary.term(id).clone());
        self.contains(number).then(|| Document(self.forward.get(number).map(term).collect()))
    }

    /// What this index adds to the statistics that a query is scored by.
    pub fn statistics(&self, query: &Query) -> Statistics {
        let frequency = |id| self.dictionary.postings(id).len() as u64;
        let terms = query.terms.iter().map(|term| self.dictionary.find(term));
        Statistics {
            documents: self.documents,
            total_length: self.total_length,
            frequencies: terms.map(|id| id.map_or(0, frequency)).collect(),
        }
    }

    /// The resident memory.
    pub fn memory_bytes(&self) -> usize {
        self.dictionary.memory_bytes() + self.forward.memory_bytes() + heap::of_vec(&self.lengths)
    }
}

/// A document's posting for each of its terms.
fn postings(
    number: u32,
    terms: impl IntoIterator<Item = Option<TermId>>,
) -> Vec<(TermId, Posting)> {
    let mut ids: Vec<_> = terms.into_iter().flatten().collect();
    ids.sort_unstable();
    ids.chunk_by(PartialEq::eq).map(|same| (same[0], (number, same.len() as u32))).collect()
}
