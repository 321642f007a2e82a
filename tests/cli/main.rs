//! The `pilotfish` command as its users run it.

mod local;
mod serve;
mod support;
mod usage;
