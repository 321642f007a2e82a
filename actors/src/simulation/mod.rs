//! The real actors on paused time, against a model of the database.
//!
//! Everything runs on one thread, and every choice comes from one seed, so a failure replays:
//! `SIMULATION_SEED=17 cargo test -p pilotfish-actors simulation`. `SIMULATION_HISTORIES` says how
//! many histories to run from that seed on.

mod database;
mod histories;
mod log;
mod polling;
mod scenarios;
mod strain;
mod table;
mod workers;
mod world;

pub(crate) use self::world::context;
