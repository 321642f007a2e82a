//! What BM25 needs to know of a shard, or of all, as it travels between nodes: the number of documents,
//! their total length, and the document frequency of each of the query's terms, with commas between.

use pilotfish_store::{Query, Statistics};

pub(crate) fn write(Statistics { documents, total_length, frequencies }: &Statistics) -> String {
    let numbers = [documents, total_length].into_iter().chain(frequencies);
    numbers.map(u64::to_string).collect::<Vec<_>>().join(",")
}

pub(crate) fn read(text: &[u8]) -> Option<Statistics> {
    let mut numbers = str::from_utf8(text).ok()?.split(',').map(|number| number.parse().ok());
    let (documents, total_length) = (numbers.next()??, numbers.next()??);
    let frequencies = numbers.take(Query::MAX_TERMS).collect::<Option<_>>()?;
    Some(Statistics { documents, total_length, frequencies })
}
