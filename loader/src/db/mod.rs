//! What is asked of the database. Values travel as wire bytes, as the model keeps them.

mod schema;
mod select;

use scylla::errors::{self, ExecutionError, PrepareError, RequestAttemptError, SerializationError};
use scylla::frame::response::result::ColumnType;
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::{CellWriter, WrittenCellProof};

pub use self::schema::{Destination, Table};
pub(crate) use self::select::{Select, Term};
use crate::names::printable;

/// A value's wire bytes, or null.
pub(crate) type Cell = Option<Vec<u8>>;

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
    fn unreadable(error: impl ToString) -> Self {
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

/// A bound value that is already serialized.
pub(crate) enum Bound<'a> {
    Value(&'a [u8]),
    Null,
    /// Leaves the cell as it is, and so writes no tombstone.
    Unset,
}

impl SerializeValue for Bound<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType<'_>,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        match self {
            Self::Value(wire) => writer.set_value(wire).map_err(SerializationError::new),
            Self::Null => Ok(writer.set_null()),
            Self::Unset => Ok(writer.set_unset()),
        }
    }
}
