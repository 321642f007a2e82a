//! One suite for every engine. What only the native one promises is in `churn` and `shapes`.

mod concurrency;
mod contract;
mod support;
