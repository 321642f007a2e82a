//! The routes, over real sockets, on indexes filled by hand. No database takes part.

mod answers;
mod browser;
mod channel;
mod connections;
mod contract;
mod guards;
mod metrics;
mod node;
mod openapi;
mod page;
mod search;
mod shards;
mod support;
mod text;
mod tls;
