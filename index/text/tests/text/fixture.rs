//! Small indexes, and searches of them.

use pilotfish_model::{Analyzer, TextOptions};
use pilotfish_text::{Collector, Document, Query, QueryError, TextIndex, Weights};

pub(crate) const ITEMS: [&str; 6] = [
    "Red kettle with a steel lid",
    "The blue kettle, the blue teapot",
    "Red teapot of fine china",
    "Steel pan: non-stick, 28cm",
    "Kettle kettle KETTLE",
    "Café crème jug",
];

/// The texts, numbered from 1.
pub(crate) fn index_of(texts: &[&str]) -> TextIndex {
    let mut index = TextIndex::default();
    (1..).zip(texts).for_each(|(id, text)| index.put(id, &Document::new(Analyzer::Standard, text)));
    index
}

pub(crate) fn parse(text: &str) -> Result<Query, QueryError> {
    Query::parse(TextOptions::default(), text)
}

pub(crate) fn weights(index: &TextIndex, query: Query) -> Weights {
    let statistics = index.statistics(&query);
    Weights::new(query, &statistics)
}

/// The best documents, by score and then by number.
pub(crate) struct Top {
    pub(crate) limit: usize,
    pub(crate) found: Vec<(u32, f32)>,
}

impl Collector for Top {
    fn threshold(&self) -> f32 {
        self.found.get(self.limit - 1).map_or(0.0, |last| last.1)
    }

    fn limit(&self) -> usize {
        self.limit
    }

    fn accepts(&mut self, _: u32) -> bool {
        true
    }

    fn collect(&mut self, document: u32, score: f32) {
        let at = self.found.partition_point(|it| (it.1, document) > (score, it.0));
        self.found.insert(at, (document, score));
        self.found.truncate(self.limit);
    }
}

pub(crate) fn search(index: &TextIndex, query: Query, limit: usize) -> Vec<(u32, f32)> {
    let mut top = Top { limit, found: Vec::new() };
    weights(index, query).search(index, 0..1 << 15, &mut top);
    top.found
}

pub(crate) fn ids(index: &TextIndex, text: &str) -> Vec<u32> {
    let mut ids = Vec::from_iter(search(index, parse(text).unwrap(), 99).iter().map(|it| it.0));
    ids.sort_unstable();
    ids
}
