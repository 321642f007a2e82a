//! Reading a token range, a page at a time, so that no failure skips a row unsaid.
//!
//! Cassandra fails a page that meets too many tombstones, however often it is asked. So what fails
//! is divided: the range down to one partition, and that into [slices](crate::slice). A partition
//! that fails even so is passed over, and named.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{ColumnKind, Moment, Now, Observation, PrimaryKey, Projection};

use crate::clock::Clock;
use crate::database::{Database, Detail, Query, ReadError, Select};
use crate::decode;
use crate::page::Cursor;
use crate::slice::Slice;
use crate::table::observation;
use crate::tokens::TokenRange;

/// Rows without their vectors are small, and a throttled reader wants small steps.
const TIMESTAMPS_PAGE: u32 = 500;

const SMALLEST_PAGE: u32 = 8;

/// A database may keep a query's readers open between pages, so a later page need not show what
/// was written since the first. A query is therefore begun anew when it is this old.
const QUERY_LIFE: Duration = Duration::from_secs(10);

/// With this many slices that can neither be read nor divided, the fault is the whole partition's.
const MOST_FAILED_SLICES: u32 = 4;

const TOMBSTONES: &str = "READ_TOO_MANY_TOMBSTONES";

/// A read of one token range in progress.
pub struct Scan {
    db: Arc<dyn Database>,
    clock: Clock,
    projection: Projection,
    detail: Detail,
    page_size: u32,
    /// The page size to go back to, once the partition that made it shrink has been dealt with.
    full_page_size: u32,
    /// What is left to read. The last is under way.
    ranges: Vec<TokenRange>,
    /// If that range is one partition, and is being read in slices.
    sliced: Option<Sliced>,
    /// Where the query under way goes on, and when it began.
    paging: Option<(Cursor, Moment)>,
    /// The token of the last row read in the range under way.
    reached: Option<i64>,
    heavy_failures: u32,
    unread: Option<Unread>,
}

struct Sliced {
    /// What is left to read. The last is under way.
    slices: Vec<Slice>,
    /// The partition key, once a row has shown it.
    key: Option<PrimaryKey>,
    failed_slices: u32,
    cause: ReadError,
}

/// A partition that could not be read in full.
#[derive(Clone, Debug)]
pub struct Unread {
    /// The partition's token.
    pub token: i64,
    /// Its key as text, if any of its rows could be read.
    key: Option<String>,
    cause: ReadError,
}

impl fmt::Display for Unread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { token, key, cause } = self;
        let name = key.as_ref().map_or_else(String::new, |key| format!(" {key}"));
        write!(formatter, "cannot read the partition{name} with token {token}: {cause}")
    }
}

impl ReadError {
    /// Whether the database refused for what it met, and so will again if it is asked the same.
    pub fn is_of_the_rows(&self) -> bool {
        self.has_reason(TOMBSTONES) || self.has_reason("READ_SIZE")
    }

    /// Before version 5 of the protocol, only the message has Cassandra's reason for a failure.
    fn has_reason(&self, reason: &str) -> bool {
        matches!(self, Self::TooLarge(cause) if cause.to_string().contains(reason))
    }
}

impl Scan {
    /// Begins to read these columns of the rows in a token range.
    pub fn new(
        db: Arc<dyn Database>,
        clock: Clock,
        projection: Projection,
        range: TokenRange,
        detail: Detail,
    ) -> Self {
        let page_size = match detail {
            Detail::Values => decode::page_size(&projection),
            Detail::Timestamps => TIMESTAMPS_PAGE,
        };
        let (sliced, paging, reached, heavy_failures, unread) = Default::default();
        Self {
            db,
            clock,
            projection,
            detail,
            page_size,
            full_page_size: page_size,
            ranges: vec![range],
            sliced,
            paging,
            reached,
            heavy_failures,
            unread,
        }
    }

    /// Asks for at most this many rows at a time.
    pub fn limit_pages(&mut self, rows: u32) {
        self.page_size = rows.clamp(1, self.page_size);
        self.full_page_size = self.page_size;
    }

    /// Stops reading the columns that are no longer `followed`, which the table may have lost.
    pub fn narrow_to(&mut self, followed: &Projection) {
        if !self.projection.ids().all(|column| followed.contains(column)) {
            self.projection = self.projection.only(|column| followed.contains(column));
            self.replace_range(self.ranges.last().map(|&range| self.rest_of(range)));
        }
    }

    /// The next page, or `None` at the end. After an error, the next call goes on from the same
    /// place. A row can come twice.
    pub async fn next(&mut self) -> Result<Option<Vec<Observation>>, ReadError> {
        let Some(&range) = self.ranges.last() else { return Ok(None) };
        let result = self.read_page(range).await;
        let too_heavy = matches!(result, Err(ReadError::TooHeavy(_) | ReadError::TooLarge(_)));
        self.heavy_failures = if too_heavy { self.heavy_failures + 1 } else { 0 };
        let (Err(error), rest) = (&result, self.rest_of(range)) else { return result.map(Some) };
        let is_refused = error.is_of_the_rows();
        if rest.first < rest.last && (is_refused || self.heavy_failures > 1) {
            self.shrink_pages(error);
            // Parts that time out by chance are divided too, so those must not multiply quickly.
            self.replace_range(rest.split(if is_refused { 16 } else { 2 }).into_iter().rev());
        } else if is_refused || (self.heavy_failures > 1 && self.can_read_beside(rest).await) {
            self.divide_partition(rest, error.clone());
            return Ok(Some(Vec::new()));
        }
        if is_refused { Ok(Some(Vec::new())) } else { result.map(Some) }
    }

    /// The partition that the last page passed over, in whole or in part, if it did.
    pub fn take_unread(&mut self) -> Option<Unread> {
        self.unread.take()
    }

    /// The share of the whole ring that this scan has yet to read.
    pub fn share_left(&self) -> f64 {
        let Some((&current, later)) = self.ranges.split_last() else { return 0.0 };
        self.rest_of(current).share() + later.iter().map(|range| range.share()).sum::<f64>()
    }

    async fn read_page(&mut self, range: TokenRange) -> Result<Vec<Observation>, ReadError> {
        let (now, projection) = (self.clock.now(), &self.projection);
        let began = self.paging.as_ref().map_or(now.moment, |(_, began)| *began);
        let sent = Now { moment: began, ..now };
        let select = match self.sliced.as_ref().and_then(|sliced| sliced.slices.last()) {
            Some(slice) => Select::Slice(range.first, slice, self.detail),
            None => Select::Tokens(range, self.detail),
        };
        let query = Query { projection, select, page_size: self.page_size };
        let page = self.db.page(query, self.paging.as_ref().map(|(from, _)| from)).await?;
        let mut reached = self.reached;
        let mut observations = Vec::new();
        for mut columns in decode::rows(&page) {
            reached = Some(i64::from_be_bytes(columns.required()?));
            let key = columns.key(projection.table.key_columns.len())?;
            observations.push(observation(projection, key, columns, self.detail, sent)?);
        }
        if let Some((sliced, row)) = self.sliced.as_mut().zip(observations.first()) {
            sliced.key = Some(row.key.prefix(projection.table.partition_key_length()));
        }
        self.reached = reached;
        let rest = self.rest_of(range);
        match page.next {
            None if self.sliced.is_some() => self.replace_slice(range, Vec::new()),
            None => self.replace_range([]),
            Some(_) if now.moment.since(began) > QUERY_LIFE && rest != range => {
                self.replace_range([rest]);
            }
            Some(next) => self.paging = Some((next, began)),
        }
        Ok(observations)
    }

    /// Whether the token next to a partition's can be read. If not, the fault is the database's.
    async fn can_read_beside(&self, partition: TokenRange) -> bool {
        let token = partition.first.checked_add(1).unwrap_or(i64::MAX - 1);
        let select = Select::Tokens(TokenRange { first: token, last: token }, self.detail);
        let query = Query { projection: &self.projection, select, page_size: self.page_size };
        self.db.page(query, None).await.is_ok()
    }

    /// Divides the partition, or the slice of it that has failed.
    fn divide_partition(&mut self, partition: TokenRange, cause: ReadError) {
        if self.sliced.is_none() {
            self.replace_range([partition]);
        }
        self.shrink_pages(&cause);
        let whole =
            || Sliced { slices: vec![Slice::default()], key: None, failed_slices: 0, cause };
        let (sliced, table) = (self.sliced.get_or_insert_with(whole), &self.projection.table);
        let clustering = &table.key_columns[table.partition_key_length()..];
        let parts = sliced.slices.last().and_then(|slice| slice.split(clustering));
        sliced.failed_slices += u32::from(parts.is_none());
        if sliced.failed_slices == MOST_FAILED_SLICES {
            sliced.slices.clear();
        }
        self.replace_slice(partition, parts.unwrap_or_default());
    }

    /// Puts these parts in the place of the slice under way, and ends the partition after its last.
    fn replace_slice(&mut self, partition: TokenRange, parts: Vec<Slice>) {
        let Some(sliced) = &mut self.sliced else { return };
        sliced.slices.pop();
        sliced.slices.extend(parts.into_iter().rev());
        (self.paging, self.heavy_failures) = (None, 0);
        if let Some(Sliced { key, failed_slices, cause, .. }) =
            self.sliced.take_if(|it| it.slices.is_empty())
        {
            // A slice shows static cells only with a row.
            let has_statics =
                self.projection.columns.iter().any(|it| it.1.kind == ColumnKind::Static);
            if failed_slices > 0 || (has_statics && key.is_none()) {
                let key = key.map(|key| self.projection.table.key_to_text(&key));
                self.unread = Some(Unread { token: partition.first, key, cause });
            }
            self.page_size = self.full_page_size;
            self.replace_range([]);
        }
    }

    /// A smaller range meets fewer tombstones whatever the page, and small pages would be slow.
    fn shrink_pages(&mut self, cause: &ReadError) {
        if !cause.has_reason(TOMBSTONES) {
            self.page_size = (self.page_size / 2).max(SMALLEST_PAGE).min(self.page_size);
        }
    }

    fn replace_range(&mut self, parts: impl IntoIterator<Item = TokenRange>) {
        self.ranges.pop();
        self.ranges.extend(parts);
        (self.sliced, self.paging, self.reached) = (None, None, None);
    }

    fn rest_of(&self, range: TokenRange) -> TokenRange {
        let first = self.reached.map_or(range.first, |token| token.clamp(range.first, range.last));
        TokenRange { first, ..range }
    }
}
