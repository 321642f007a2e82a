//! Reading the CDC log.
//!
//! The log is ordered by each write's own timestamp, and nothing records when it arrived. So an
//! entry can appear behind any cursor, and windows must be read more than once. The reader
//! remembers which entries it has delivered, so that a second look costs only their names.

mod decode;
mod delivered;
mod elements;
mod page_limit;
mod streams;

use std::ops::{AddAssign, Range};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use pilotfish_model::{Action, Change, PrimaryKey, Projection, Timestamp, token};
use tokio_util::task::AbortOnDropHandle;

use self::decode::{LogRow, decode};
use self::delivered::Delivered;
use self::page_limit::PageLimit;
use self::streams::{MOST_IN, Streams};
use crate::clock::Clock;
use crate::database::{Database, Query, ReadError, Select};
use crate::decode::{Columns, page_size, rows};
use crate::entry::{Entry, StreamId};
use crate::page::{Cursor, Page};
use crate::tokens::TokenRange;

/// Statements in flight for one window.
const PARALLELISM: usize = 8;

/// Small, so that a long look back does not hold up the polls that share the connection.
const NAMES_PAGE: u32 = 2000;

/// What a read of the log came across.
#[derive(Clone, Copy, Debug, Default)]
pub struct Found {
    /// How many entries it delivered.
    pub new: usize,
    /// How many rows it met that had been delivered before.
    pub known: usize,
    /// The latest timestamp among the entries that it delivered.
    pub latest: Option<Timestamp>,
}

impl AddAssign for Found {
    fn add_assign(&mut self, other: Self) {
        self.new += other.new;
        self.known += other.known;
        self.latest = self.latest.max(other.latest);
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

/// Takes changes from the log.
pub trait Sink: Clone + Send + Sync + 'static {
    /// Once this returns, the changes will not be delivered again. It may wait, to slow the reader.
    fn deliver(&self, changes: Vec<Change>) -> impl Future<Output = ()> + Send;
}

/// Reads the log of one table, for all its indexes. Its methods may run at the same time.
pub struct LogReader {
    db: Arc<dyn Database>,
    clock: Clock,
    range: TokenRange,
    streams: Streams,
    delivered: Delivered,
    page_limit: PageLimit,
    malformed: Mutex<Option<MalformedRows>>,
}

impl LogReader {
    /// Finds the streams that take writes from `range`. Only the changes of partitions in that
    /// range are delivered.
    pub async fn new(
        db: Arc<dyn Database>,
        clock: Clock,
        projection: Projection,
        range: TokenRange,
    ) -> Result<Arc<Self>, ReadError> {
        let streams = Streams::new(projection.table.name.clone(), range);
        streams.refresh(&*db).await?;
        let delivered = Delivered::new(Arc::new(projection));
        Ok(Arc::new(Self {
            db,
            clock,
            range,
            streams,
            delivered,
            page_limit: PageLimit::default(),
            malformed: Mutex::default(),
        }))
    }

    /// The columns that are being followed.
    pub fn projection(&self) -> Arc<Projection> {
        self.delivered.projection()
    }

    /// What the names of the entries that have been delivered take.
    pub fn memory_bytes(&self) -> usize {
        self.delivered.memory_bytes()
    }

    /// Changes the columns that are followed. If any is new, the entries stamped from `since` on
    /// are delivered again by the next read that meets them.
    pub fn follow(&self, projection: Projection, since: Timestamp) {
        self.delivered.follow(projection, since);
    }

    /// Fails if the log cannot be read with these columns, as when it lacks one of them.
    pub async fn try_columns(&self, projection: &Projection) -> Result<(), ReadError> {
        let now = self.clock.wall();
        let select = Select::LogWindow(&[StreamId::default()], &(now..now));
        self.db.page(Query { projection, select, page_size: 1 }, None).await.map(drop)
    }

    /// Learns of new stream sets. Windows after the time returned must be read again.
    pub async fn refresh_streams(&self) -> Result<Option<Timestamp>, ReadError> {
        self.streams.refresh(&*self.db).await
    }

    /// Delivers the new entries of a window that is mostly new.
    pub async fn read(
        self: &Arc<Self>,
        window: Range<Timestamp>,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        in_parallel(self.groups(&window), |group| {
            let (reader, window, sink) = (self.clone(), window.clone(), sink.clone());
            async move { reader.deliver(Select::LogWindow(&group, &window), &sink).await }
        })
        .await
    }

    /// Delivers the new entries of a window that has been read before. Only those are fetched whole.
    pub async fn sweep(
        self: &Arc<Self>,
        window: Range<Timestamp>,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        self.sweep_into(window, Some(sink)).await
    }

    /// Takes the entries now in the window for delivered, because a scan will show their effect.
    pub async fn skip(self: &Arc<Self>, window: Range<Timestamp>) -> Result<Found, ReadError> {
        self.sweep_into(window, None::<&Nowhere>).await
    }

    /// The rows that have been skipped since the last call, if any.
    pub fn take_malformed(&self) -> Option<MalformedRows> {
        self.malformed.lock().take()
    }

    /// Forgets the entries stamped before `at`, where no window will reach again.
    pub fn forget_before(&self, at: Timestamp) {
        self.delivered.forget_before(at);
    }

    fn groups(&self, window: &Range<Timestamp>) -> Vec<Vec<StreamId>> {
        self.streams.groups(window, self.clock.wall())
    }

    async fn page(&self, query: Query<'_>, from: Option<&Cursor>) -> Result<Page, ReadError> {
        let page = |page_size| self.db.page(Query { page_size, ..query }, from);
        self.page_limit.read(query.page_size, self.clock.moment(), page).await
    }

    async fn sweep_into(
        self: &Arc<Self>,
        window: Range<Timestamp>,
        sink: Option<&impl Sink>,
    ) -> Result<Found, ReadError> {
        let sweep = |group| self.clone().sweep_group(group, window.clone(), sink.cloned());
        in_parallel(self.groups(&window), sweep).await
    }

    async fn sweep_group(
        self: Arc<Self>,
        group: Vec<StreamId>,
        window: Range<Timestamp>,
        sink: Option<impl Sink>,
    ) -> Result<Found, ReadError> {
        let (projection, select) = (&*self.projection(), Select::LogNames(&group, &window));
        let (mut found, mut from) = (Found::default(), None);
        loop {
            let page = self
                .page(Query { projection, select, page_size: NAMES_PAGE }, from.as_ref())
                .await?;
            let mut entries =
                rows(&page).map(|mut row| entry(&mut row)).collect::<Result<Vec<_>, _>>()?;
            entries.dedup();
            let named = entries.len();
            entries.retain(|entry| !self.delivered.contains(entry));
            found.known += named - entries.len();
            match &sink {
                Some(sink) => found += self.fetch(&entries, sink).await?,
                None => self.delivered.extend(entries, &self.projection()),
            }
            from = page.next;
            if from.is_none() {
                return Ok(found);
            }
        }
    }

    async fn fetch(
        self: &Arc<Self>,
        entries: &[Entry],
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        let of_streams = entries.chunk_by(|one, other| one.stream == other.stream);
        let lists = of_streams.flat_map(|entries| entries.chunks(MOST_IN)).map(<[_]>::to_vec);
        in_parallel(lists.collect(), |entries| {
            let (reader, sink) = (self.clone(), sink.clone());
            async move { reader.deliver(Select::LogEntries(&entries), &sink).await }
        })
        .await
    }

    async fn deliver(&self, select: Select<'_>, sink: &impl Sink) -> Result<Found, ReadError> {
        let projection = &*self.projection();
        let query = Query { projection, select, page_size: page_size(projection) };
        let partition_length = projection.table.partition_key_length();
        let (mut found, mut gathered, mut from) = (Found::default(), Vec::new(), None);
        loop {
            let page = self.page(query, from.as_ref()).await?;
            let mut skipped = Vec::new();
            found.known += self.gather(&page, projection, &mut gathered, &mut skipped)?;
            from = page.next;
            // The last entry may go on in the next page, even between the bounds of a range.
            let unfinished = gathered.pop_if(|(_, rows)| from.is_some() && !is_whole(rows));

            let (mut changes, mut whole) = (Vec::new(), Vec::new());
            for (entry, rows) in gathered.drain(..) {
                whole.extend(is_whole(&rows).then_some(entry));
                decode(rows, entry.timestamp(), partition_length, &mut changes);
            }
            gathered.extend(unfinished);
            // Reading such an entry again would not mend it, so it counts as delivered.
            for (entry, key) in skipped {
                let at = entry.timestamp();
                changes.extend(key.map(|key| Change { key, at, action: Action::Touch }));
                whole.push(entry);
            }
            // A stream at either end of the range also takes writes from beyond it.
            changes.retain(|change| {
                let partition_key = change.key.values().take(partition_length);
                self.range == TokenRange::ALL || self.range.contains(token(partition_key))
            });
            if !changes.is_empty() {
                sink.deliver(changes).await;
            }
            let latest = whole.iter().map(|entry| entry.timestamp()).max();
            found += Found { new: whole.len(), known: 0, latest };
            self.delivered.extend(whole, projection);
            if from.is_none() {
                return Ok(found);
            }
        }
    }

    /// Sorts a page's rows into their entries, and lists the malformed ones with what can be made
    /// out of their keys. Returns how many it left out as delivered.
    fn gather(
        &self,
        page: &Page,
        projection: &Projection,
        into: &mut Vec<(Entry, Vec<LogRow>)>,
        skipped: &mut Vec<(Entry, Option<PrimaryKey>)>,
    ) -> Result<usize, ReadError> {
        let mut known = 0;
        for mut columns in rows(page) {
            let entry = entry(&mut columns)?;
            if self.delivered.contains(&entry) {
                known += 1;
                continue;
            }
            match (LogRow::read(columns.clone(), projection), into.last_mut()) {
                (Ok(row), Some((last, rows))) if *last == entry => rows.push(row),
                (Ok(row), _) => into.push((entry, vec![row])),
                (Err(cause), _) => {
                    self.malformed.lock().get_or_insert(MalformedRows { count: 0, cause }).count +=
                        1;
                    skipped.push((entry, LogRow::salvage_key(columns, &projection.table)));
                }
            }
        }
        Ok(known)
    }
}

fn entry(columns: &mut Columns) -> Result<Entry, ReadError> {
    Ok(Entry::new(columns.required()?, columns.required()?))
}

fn is_whole(rows: &[LogRow]) -> bool {
    rows.last().is_some_and(|last| last.is_last && last.sequence as usize == rows.len() - 1)
}

/// Each request is a task of its own, so that their pages are decoded in parallel.
async fn in_parallel<T, F>(mut requests: Vec<T>, read: impl Fn(T) -> F) -> Result<Found, ReadError>
where
    F: Future<Output = Result<Found, ReadError>> + Send + 'static,
{
    if requests.len() == 1 {
        return read(requests.remove(0)).await;
    }
    let tasks =
        stream::iter(requests).map(|request| AbortOnDropHandle::new(tokio::spawn(read(request))));
    let mut reads = tasks.buffer_unordered(PARALLELISM);
    let mut found = Found::default();
    while let Some(more) =
        reads.try_next().await.map_err(|error| ReadError::Failed(Arc::new(error)))?
    {
        found += more?;
    }
    Ok(found)
}

/// Gives a type to the sink that [`LogReader::skip`] does not have.
#[derive(Clone)]
enum Nowhere {}

impl Sink for Nowhere {
    async fn deliver(&self, _: Vec<Change>) {}
}
