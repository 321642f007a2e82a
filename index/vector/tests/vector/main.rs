//! One suite for every backend. What only the native one promises is in `churn` and `shapes`.

mod b1;
mod churn;
mod concurrency;
mod contract;
mod live_saves;
mod on_disk;
mod scans;
mod shapes;
mod snapshots;
mod support;
