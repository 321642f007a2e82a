//! Reading a token range, a page at a time, so that no failure skips a row.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{Moment, Now, Observation, Projection};

use crate::clock::Clock;
use crate::database::{Database, Detail, Query, ReadError, Select};
use crate::decode;
use crate::page::Cursor;
use crate::table::observation;
use crate::tokens::TokenRange;

/// Rows without their vectors are small, and a throttled reader wants small steps.
const TIMESTAMPS_PAGE: u32 = 500;

const SMALLEST_PAGE: u32 = 8;

/// A database may keep a query's readers open between pages, so a later page need not show what
/// was written since the first. A query is therefore begun anew when it is this old.
const QUERY_LIFE: Duration = Duration::from_secs(10);

/// A read of one token range in progress.
pub struct Scan {
    db: Arc<dyn Database>,
    clock: Clock,
    projection: Projection,
    detail: Detail,
    page_size: u32,
    /// What is left to read. The last is under way.
    ranges: Vec<TokenRange>,
    /// Where the query under way goes on, and when it began.
    paging: Option<(Cursor, Moment)>,
    /// The token of the last row read in the range under way.
    reached: Option<i64>,
    heavy_failures: u32,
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
        let (ranges, paging, reached) = (vec![range], None, None);
        Self {
            db,
            clock,
            projection,
            detail,
            page_size,
            ranges,
            paging,
            reached,
            heavy_failures: 0,
        }
    }

    /// Asks for at most this many rows at a time.
    pub fn limit_pages(&mut self, rows: u32) {
        self.page_size = rows.clamp(1, self.page_size);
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
        if self.heavy_failures > 1 {
            self.ask_for_less(range);
        }
        result.map(Some)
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
        let select = Select::Tokens(range, self.detail);
        let query = Query { projection, select, page_size: self.page_size };
        let page = self.db.page(query, self.paging.as_ref().map(|(from, _)| from)).await?;
        let mut reached = self.reached;
        let mut observations = Vec::new();
        for mut columns in decode::rows(&page) {
            reached = Some(i64::from_be_bytes(columns.required()?));
            let key = columns.key(projection.table.key_columns.len())?;
            observations.push(observation(projection, key, columns, self.detail, sent)?);
        }
        self.reached = reached;
        let rest = self.rest_of(range);
        match page.next {
            None => self.replace_range([]),
            Some(_) if now.moment.since(began) > QUERY_LIFE && rest != range => {
                self.replace_range([rest]);
            }
            Some(next) => self.paging = Some((next, began)),
        }
        Ok(observations)
    }

    /// Cassandra fails a page that meets too many tombstones, however often it is asked.
    fn ask_for_less(&mut self, range: TokenRange) {
        self.limit_pages((self.page_size / 2).max(SMALLEST_PAGE));
        self.replace_range(self.rest_of(range).split(2).into_iter().rev());
    }

    fn replace_range(&mut self, parts: impl IntoIterator<Item = TokenRange>) {
        self.ranges.pop();
        self.ranges.extend(parts);
        (self.paging, self.reached) = (None, None);
    }

    fn rest_of(&self, range: TokenRange) -> TokenRange {
        let first = self.reached.map_or(range.first, |token| token.clamp(range.first, range.last));
        TokenRange { first, ..range }
    }
}
