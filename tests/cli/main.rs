//! The `pilotfish` command as its users run it.

mod limits;
mod local;
mod serve;
mod support;
mod usage;
