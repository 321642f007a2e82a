//! Why a row is or is not found.

use std::fmt;

use pilotfish_merge::{RowFacts, VectorState};
use pilotfish_model::{Now, Observation, PrimaryKey, Timestamp};

use super::Pipeline;
use super::verify::Fault;
use crate::RequestError;

/// What the index and the table say of one row.
#[derive(Clone, Debug, PartialEq)]
pub struct Explanation {
    /// In a word.
    pub verdict: Verdict,
    /// In a sentence.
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

impl Pipeline {
    pub(crate) async fn explain(&self, key: PrimaryKey) -> Result<Explanation, RequestError> {
        let row = self.table.read(key.clone()).await?;
        let facts = self.facts(vec![key]).await?.pop().flatten();
        let (verdict, detail) = self.judge(&row, facts.as_ref());

        let now = Now::read();
        let held = facts.as_ref().filter(|facts| facts.vector == VectorState::Indexed);
        let (written_at, expires) = match (&row.vector, &facts) {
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
            vector: row.vector.and_then(|cell| cell.value),
        })
    }

    fn judge(&self, row: &Observation, facts: Option<&RowFacts>) -> (Verdict, String) {
        if let Some(why) = self.rejection(row) {
            let detail = format!("its vector cannot be indexed, because {why}; write another");
            return (Verdict::Rejected, detail);
        }
        let (verdict, detail) = match (self.fault(row, facts), facts) {
            (Some(Fault::Missing), _) if !self.is_in_step() => {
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
            (None, Some(facts)) if row.vector.is_some() => {
                if facts.row.is_some_and(|row| self.searcher.is_searchable(row)) {
                    (Verdict::Indexed, "the index holds what the table holds")
                } else {
                    (Verdict::Rejected, "a column that partitions this local index is null")
                }
            }
            (None, Some(RowFacts { vector: VectorState::Expired, .. })) => {
                (Verdict::Expired, "its vector's TTL ran out")
            }
            (None, Some(RowFacts { vector: VectorState::Deleted, .. })) => {
                (Verdict::Deleted, "it was deleted, or its vector was set to null")
            }
            (None, _) => (
                Verdict::Absent,
                "the table has no vector under this key: none was written, or it was deleted or \
                 expired longer ago than the late horizon",
            ),
        };
        (verdict, detail.to_owned())
    }
}
