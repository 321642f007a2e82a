//! The driver's errors, sorted by whether a retry can help.

use scylla::errors::{self, ExecutionError, PrepareError, RequestAttemptError};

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
        match error {
            ExecutionError::LastAttemptError(attempt) => attempt.into(),
            ExecutionError::PrepareError(error) => error.into(),
            ExecutionError::BadQuery(_) => Self::Invalid(error.to_string()),
            _ => Self::Transient(error.to_string()),
        }
    }
}

impl From<PrepareError> for DbError {
    fn from(error: PrepareError) -> Self {
        match error {
            PrepareError::AllAttemptsFailed { first_attempt } => first_attempt.into(),
            _ => Self::Transient(error.to_string()),
        }
    }
}

impl From<RequestAttemptError> for DbError {
    fn from(error: RequestAttemptError) -> Self {
        use errors::DbError::*;
        match error {
            RequestAttemptError::DbError(Invalid, message) => Self::Invalid(message),
            RequestAttemptError::DbError(
                SyntaxError
                | Unauthorized
                | AuthenticationError
                | ConfigError
                | AlreadyExists { .. },
                message,
            ) => Self::Failed(message),
            RequestAttemptError::DbError(_, message) => Self::Transient(message),
            _ => Self::Transient(error.to_string()),
        }
    }
}
