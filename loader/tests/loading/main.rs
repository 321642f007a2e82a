//! Files made here, taken as far as a load goes without a database.

mod arrays;
mod damage;
mod json;
mod nested;
mod parquet;
mod quoting;
mod round_trip;
mod schema;
mod support;
mod text;
