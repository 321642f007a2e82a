//! The HTTP side of Pilotfish: the routes that coordinators and operators call, their JSON, TLS,
//! the metrics and the status page.
//!
//! [`Server`] answers from a [`Directory`](pilotfish_actors::Directory) of indexes. Imports point
//! down this table only, no module imports from its parent, and only the first two know axum.
//!
//! | Module | Its job |
//! |---|---|
//! | `server` | sockets, TLS, the allow-list, and the limits on a request's size and time |
//! | `routes` | who may call what, the handlers, and the OpenAPI document |
//! | `search` | a search, from its body to its rows |
//! | `app` | the state that all requests share |
//! | `admission`, `shards`, `metrics` | queues and threads; the calls to peers; the counters |
//! | `error`, `serve_error` | the errors of a request, and of starting |
//! | [`wire`] | the bodies of requests and responses |
//! | `config`, [`limits`], `pem` | settings, fixed limits, and certificate files |

mod admission;
mod answers;
mod app;
mod config;
mod error;
pub mod limits;
mod metrics;
mod pem;
mod routes;
mod search;
mod serve_error;
mod server;
mod shards;
pub mod wire;

pub use config::{MutualTls, Peers, ServerConfig, Threads, TlsConfig, Token, WeakToken};
pub use pem::TlsError;
pub use serve_error::ServeError;
pub use server::Server;
