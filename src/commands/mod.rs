//! One module for each subcommand: its `Args` and its `run`.

#[cfg(feature = "bench")]
pub(crate) mod bench;
pub(crate) mod completions;
pub(crate) mod demo;
pub(crate) mod dev;
pub(crate) mod doctor;
pub(crate) mod explain;
#[cfg(feature = "loader")]
pub(crate) mod load;
#[cfg(feature = "loader")]
pub(crate) mod query;
pub(crate) mod serve;
pub(crate) mod status;
#[cfg(feature = "loader")]
pub(crate) mod tune;
pub(crate) mod verify;
