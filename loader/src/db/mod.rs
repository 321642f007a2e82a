//! What is asked of the database. Values travel as wire bytes, as the model keeps them.

mod error;
mod schema;
mod select;

pub use self::error::DbError;
pub use self::schema::{Destination, Table};
pub(crate) use self::select::{Cell, Raw, Select, Term};
