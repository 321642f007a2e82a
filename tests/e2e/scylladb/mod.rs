//! Where ScyllaDB is harsher than Cassandra, or one of its releases than another, as the plugin
//! imitates that; and `pilotfish doctor`.

mod doctor;
mod log;
mod older;
