//! Reading a token range, a page at a time, so that no failure skips a row.

use std::time::Duration;

use pilotfish_model::{Moment, Now, Observation};
use scylla::response::PagingState;
use scylla::statement::prepared::PreparedStatement;

use crate::wire::Columns;
use crate::{Detail, ReadError, TableReader, TokenRange};

const SMALLEST_PAGE: u32 = 8;

/// A database may keep a query's readers open between pages, so a later page need not show what
/// was written since the first. A query is therefore begun anew when it is this old.
const QUERY_LIFE: Duration = Duration::from_secs(10);

/// A read of one token range in progress.
pub struct Scan<'a> {
    table: &'a TableReader,
    statement: PreparedStatement,
    detail: Detail,
    /// What is left to read. The last is under way.
    ranges: Vec<TokenRange>,
    /// Where the query under way goes on, and when it began.
    paging: Option<(PagingState, Moment)>,
    /// The token of the last row read in the range under way.
    reached: Option<i64>,
    heavy_failures: u32,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(
        table: &'a TableReader,
        statement: PreparedStatement,
        range: TokenRange,
        detail: Detail,
    ) -> Self {
        let ranges = vec![range];
        Self { table, statement, detail, ranges, paging: None, reached: None, heavy_failures: 0 }
    }

    /// Asks for at most this many rows at a time.
    pub fn limit_pages(&mut self, rows: u32) {
        let rows = i32::try_from(rows).unwrap_or(i32::MAX);
        self.statement.set_page_size(rows.clamp(1, self.statement.get_page_size()));
    }

    /// The next page, or `None` at the end. After an error, the next call goes on from the same
    /// place. A row can come twice.
    pub async fn next(&mut self) -> Result<Option<Vec<Observation>>, ReadError> {
        let Some(&range) = self.ranges.last() else { return Ok(None) };
        let result = self.read_page(range).await;
        let too_heavy = result.as_ref().is_err_and(ReadError::is_too_heavy);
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
        let now = Now::read();
        let (from, began) = self.paging.clone().unwrap_or((PagingState::start(), now.moment));
        let sent = Now { moment: began, ..now };
        let bounds = (range.first, range.last);
        let page = self.table.db.page(&self.statement, bounds, from).await?;
        let mut reached = self.reached;
        let mut observations = Vec::new();
        for row in page.rows()? {
            let mut columns = Columns(row?);
            reached = Some(i64::from_be_bytes(columns.required()?));
            let key = columns.key(self.table.index.key_columns.len())?;
            observations.push(self.table.observation(key, columns, self.detail, sent)?);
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
        self.limit_pages((self.statement.get_page_size() as u32 / 2).max(SMALLEST_PAGE));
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
