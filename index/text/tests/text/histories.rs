//! After any puts and removals, scores and rankings are those of a plain BM25 over the texts.

use std::collections::BTreeMap;

use pilotfish_model::Analyzer;
use pilotfish_text::{Document, TextIndex};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::fixture::{Top, parse, search, weights};

type Texts = BTreeMap<u32, Vec<u8>>;

/// A word's number. The lowest are the commonest.
fn word(random: &mut StdRng) -> u8 {
    (random.random_range(0.0..5.5_f32).exp() - 1.0) as u8
}

fn spell(words: &[u8]) -> String {
    Vec::from_iter(words.iter().map(|word| format!("w{word}"))).join(" ")
}

enum Query {
    Phrase(Vec<u8>, u8),
    Any(Vec<Query>),
    All(Vec<Query>),
    Without(Box<[Query; 2]>),
}

impl Query {
    fn random(random: &mut StdRng, depth: u32) -> Self {
        let parts = |random: &mut StdRng, most| {
            let count = random.random_range(2..=most);
            Vec::from_iter((0..count).map(|_| Self::random(random, depth - 1)))
        };
        // Each boost is another, so that no clause is dropped as a repeat.
        match random.random_range(0..if depth == 0 { 6 } else { 12 }) {
            0..5 => Self::Phrase(vec![word(random)], random.random_range(1..=255)),
            5 => {
                Self::Phrase(vec![word(random) / 8, word(random) / 8], random.random_range(1..=255))
            }
            6..10 => Self::Any(parts(random, 6)),
            10 => Self::All(parts(random, 2)),
            _ => Self::Without([(); 2].map(|()| Self::random(random, depth - 1)).into()),
        }
    }

    fn text(&self) -> String {
        let join = |parts: &[Self], with| {
            format!("({})", Vec::from_iter(parts.iter().map(Self::text)).join(with))
        };
        match self {
            Self::Phrase(words, boost) => format!("\"{}\"^1.{boost:03}", spell(words)),
            Self::Any(parts) => join(parts, " "),
            Self::All(parts) => join(parts, " AND "),
            Self::Without(parts) => join(&**parts, " NOT "),
        }
    }

    fn score(&self, text: &[u8], idf: &[f64], mean_length: f64) -> Option<f64> {
        let score = |part: &Self| part.score(text, idf, mean_length);
        match self {
            Self::Phrase(words, boost) => {
                let count = text.windows(words.len()).filter(|it| it == words).count() as f64;
                let weight: f64 = words.iter().map(|word| idf[*word as usize]).sum();
                let norm = 1.2 * (0.25 + 0.75 * text.len() as f64 / mean_length);
                (count > 0.0).then(|| {
                    (1.0 + f64::from(*boost) / 1000.0) * weight * count * 2.2 / (count + norm)
                })
            }
            Self::Any(parts) => parts.iter().filter_map(score).reduce(|sum, it| sum + it),
            Self::All(parts) => parts.iter().map(score).sum(),
            Self::Without(parts) => score(&parts[0]).filter(|_| score(&parts[1]).is_none()),
        }
    }
}

fn check(index: &TextIndex, texts: &Texts, random: &mut StdRng) {
    let (all, mut having) = (texts.len() as f64, [0.0_f64; 256]);
    for text in texts.values() {
        let distinct = text.iter().enumerate().filter(|(at, it)| !text[..*at].contains(it));
        distinct.for_each(|(_, word)| having[*word as usize] += 1.0);
    }
    let idf = having.map(|having| ((all - having + 0.5) / (having + 0.5)).ln_1p());
    let mean_length = texts.values().map(Vec::len).sum::<usize>() as f64 / all;
    for depth in [0, 1, 1, 1, 1, 1, 2, 2] {
        let (query, limit) =
            (Query::random(random, depth), [1, 10, 100][random.random_range(0..3)]);
        let score = |id| query.score(&texts[id], &idf, mean_length);
        let mut best = Vec::from_iter(texts.keys().filter_map(score));
        best.sort_by(|one, other| other.total_cmp(one));
        best.truncate(limit);

        let (text, is_near) =
            (query.text(), |it: f32, wanted: f64| (f64::from(it) / wanted - 1.0).abs() < 1e-5);
        let found = search(index, parse(&text).unwrap(), limit);
        assert_eq!(found.len(), best.len(), "{text}");
        for ((id, found), wanted) in found.iter().zip(best) {
            assert!(
                is_near(*found, wanted)
                    && is_near(*found, query.score(&texts[id], &idf, mean_length).unwrap()),
                "{text}"
            );
        }
        // To the last bit and the last tie, or pages and shards would not fit together.
        let mut one_by_one = Top { limit, found: Vec::new() };
        weights(index, parse(&text).unwrap()).search_among(
            index,
            texts.keys().copied(),
            &mut one_by_one,
        );
        assert_eq!(found, one_by_one.found, "{text}");
    }
}

#[test]
fn scores_and_rankings_are_those_of_a_plain_bm25_after_any_history() {
    for (seed, span) in [(1, 30), (2, 700), (3, 7000), (4, 15_000)] {
        let (mut index, mut texts, mut random) =
            (TextIndex::default(), Texts::new(), StdRng::seed_from_u64(seed));
        let mut full = 0;
        // In order, then churn, then mostly removals.
        for step in 0..3 * span {
            let id = if step < span { step } else { random.random_range(0..span) };
            if random.random_bool([0.05, 0.3, 0.9][(step / span) as usize]) {
                index.remove(id);
                texts.remove(&id);
            } else {
                let length = if random.random_bool(0.02) { 90 } else { random.random_range(0..12) };
                texts.insert(id, (0..length).map(|_| word(&mut random)).collect());
                let document = Document::new(Analyzer::Simple, &spell(&texts[&id]));
                index.put(id, &document);
                assert_eq!(index.document(id), Some(document));
            }
            if step % (span / 3) == span / 3 - 1 {
                check(&index, &texts, &mut random);
                full = full.max(index.memory_bytes());
            }
        }
        texts.into_keys().for_each(|id| index.remove(id));
        assert!(index.memory_bytes() < full / 3, "{} of {full}", index.memory_bytes());
    }
}
