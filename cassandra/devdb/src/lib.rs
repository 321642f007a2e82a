//! A local Cassandra node with the Pilotfish plugin, for development and tests.
//!
//! [`Node::start`] needs a JDK 17, and Maven the first time: it builds the plugin from the source
//! embedded in this crate and downloads Cassandra, both into the user's cache folder. The node
//! listens on loopback only, and ends with this process however that ends.

mod config;
mod error;
mod folder;
mod install;
mod jdk;
mod node;
mod options;

pub use error::Error;
pub use node::{Node, nodetool};
pub use options::{Member, Options, Profile};
