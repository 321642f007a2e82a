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
