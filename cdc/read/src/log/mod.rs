//! Reading the CDC log.
//!
//! The log is ordered by each write's own timestamp, and nothing records when it arrived. So an
//! entry can appear behind any cursor, and windows must be read more than once. The reader
//! remembers which entries it has delivered, so that a second look costs only their names.

mod decode;
mod delivered;
mod elements;
mod found;
mod groups;
mod page_limit;
mod streams;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use pilotfish_model::{Action, Change, PrimaryKey, Projection, Timestamp, token};
use tokio_util::task::AbortOnDropHandle;

use self::decode::{LogRow, decode};
use self::delivered::Delivered;
pub use self::found::{Found, MalformedRows};
use self::groups::{MOST_IN, pack, unfinished};
use self::page_limit::PageLimit;
use self::streams::Streams;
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

/// The rate of writes before a longer stretch than this says little of the rate during it.
const FORESEEABLE: Duration = Duration::from_secs(1);

/// The most streams that are read ahead of the others, to learn how full a window is. Tokens are
/// spread evenly, so any are a fair sample.
const SAMPLE: usize = 16;

/// A window of time in some of the log's streams.
#[derive(Clone, Debug)]
pub struct Span {
    /// Some or all of those that [`LogReader::streams`] gives.
    pub streams: Vec<StreamId>,
    /// The timestamps of the entries that are wanted.
    pub window: Range<Timestamp>,
    /// The time up to which these streams have been read before. It only guides how they are grouped.
    pub read_until: Timestamp,
}

/// What is done with the entries of a window.
#[derive(Clone)]
enum Mode<S> {
    /// All are fetched whole, and the new ones delivered.
    Rows(S),
    /// Their names are read, and the new ones fetched and delivered.
    Names(S),
    /// Their names are read, and taken for delivered.
    Skip,
}

/// A malformed row of the log.
struct Skipped {
    entry: Entry,
    /// What can be made out of its key.
    key: Option<PrimaryKey>,
    cause: ReadError,
}

/// What one statement found, and which of the streams in its `IN` it did not finish.
type Outcome = (Found, Vec<StreamId>);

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

    /// The streams that can hold a write stamped in the window.
    pub fn streams(&self, window: &Range<Timestamp>) -> Vec<StreamId> {
        self.streams.during(window, self.clock.wall())
    }

    /// Delivers the new entries of a span that is mostly new.
    pub async fn read(self: &Arc<Self>, span: Span, sink: &impl Sink) -> Result<Found, ReadError> {
        self.visit(span, Mode::Rows(sink.clone())).await
    }

    /// Delivers the new entries of a span that is mostly known. Only those are fetched whole.
    pub async fn read_names(
        self: &Arc<Self>,
        span: Span,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        self.visit(span, Mode::Names(sink.clone())).await
    }

    /// Delivers the new entries of a window in which every stream has been read before.
    pub async fn sweep(
        self: &Arc<Self>,
        window: Range<Timestamp>,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        let span = Span { streams: self.streams(&window), read_until: window.end, window };
        self.read_names(span, sink).await
    }

    /// Takes the entries now in the window for delivered, because a scan will show their effect.
    pub async fn skip(self: &Arc<Self>, window: Range<Timestamp>) -> Result<Found, ReadError> {
        let span = Span { streams: self.streams(&window), read_until: window.start, window };
        self.visit(span, Mode::<Nowhere>::Skip).await
    }

    /// The rows that have been skipped since the last call, if any.
    pub fn take_malformed(&self) -> Option<MalformedRows> {
        self.malformed.lock().take()
    }

    /// Forgets the entries stamped before `at`, where no window will reach again.
    pub fn forget_before(&self, at: Timestamp) {
        self.delivered.forget_before(at);
    }

    /// Reads a span in groups of streams that are expected to fit a page. A stream is expected to
    /// have the rows that are known of it, and in the unread stretch as many as in one as long just
    /// before; or, if that stretch is long, as many as a sample of the streams has.
    async fn visit(
        self: &Arc<Self>,
        Span { streams, window, read_until }: Span,
        mode: Mode<impl Sink>,
    ) -> Result<Found, ReadError> {
        let now = self.clock.now();
        let usual = match mode {
            Mode::Rows(_) => page_size(&self.projection()),
            Mode::Names(_) | Mode::Skip => NAMES_PAGE,
        };
        let page = self.page_limit.size(usual, now.moment);
        let known = |stream: &StreamId, window| self.delivered.rows(stream, window, page);
        let unread = window.end.min(now.wall).since(read_until);
        if unread <= FORESEEABLE || streams.is_empty() {
            let before = read_until - unread..read_until;
            let expected = |it: &StreamId| (*it, known(it, &window) + known(it, &before));
            return self
                .read_groups(pack(streams.iter().map(expected), page), &window, &mode)
                .await;
        }
        let (sample, rest) = streams.split_at((streams.len() / SAMPLE).clamp(1, SAMPLE));
        let mut found = self.read_groups(vec![sample.to_vec()], &window, &mode).await?;
        let sampled: u32 = sample.iter().map(|it| known(it, &window)).sum();
        let mean = sampled.div_ceil(sample.len() as u32);
        let groups = pack(rest.iter().map(|it| (*it, known(it, &window).max(mean))), page);
        found += self.read_groups(groups, &window, &mode).await?;
        Ok(found)
    }

    /// Reads each group, and then one by one the streams of those that did not fit a page.
    async fn read_groups(
        self: &Arc<Self>,
        mut groups: Vec<Vec<StreamId>>,
        window: &Range<Timestamp>,
        mode: &Mode<impl Sink>,
    ) -> Result<Found, ReadError> {
        let mut found = Found::default();
        while !groups.is_empty() {
            let read = |group| self.clone().read_group(group, window.clone(), mode.clone());
            for (more, left) in in_parallel(std::mem::take(&mut groups), read).await? {
                found += more;
                groups.extend(left.into_iter().map(|stream| vec![stream]));
            }
        }
        Ok(found)
    }

    async fn read_group(
        self: Arc<Self>,
        group: Vec<StreamId>,
        window: Range<Timestamp>,
        mode: Mode<impl Sink>,
    ) -> Result<Outcome, ReadError> {
        let (mut found, left) = match &mode {
            Mode::Rows(sink) => self.deliver(Select::LogWindow(&group, &window), sink).await?,
            Mode::Names(sink) => self.name(Select::LogNames(&group, &window), Some(sink)).await?,
            Mode::Skip => self.name(Select::LogNames(&group, &window), None::<&Nowhere>).await?,
        };
        found.reads += group.len();
        Ok((found, left))
    }

    /// A page, and the streams that it leaves to be read alone. No page of an `IN` has a next.
    async fn page(
        &self,
        query: Query<'_>,
        from: Option<&Cursor>,
    ) -> Result<(Page, Vec<StreamId>), ReadError> {
        let read = |page_size| self.db.page(Query { page_size, ..query }, from);
        let mut page = self.page_limit.read(query.page_size, self.clock.moment(), read).await?;
        let group = query.select.streams();
        if group.len() > 1 && page.next.take().is_some() {
            let met = rows(&page).map(|mut row| row.required()).collect::<Result<_, _>>()?;
            return Ok((page, unfinished(group, met)));
        }
        Ok((page, Vec::new()))
    }

    async fn name(
        self: &Arc<Self>,
        select: Select<'_>,
        sink: Option<&impl Sink>,
    ) -> Result<Outcome, ReadError> {
        let query = Query { projection: &self.projection(), select, page_size: NAMES_PAGE };
        let (mut found, mut from) = (Found::default(), None);
        loop {
            let (page, left) = self.page(query, from.as_ref()).await?;
            let names =
                rows(&page).map(|mut row| entry(&mut row)).collect::<Result<Vec<_>, _>>()?;
            let entries = names.chunk_by(Entry::eq).map(|rows| (rows[0], rows.len() as u32));
            let (known, new): (Vec<_>, Vec<_>) =
                entries.partition(|(entry, _)| self.delivered.contains(entry));
            found.known += known.len();
            match sink {
                Some(sink) => {
                    found += self.fetch(new.iter().map(|it| it.0).collect(), sink).await?
                }
                None => self.delivered.extend(new, &self.projection()),
            }
            from = page.next;
            if from.is_none() {
                return Ok((found, left));
            }
        }
    }

    async fn fetch(
        self: &Arc<Self>,
        entries: Vec<Entry>,
        sink: &impl Sink,
    ) -> Result<Found, ReadError> {
        let of_streams = entries.chunk_by(|one, other| one.stream == other.stream);
        let lists = of_streams.flat_map(|entries| entries.chunks(MOST_IN)).map(<[_]>::to_vec);
        let outcomes = in_parallel(lists.collect(), |entries| {
            let (reader, sink) = (self.clone(), sink.clone());
            async move { reader.deliver(Select::LogEntries(&entries), &sink).await }
        });
        let mut found = Found::default();
        for (more, _) in outcomes.await? {
            found += Found { reads: 1, ..more };
        }
        Ok(found)
    }

    async fn deliver(&self, select: Select<'_>, sink: &impl Sink) -> Result<Outcome, ReadError> {
        let projection = &*self.projection();
        let query = Query { projection, select, page_size: page_size(projection) };
        let partition_length = projection.table.partition_key_length();
        let (mut found, mut gathered, mut from) = (Found::default(), Vec::new(), None);
        loop {
            let (page, left) = self.page(query, from.as_ref()).await?;
            let mut skipped = Vec::new();
            found.known += self.gather(&page, projection, &mut gathered, &mut skipped)?;
            from = page.next;
            // The last entry may go on beyond this page, even between the bounds of a range.
            let goes_on = from.is_some() || !left.is_empty();
            let unfinished = gathered.pop_if(|(_, rows)| goes_on && !is_whole(rows));

            let (mut changes, mut whole) = (Vec::new(), Vec::new());
            for (entry, rows) in gathered.drain(..) {
                whole.extend(is_whole(&rows).then_some((entry, rows.len() as u32)));
                decode(rows, entry.timestamp(), partition_length, &mut changes);
            }
            gathered.extend(unfinished);
            for Skipped { entry, key, .. } in &mut skipped {
                let at = entry.timestamp();
                changes.extend(key.take().map(|key| Change { key, at, action: Action::Touch }));
                whole.push((*entry, 1));
            }
            // A stream at either end of the range also takes writes from beyond it.
            changes.retain(|change| {
                let partition_key = change.key.values().take(partition_length);
                self.range == TokenRange::ALL || self.range.contains(token(partition_key))
            });
            if !changes.is_empty() {
                sink.deliver(changes).await;
            }
            self.count_once(skipped, projection);
            found.add_entries(&whole);
            self.delivered.extend(whole, projection);
            if from.is_none() {
                return Ok((found, left));
            }
        }
    }

    /// Takes the entries of malformed rows for delivered, since reading them again would not mend
    /// them. Of several readers that meet a row at the same moment, the first to get here counts it.
    fn count_once(&self, skipped: Vec<Skipped>, projection: &Projection) {
        let mut claimed = None;
        for Skipped { entry, cause, .. } in skipped {
            if claimed == Some(entry) || self.delivered.claim(entry, projection) {
                claimed = Some(entry);
                self.malformed.lock().get_or_insert(MalformedRows { count: 0, cause }).count += 1;
            }
        }
    }

    /// Sorts a page's rows into their entries, and lists the malformed ones. Returns how many it
    /// left out as delivered.
    fn gather(
        &self,
        page: &Page,
        projection: &Projection,
        into: &mut Vec<(Entry, Vec<LogRow>)>,
        skipped: &mut Vec<Skipped>,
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
                    let key = LogRow::salvage_key(columns, &projection.table);
                    skipped.push(Skipped { entry, key, cause });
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
async fn in_parallel<T, F>(
    mut requests: Vec<T>,
    read: impl Fn(T) -> F,
) -> Result<Vec<Outcome>, ReadError>
where
    F: Future<Output = Result<Outcome, ReadError>> + Send + 'static,
{
    if requests.len() == 1 {
        return Ok(vec![read(requests.remove(0)).await?]);
    }
    let tasks =
        stream::iter(requests).map(|request| AbortOnDropHandle::new(tokio::spawn(read(request))));
    let reads = tasks.buffer_unordered(PARALLELISM);
    reads
        .map(|ended| ended.map_err(|error| ReadError::Failed(Arc::new(error)))?)
        .try_collect()
        .await
}

/// Gives a type to the sink that [`LogReader::skip`] does not have.
#[derive(Clone)]
enum Nowhere {}

impl Sink for Nowhere {
    async fn deliver(&self, _: Vec<Change>) {}
}
