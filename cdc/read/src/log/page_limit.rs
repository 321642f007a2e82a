//! How many rows of the log are asked for at a time.

use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Moment;

use crate::database::ReadError;

/// Pages stay small for this long, so that full ones are seldom tried in vain.
const CAUTION: Duration = Duration::from_mins(1);

/// A timeout takes seconds, so the page is cut by this much at once.
const CUT_AFTER_TIMEOUT: u32 = 8;

/// A page of this few rows does not time out for its size.
const SMALL_PAGE: u32 = 32;

/// The size of page that the database last took after it failed a larger one. It may have a limit
/// on the size of an answer, or be too busy for one, and would fail the same page for ever.
#[derive(Default)]
pub(super) struct PageLimit(Mutex<Option<(u32, Moment)>>);

impl PageLimit {
    /// The size that a read would try first.
    pub(super) fn size(&self, usual: u32, now: Moment) -> u32 {
        let known = self.0.lock().filter(|(_, since)| now.since(*since) <= CAUTION);
        known.map_or(usual, |(rows, _)| rows.min(usual))
    }

    /// Reads a page of the `usual` size, or else of the first smaller one that is taken. If none
    /// is, the size was not at fault, and later pages are no smaller for it.
    pub(super) async fn read<T, F: Future<Output = Result<T, ReadError>>>(
        &self,
        usual: u32,
        now: Moment,
        page: impl Fn(u32) -> F,
    ) -> Result<T, ReadError> {
        let first = self.size(usual, now);
        let mut rows = first;
        loop {
            match page(rows).await {
                Err(ReadError::TooLarge(_)) if rows > 1 => rows /= 2,
                Err(ReadError::TooHeavy(_)) if rows > SMALL_PAGE => rows /= CUT_AFTER_TIMEOUT,
                Ok(page) if rows < first => {
                    *self.0.lock() = Some((rows, now));
                    return Ok(page);
                }
                outcome => return outcome,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn pages_shrink_for_a_while_and_only_if_that_helps() {
        let limit = PageLimit::default();
        let read = async |taken: u32, seconds: u64| {
            let refusal = || ReadError::TooLarge(Arc::new(std::fmt::Error));
            let page = |rows| async move { (rows <= taken).then_some(rows).ok_or_else(refusal) };
            limit.read(1000, Moment(seconds * 1_000_000), page).await.ok()
        };
        assert_eq!([read(0, 0).await, read(1000, 0).await], [None, Some(1000)]);
        assert_eq!([read(300, 1).await, read(1000, 2).await], [Some(250); 2]);
        assert_eq!(read(1000, 62).await, Some(1000));
    }

    #[tokio::test]
    async fn a_page_that_times_out_is_cut_down_in_a_few_steps() {
        let (limit, tried) = (PageLimit::default(), Mutex::new(Vec::new()));
        let read = async |taken: u32| {
            let page = |rows| {
                tried.lock().push(rows);
                let timeout = ReadError::TooHeavy(Arc::new(std::fmt::Error));
                std::future::ready((rows <= taken).then_some(rows).ok_or(timeout))
            };
            limit.read(2000, Moment(0), page).await.ok()
        };
        assert_eq!(
            [read(0).await, read(300).await, read(2000).await],
            [None, Some(250), Some(250)]
        );
        assert_eq!(*tried.lock(), [2000, 250, 31, 2000, 250, 250]);
    }
}
