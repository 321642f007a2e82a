//! Why a row is or is not found.

use std::fmt;

use pilotfish_merge::{RowFacts, TargetState};
use pilotfish_model::{Observation, PrimaryKey, Timestamp};

use super::build::{Build, Comparer, Fault};
use crate::error::RequestError;

/// What the index and the table say of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// What became of the row, in a word.
    pub verdict: Verdict,
    /// What became of the row, in a sentence.
    pub detail: String,
    /// When the index took in what it holds of the row.
    pub indexed_at: Option<Timestamp>,
    /// The timestamp of the vector, or of its removal.
    pub written_at: Option<Timestamp>,
    /// When the vector expires or expired.
    pub expires_at: Option<Timestamp>,
    /// The vector that the table holds.
    pub vector: Option<Vec<f32>>,
}

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Searches find it.
    Indexed,
    /// The table has it, and the index does not yet.
    NotYetRead,
    /// The index has an earlier state of it, or still has it though the table does not.
    Stale,
    /// Its vector cannot be indexed, or it belongs to no partition of a local index.
    Rejected,
    /// Its vector's TTL ran out.
    Expired,
    /// It was deleted, or its vector set to null.
    Deleted,
    /// Neither the table nor the index has a vector for it.
    Absent,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Indexed => "indexed",
            Self::NotYetRead => "not yet read",
            Self::Stale => "stale",
            Self::Rejected => "rejected",
            Self::Expired => "expired",
            Self::Deleted => "deleted",
            Self::Absent => "absent",
        })
    }
}

const IF_IT_LASTS: &str = "if this lasts, `pilotfish verify --repair` mends it";

/// `is_in_step` says that the index serves, and lacks only the end of the log.
pub(crate) async fn explain(
    build: &Build,
    key: PrimaryKey,
    is_in_step: bool,
) -> Result<Explanation, RequestError> {
    let comparer = build.comparer()?;
    let row = build.table.context.read_row(&comparer.projection, key.clone()).await?;
    let facts = build.port.facts(vec![key]).await?.pop().flatten();
    let (verdict, detail) = judge(build, &comparer, &row, facts.as_ref(), is_in_step);

    let now = build.table.context.service.clock.now();
    let held = facts.as_ref().filter(|facts| facts.row.is_some());
    let (written_at, expires) = match (comparer.target(&row), &facts) {
        (Some(cell), _) => (Some(cell.written), cell.expires),
        (None, Some(facts)) => (facts.written, facts.expires),
        (None, None) => (None, None),
    };
    Ok(Explanation {
        verdict,
        detail,
        indexed_at: held.map(|facts| now.wall - now.moment.since(facts.learnt)),
        written_at,
        expires_at: expires.map(|second| Timestamp(i64::from(second) * 1_000_000)),
        vector: comparer.embedding(&row).map(|embedding| embedding.components().to_vec()),
    })
}

fn judge(
    build: &Build,
    comparer: &Comparer,
    row: &Observation,
    facts: Option<&RowFacts>,
    is_in_step: bool,
) -> (Verdict, String) {
    if let Some(why) = comparer.rejection(row) {
        let detail = format!("its vector cannot be indexed, because {why}; write another");
        return (Verdict::Rejected, detail);
    }
    let (verdict, detail) = match (comparer.fault(row, facts), facts) {
        (Some(Fault::Missing), _) if !is_in_step => {
            (Verdict::NotYetRead, "the scan of the table has not reached it")
        }
        (Some(Fault::Missing), _) => {
            let detail = format!("the table has it and the index does not; {IF_IT_LASTS}");
            return (Verdict::NotYetRead, detail);
        }
        (Some(_), _) => {
            let detail = format!("the index has not taken in its last change; {IF_IT_LASTS}");
            return (Verdict::Stale, detail);
        }
        (None, Some(facts)) if comparer.target(row).is_some() => {
            if facts.row.is_some_and(|row| build.searcher.store().is_searchable(row)) {
                (Verdict::Indexed, "the index holds what the table holds")
            } else {
                (Verdict::Rejected, "a column that partitions this local index is null")
            }
        }
        (None, Some(RowFacts { state: TargetState::Expired, .. })) => {
            (Verdict::Expired, "its vector's TTL ran out")
        }
        (None, Some(RowFacts { state: TargetState::Deleted, .. })) => {
            (Verdict::Deleted, "it was deleted, or its vector was set to null")
        }
        (None, _) => (
            Verdict::Absent,
            "the table has no vector under this key: none was written, or it was deleted or \
                 expired longer ago than the late horizon",
        ),
    };
    let target = if build.searcher.definition().text.is_some() { "text" } else { "vector" };
    (verdict, detail.replace("vector", target))
}
