//! The sample in `examples/sample/`, carried inside the binary.

use anyhow::Context;
use half::f16;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(crate) const DIMENSIONS: usize = 384;

const ROWS: &str = include_str!("../examples/sample/rows.jsonl");
const QUERIES: &str = include_str!("../examples/sample/queries.jsonl");
const VECTORS: &[u8] = include_bytes!("../examples/sample/vectors.npy");

/// A dictionary entry, with the embedding of its name and definition.
#[derive(Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: i32,
    pub(crate) name: String,
    pub(crate) definition: String,
    pub(crate) category: String,
    #[serde(skip)]
    pub(crate) vector: Vec<f32>,
}

/// A phrase, embedded by the same model.
#[derive(Deserialize)]
pub(crate) struct Phrase {
    pub(crate) text: String,
    pub(crate) vector: Vec<f32>,
}

pub(crate) fn entries() -> serde_json::Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = lines(ROWS)?;
    // The file is a header, then the rows as little-endian half floats.
    let vectors = VECTORS.rchunks_exact(DIMENSIONS * size_of::<f16>());
    for (entry, bytes) in entries.iter_mut().rev().zip(vectors) {
        entry.vector =
            bytes.as_chunks().0.iter().map(|&two| f16::from_le_bytes(two).into()).collect();
    }
    Ok(entries)
}

pub(crate) fn phrase(text: &str) -> anyhow::Result<Phrase> {
    let found = lines::<Phrase>(QUERIES)?.into_iter().find(|phrase| phrase.text == text);
    found.with_context(|| format!("the sample has no embedding of {text:?}"))
}

fn lines<T: DeserializeOwned>(text: &str) -> serde_json::Result<Vec<T>> {
    text.lines().map(serde_json::from_str).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_entry_gets_its_own_vector() {
        let query = phrase("a tool for cutting wood").unwrap().vector;
        let score =
            |entry: &Entry| entry.vector.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>();
        let nearest = entries().unwrap().into_iter().max_by(|a, b| score(a).total_cmp(&score(b)));
        assert_eq!(nearest.unwrap().id, 3244, "the first of its `nearest` in queries.jsonl");
    }
}
