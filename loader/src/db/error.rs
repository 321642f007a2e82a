//! The driver's errors, sorted by whether a retry can help.

use scylla::errors;
use scylla::errors::ExecutionError::{self, BadQuery, LastAttemptError, PrepareError};
use scylla::errors::PrepareError::AllAttemptsFailed;
use scylla::errors::RequestAttemptError::DbError as Answer;

use crate::names::printable;

/// Why a statement failed.
#[derive(Debug, thiserror::Error)]
pub enum DbError {
    /// The statement or its values are wrong, and trying again will not help.
    #[error("{}", printable(.0, 2000))]
    Invalid(String),
    /// The database is busy, restarting or out of reach.
    #[error("{}", printable(.0, 2000))]
    Transient(String),
    /// Anything else, such as a missing permission.
    #[error("{}", printable(.0, 2000))]
    Failed(String),
}

impl DbError {
    /// The status of Pilotfish's refusal of a search, if the database passed on nothing else.
    /// ScyllaDB did so before 2026.1.2.
    pub(crate) fn bare_status(&self) -> Option<u16> {
        let Self::Invalid(message) = self else { return None };
        let (_, rest) = message.split_once("HTTP status")?;
        let rest = rest.trim_start_matches([':', ' ']);
        rest.get(..3)?.parse().ok().filter(|_| !rest.trim_end_matches([':', ' ']).contains(':'))
    }

    pub(super) fn unreadable(error: impl ToString) -> Self {
        Self::Failed(format!("the database's answer cannot be read: {}", error.to_string()))
    }
}

impl From<ExecutionError> for DbError {
    fn from(error: ExecutionError) -> Self {
        use errors::DbError::*;
        let (cause, message) = match error {
            LastAttemptError(Answer(cause, message))
            | PrepareError(AllAttemptsFailed { first_attempt: Answer(cause, message) }) => {
                (cause, message)
            }
            BadQuery(_) => return Self::Invalid(error.to_string()),
            _ => return Self::Transient(error.to_string()),
        };
        match cause {
            Invalid => Self::Invalid(message),
            SyntaxError | ConfigError | AlreadyExists { .. } => Self::Failed(message),
            Unauthorized | AuthenticationError => Self::Failed(message),
            _ => Self::Transient(message),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_bare_only_if_no_message_follows_it() {
        let status = |message: &str| DbError::Invalid(message.to_owned()).bare_status();
        assert_eq!(status("search failed: HTTP status 503"), Some(503));
        assert_eq!(status("HTTP status: 503 Service Unavailable"), Some(503));
        assert_eq!(status("HTTP status 503: shard 1/3 is unavailable"), None);
        assert_eq!(status("HTTP status"), None);
    }
}
