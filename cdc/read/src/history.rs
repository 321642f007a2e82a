//! Noticing, in the cluster's history, that the schema has changed or a table was truncated.

use std::collections::VecDeque;

use uuid::Uuid;

use crate::database::{Database, ReadError};

/// How many of the latest rows each poll asks for.
const ROWS_READ: usize = 16;

/// Successive polls can reach different nodes, so more than the latest rows are remembered.
const ROWS_REMEMBERED: usize = 1024;

/// What the cluster's history shows since it was last read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct News {
    /// The schema or a table's streams may have changed.
    pub changed: bool,
    /// A TRUNCATE of some table may have been requested.
    pub truncation: bool,
}

/// The part of the cluster's history that has been seen.
#[derive(Default)]
pub struct History {
    known_states: VecDeque<Uuid>,
}

impl History {
    /// What has happened since the last call that succeeded.
    pub async fn news(&mut self, db: &dyn Database) -> Result<News, ReadError> {
        let mut rows = db.history(ROWS_READ).await?;
        rows.retain(|row| !self.known_states.contains(&row.state));
        let truncates = |text: &String| text.to_ascii_lowercase().contains("truncat");
        let may_have_missed_some = rows.len() == ROWS_READ;
        let truncation =
            may_have_missed_some || rows.iter().flat_map(|row| &row.description).any(truncates);
        let news = News { changed: !rows.is_empty(), truncation };
        self.known_states.extend(rows.into_iter().rev().map(|row| row.state));
        self.known_states.drain(..self.known_states.len().saturating_sub(ROWS_REMEMBERED));
        Ok(news)
    }
}
