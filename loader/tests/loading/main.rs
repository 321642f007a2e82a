//! Files made here, taken as far as a load goes without a database.

mod arrays;
mod damage;
mod json;
mod parquet;
mod schema;
mod support;
mod text;
