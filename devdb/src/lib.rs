//! A local Cassandra node with the Pilotfish plugin.
