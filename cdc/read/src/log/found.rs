//! What a read of the log reports, besides the changes that it delivers.

use std::ops::AddAssign;

use pilotfish_model::Timestamp;

use crate::database::ReadError;
use crate::entry::{Entry, StreamId};

/// What a read of the log came across.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The streams from which it delivered entries, each with how many. One may be listed again.
    pub written: Vec<(StreamId, usize)>,
    /// How many rows it met that had been delivered before.
    pub known: usize,
    /// The latest timestamp among the entries that it delivered.
    pub latest: Option<Timestamp>,
    /// How many partitions its statements named.
    pub reads: usize,
}

impl Found {
    /// How many entries it delivered.
    pub fn delivered(&self) -> usize {
        self.written.iter().map(|(_, entries)| entries).sum()
    }

    pub(super) fn add_entries(&mut self, entries: &[(Entry, u32)]) {
        let of_streams = entries.chunk_by(|(one, _), (other, _)| one.stream == other.stream);
        self.written.extend(of_streams.map(|entries| (entries[0].0.stream, entries.len())));
        self.latest = self.latest.max(entries.iter().map(|(entry, _)| entry.timestamp()).max());
    }
}

impl AddAssign for Found {
    fn add_assign(&mut self, other: Self) {
        self.written.extend(other.written);
        self.known += other.known;
        self.latest = self.latest.max(other.latest);
        self.reads += other.reads;
    }
}

/// Rows of the log that were skipped, because they make no sense. What they stood for is unknown.
#[derive(Debug)]
pub struct MalformedRows {
    /// How many there were.
    pub count: u64,
    /// What was wrong with the first.
    pub cause: ReadError,
}
