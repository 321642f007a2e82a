//! Reading the CDC log.
//!
//! The log is ordered by each write's own timestamp, and nothing records when it arrived. So an
//! entry can appear behind any cursor, and windows must be read more than once. The reader
//! remembers which entries it has delivered, so that a second look costs only their names.

mod decode;
mod entry;
mod streams;

use std::collections::BTreeSet;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use pilotfish_model::{Change, IndexDefinition, Timestamp};
use scylla::response::PagingState;
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;

use self::decode::{LogRow, decode};
use self::entry::{Entry, StreamId, least_time};
use self::streams::Streams;
use crate::db::Page;
use crate::tokens::token;
use crate::wire::{self, Columns};
use crate::{Db, ReadError, TokenRange, statements};

/// Statements in flight for one window.
const PARALLELISM: usize = 8;

/// Small, so that a long look back does not hold up the polls that share the connection.
const NAMES_PAGE: i32 = 2000;

/// What a read of the log came across.
#[derive(Clone, Copy, Debug, Default)]
pub struct Found {
    /// Entries that it delivered.
    pub new: usize,
    /// Rows that had been delivered before.
    pub known: usize,
    /// The latest timestamp among the new entries.
    pub latest: Option<Timestamp>,
}

impl AddAssign for Found {
    fn add_assign(&mut self, other: Self) {
        self.new += other.new;
        self.known += other.known;
        self.latest = self.latest.max(other.latest);
    }
}

/// Takes changes from the log.
pub trait Sink: Sync {
    /// Once this returns, the changes will not be delivered again. It may wait, to slow the reader.
    fn deliver(&self, changes: Vec<Change>) -> impl Future<Output = ()> + Send;
}

/// Reads the log of one index's table. Its methods may run at the same time.
pub struct LogReader {
    db: Db,
    index: Arc<IndexDefinition>,
    range: TokenRange,
    streams: Streams,
    window: PreparedStatement,
    names: PreparedStatement,
    entries: PreparedStatement,
    delivered: Mutex<BTreeSet<Entry>>,
}

impl LogReader {
    /// Prepares the statements, and finds the streams that take writes from `range`. Only the
    /// changes of partitions in that range are delivered.
    pub async fn new(
        db: Db,
        index: Arc<IndexDefinition>,
        range: TokenRange,
    ) -> Result<Self, ReadError> {
        let mut window = db.prepare(&statements::log_window(&index)).await?;
        let mut entries = db.prepare(&statements::log_entries(&index)).await?;
        let mut names = db.prepare(&statements::log_names(&index)).await?;
        window.set_page_size(wire::page_size(index.options.dimensions));
        entries.set_page_size(window.get_page_size());
        names.set_page_size(NAMES_PAGE);
        let streams = Streams::new(db.clone(), index.table.clone(), range).await?;
        Ok(Self { db, index, range, streams, window, names, entries, delivered: Mutex::default() })
    }

    /// Learns of new stream sets. Windows after the time returned must be read again.
    pub async fn refresh_streams(&self) -> Result<Option<Timestamp>, ReadError> {
        self.streams.refresh().await
    }

    /// Delivers the window's new entries. For a window that is mostly new.
    pub async fn read(
        &self,
        window: Range<Timestamp>,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        let (from, to) = (least_time(window.start), least_time(window.end));
        self.in_groups(&window, |group| self.deliver(&self.window, (group, from, to), sink)).await
    }

    /// The same for a window that has been read before: only new entries are fetched whole.
    pub async fn sweep(
        &self,
        window: Range<Timestamp>,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        self.in_groups(&window, |group| self.sweep_group(group, window.clone(), Some(sink))).await
    }

    /// Takes the entries now in the window for delivered, because a scan will show their effect.
    pub async fn skip(&self, window: Range<Timestamp>) -> Result<Found, ReadError> {
        self.in_groups(&window, |group| self.sweep_group(group, window.clone(), None::<&Nowhere>))
            .await
    }

    /// Forgets the entries stamped before `at`, where no window will reach again.
    pub fn forget_before(&self, at: Timestamp) {
        let mut delivered = self.delivered.lock();
        let kept = delivered.split_off(&Entry::first_at(at));
        let forgotten = std::mem::replace(&mut *delivered, kept);
        drop((delivered, forgotten));
    }

    async fn in_groups<F: Future<Output = Result<Found, ReadError>>>(
        &self,
        window: &Range<Timestamp>,
        read: impl Fn(Vec<StreamId>) -> F,
    ) -> Result<Found, ReadError> {
        let groups = if window.is_empty() { Vec::new() } else { self.streams.groups(window) };
        self.db.count_stream_reads(groups.iter().map(Vec::len).sum());
        in_parallel(groups, read).await
    }

    async fn sweep_group(
        &self,
        group: Vec<StreamId>,
        window: Range<Timestamp>,
        sink: Option<&impl Sink>,
    ) -> Result<Found, ReadError> {
        let values = (group, least_time(window.start), least_time(window.end));
        let mut found = Found::default();
        let mut next = Some(PagingState::start());
        while let Some(from) = next {
            let page = self.db.page(&self.names, &values, from).await?;
            let (new, known) = self.undelivered(&page)?;
            found.known += known;
            match sink {
                Some(sink) => found += self.fetch(&new, sink).await?,
                None => self.delivered.lock().extend(new),
            }
            next = page.next;
        }
        Ok(found)
    }

    /// The entries named that have not been delivered, and how many others there are.
    fn undelivered(&self, names: &Page) -> Result<(Vec<Entry>, usize), ReadError> {
        let entries = names.rows()?.map(|row| Entry::read(&mut Columns(row?)));
        let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
        entries.dedup();
        let named = entries.len();
        let delivered = self.delivered.lock();
        entries.retain(|entry| !delivered.contains(entry));
        let known = named - entries.len();
        Ok((entries, known))
    }

    async fn fetch(&self, entries: &[Entry], sink: &impl Sink) -> Result<Found, ReadError> {
        let of_streams = entries.chunk_by(|one, other| one.stream == other.stream);
        let requests: Vec<(StreamId, Vec<_>)> = (of_streams)
            .flat_map(|entries| entries.chunks(statements::MOST_IN))
            .map(|chunk| (chunk[0].stream, chunk.iter().map(|entry| entry.time()).collect()))
            .collect();
        self.db.count_stream_reads(requests.len());
        in_parallel(requests, |values| self.deliver(&self.entries, values, sink)).await
    }

    async fn deliver(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        let mut found = Found::default();
        let mut gathered = Vec::new();
        let mut next = Some(PagingState::start());
        while let Some(from) = next {
            let page = self.db.page(statement, &values, from).await?;
            found.known += self.gather(&page, &mut gathered)?;
            next = page.next;
            // The last entry may go on in the next page, even between the bounds of a range.
            let unfinished = gathered.pop_if(|(_, rows)| next.is_some() && !is_whole(rows));

            let (mut changes, mut whole) = (Vec::new(), Vec::new());
            for (entry, rows) in gathered.drain(..) {
                whole.extend(is_whole(&rows).then_some(entry));
                decode(rows, entry.timestamp(), self.index.partition_key_length(), &mut changes);
            }
            gathered.extend(unfinished);
            changes.retain(|change| self.is_in_range(change));
            if !changes.is_empty() {
                sink.deliver(changes).await;
            }
            let latest = whole.iter().map(|entry| entry.timestamp()).max();
            found += Found { new: whole.len(), known: 0, latest };
            self.delivered.lock().extend(whole);
        }
        Ok(found)
    }

    /// A stream at either end of the range also takes writes from beyond it.
    fn is_in_range(&self, change: &Change) -> bool {
        let partition_key = change.key.values().take(self.index.partition_key_length());
        self.range == TokenRange::ALL || self.range.contains(token(partition_key))
    }

    /// Sorts a page's rows into their entries. Returns how many it left out as delivered.
    fn gather(
        &self,
        page: &Page,
        into: &mut Vec<(Entry, Vec<LogRow>)>,
    ) -> Result<usize, ReadError> {
        let mut known = 0;
        for row in page.rows()? {
            let mut columns = Columns(row?);
            let entry = Entry::read(&mut columns)?;
            if self.delivered.lock().contains(&entry) {
                known += 1;
                continue;
            }
            let row = LogRow::read(columns, &self.index)?;
            match into.last_mut() {
                Some((last, rows)) if *last == entry => rows.push(row),
                _ => into.push((entry, vec![row])),
            }
        }
        Ok(known)
    }
}

fn is_whole(rows: &[LogRow]) -> bool {
    rows.last().is_some_and(|last| last.is_last && last.sequence as usize == rows.len() - 1)
}

async fn in_parallel<T, F: Future<Output = Result<Found, ReadError>>>(
    requests: Vec<T>,
    read: impl Fn(T) -> F,
) -> Result<Found, ReadError> {
    let mut reads = stream::iter(requests).map(read).buffer_unordered(PARALLELISM);
    let mut found = Found::default();
    while let Some(more) = reads.try_next().await? {
        found += more;
    }
    Ok(found)
}

/// Gives a type to the sink that [`LogReader::skip`] does not have.
enum Nowhere {}

impl Sink for Nowhere {
    async fn deliver(&self, _: Vec<Change>) {}
}
