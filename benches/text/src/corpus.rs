//! Documents, and queries made of their words.

use pilotfish_model::Analyzer;
use pilotfish_text::Document;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::Outcome;

const VOCABULARY: f64 = 300_000.0;

/// The commonest words of a language are stop words, so the synthetic ones begin at this rank.
const FIRST_RANK: f64 = 20.0;

pub(crate) struct Corpus(pub(crate) Vec<String>);

impl Corpus {
    pub(crate) fn read(path: &str) -> Outcome<Self> {
        Ok(Self(std::fs::read_to_string(path)?.lines().map(String::from).collect()))
    }

    /// From 10 to 150 words each, drawn by Zipf's law. One in five repeats an earlier word.
    pub(crate) fn synthetic(count: usize) -> Self {
        let mut random = StdRng::seed_from_u64(1);
        let document = |_| {
            let mut ranks: Vec<u32> = Vec::new();
            for _ in 0..(10.0 * 15_f64.powf(random.random())) as usize {
                let new = (FIRST_RANK * (VOCABULARY / FIRST_RANK).powf(random.random())) as u32;
                let earlier =
                    ranks.choose(&mut random).copied().filter(|_| random.random_bool(0.2));
                ranks.push(earlier.unwrap_or(new));
            }
            ranks.iter().map(|rank| format!("w{rank}")).collect::<Vec<_>>().join(" ")
        };
        Self((0..count).map(document).collect())
    }

    /// Each has so many different terms of one document, so common terms are as common as in use.
    pub(crate) fn queries(&self, count: usize, words: usize) -> Vec<String> {
        let mut random = StdRng::seed_from_u64(words as u64);
        let queries = (0..1000 * count).filter_map(|_| {
            let Document(terms) = Document::new(Analyzer::Standard, self.0.choose(&mut random)?);
            let mut terms: Vec<_> =
                terms.iter().flatten().map(|it| String::from_utf8_lossy(it)).collect();
            terms.sort_unstable();
            terms.dedup();
            let chosen: Vec<_> = terms.choose_multiple(&mut random, words).cloned().collect();
            (chosen.len() == words).then(|| chosen.join(" "))
        });
        queries.take(count).collect()
    }
}
