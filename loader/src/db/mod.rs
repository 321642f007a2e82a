//! What is asked of the database. Values travel as wire bytes, as the model keeps them.

mod error;
mod schema;
mod select;

pub use self::error::DbError;
pub use self::schema::{Destination, Table};
pub use self::select::MAX_PAGED;
pub(crate) use self::select::{Cell, MAX_UNPAGED, Ranking, Raw, Select, Term};
