//! A model of a table's CDC log and its stream sets.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use pilotfish_model::{Projection, Timestamp, token};
use pilotfish_read::{Entry, StreamId};

use super::table::{ELEMENTS, Key, Mutation, collection, wire};

/// The wire bytes of each column of a row.
pub(super) type WireRow = Vec<Option<Vec<u8>>>;

/// What one row of the log says: its operation, key, cells and TTL.
type Part<'a> = (i8, Key, &'a [(&'static str, Option<i32>)], Option<u32>);

pub(super) struct Log {
    /// The streams of each set, in token order, under the time from which it is in force.
    pub(super) sets: BTreeMap<Timestamp, Vec<StreamId>>,
    /// Each stream's entries, with the time from which reads show them.
    entries: BTreeMap<StreamId, BTreeMap<Entry, (Timestamp, Mutation)>>,
    latest: Timestamp,
    serial: u64,
}

impl Log {
    pub(super) fn new() -> Self {
        let mut log = Self {
            sets: BTreeMap::new(),
            entries: BTreeMap::new(),
            latest: Timestamp(0),
            serial: 0,
        };
        log.open_set(4, Timestamp(0));
        log
    }

    /// Opens a set of this many streams, as soon after `now` as no entry contradicts.
    pub(super) fn open_set(&mut self, streams: u32, now: Timestamp) {
        let number = self.sets.len() as u128;
        let stream = |at: u32| {
            let last_token =
                i128::from(i64::MIN) + (1 << 64) * i128::from(at + 1) / i128::from(streams) - 1;
            ((last_token as u128) << 64 | number).to_be_bytes()
        };
        self.latest = self.latest.max(now) + Duration::from_millis(1);
        self.sets.insert(self.latest, (0..streams).map(stream).collect());
    }

    /// Logs a mutation stamped `at`, which reads show from `visible` on.
    pub(super) fn append(&mut self, mutation: Mutation, at: Timestamp, visible: Timestamp) {
        let token = token([&mutation.partition().to_be_bytes()[..]]);
        let (_, streams) = self.sets.range(..=at).next_back().unwrap();
        let stream =
            *streams.iter().find(|id| (u128::from_be_bytes(**id) >> 64) as i64 >= token).unwrap();
        (self.serial, self.latest) = (self.serial + 1, self.latest.max(at));
        self.entries
            .entry(stream)
            .or_default()
            .insert(Entry::at(stream, at, self.serial), (visible, mutation));
    }

    /// The entries that reads show `now`, a stream at a time and each in order.
    pub(super) fn window(
        &self,
        streams: &[StreamId],
        window: &Range<Timestamp>,
        now: Timestamp,
    ) -> Vec<Entry> {
        let of_stream = |stream: &StreamId| {
            let from = Entry::at(*stream, window.start, 0);
            let entries = self.entries.get(stream).into_iter().flat_map(move |it| it.range(from..));
            let entries = entries.take_while(|(entry, _)| entry.timestamp() < window.end);
            entries.filter(move |(_, (visible, _))| *visible <= now).map(|(entry, _)| *entry)
        };
        streams.iter().flat_map(of_stream).collect()
    }

    /// An entry's rows, laid out as a read of the log gives them.
    pub(super) fn rows(&self, entry: Entry, projection: &Projection) -> Vec<WireRow> {
        let (_, mutation) = &self.entries[&entry.stream][&entry];
        let bare = |operation, key| (operation, key, &[][..], None);
        let parts: Vec<Part<'_>> = match *mutation {
            // A row has one TTL, and a delete has none.
            Mutation::Write { key, ref cells, ttl: ttl @ Some(_) }
                if cells.ends_with(&[("t", None)]) =>
            {
                let (written, cleared) = cells.split_at(cells.len() - 1);
                vec![(1, key, written, ttl), (1, key, cleared, None)]
            }
            Mutation::Write { key, ref cells, ttl } => vec![(1, key, cells, ttl)],
            Mutation::DeleteRow(p, c) => vec![bare(3, (p, Some(c)))],
            Mutation::DeletePartition(p) => vec![bare(4, (p, None))],
            Mutation::DeleteRange(p, Range { start, end }) => {
                vec![bare(5, (p, Some(start))), bare(8, (p, Some(end)))]
            }
        };
        let row = |(number, &(operation, (p, c), cells, ttl)): (usize, &Part<'_>)| {
            let mut row: WireRow = vec![
                Some(entry.stream.into()),
                Some(entry.time().into()),
                Some((number as i32).to_be_bytes().into()),
                (number + 1 == parts.len()).then(|| vec![1]),
                Some(operation.to_be_bytes().into()),
                Option::map(ttl, |ttl: u32| i64::from(ttl).to_be_bytes().into()),
                Some(wire("p", p)),
                c.map(|c| wire("c", c)),
            ];
            for (_, column) in &projection.columns {
                let value =
                    cells.iter().find(|(name, _)| *name == column.name).map(|(_, value)| *value);
                let is_deleted = (value == Some(None)).then(|| vec![1]);
                let elements = |is_added: bool| {
                    let is_it = |it| {
                        cells.iter().any(|(name, value)| *name == it && value.is_some() == is_added)
                    };
                    collection(
                        (0..)
                            .zip(ELEMENTS)
                            .filter(|(_, it)| is_it(*it))
                            .map(|(it, _)| Some(wire("t", it))),
                    )
                };
                match &*column.name {
                    "t" => row.extend([elements(true), is_deleted, elements(false)]),
                    name => row.extend([value.flatten().map(|it| wire(name, it)), is_deleted]),
                }
            }
            row
        };
        parts.iter().enumerate().map(row).collect()
    }
}
