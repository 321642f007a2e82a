//! How many rows of the log are asked for at a time.

use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Moment;

use crate::database::ReadError;

/// Pages stay small for this long, so that full ones are seldom tried in vain.
const CAUTION: Duration = Duration::from_mins(1);

/// The size of page that the database last took after it refused a larger one. It may have a limit
/// on the size of an answer, which it would hold against the same page for ever.
#[derive(Default)]
pub(super) struct PageLimit(Mutex<Option<(u32, Moment)>>);

impl PageLimit {
    /// Reads a page of the `usual` size, or of the largest half, quarter and so on that is taken.
    /// If none is, the size was not at fault, and later pages are no smaller for it.
    pub(super) async fn read<T, F: Future<Output = Result<T, ReadError>>>(
        &self,
        usual: u32,
        now: Moment,
        page: impl Fn(u32) -> F,
    ) -> Result<T, ReadError> {
        let known = self.0.lock().filter(|(_, since)| now.since(*since) <= CAUTION);
        let first = known.map_or(usual, |(rows, _)| rows.min(usual));
        let mut rows = first;
        loop {
            match page(rows).await {
                Err(ReadError::TooLarge(_)) if rows > 1 => rows /= 2,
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
}
