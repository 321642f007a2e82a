//! The real binary against a real Cassandra.
//!
//! Most tests share one node and one service, each in a keyspace of its own. Tests of faults put
//! a service of their own behind a proxy, and those that stop the database have their own node.

mod applications;
mod changes;
mod chaos;
mod clients;
mod cluster;
mod differential;
mod edges;
mod extremes;
mod faults;
mod fields;
mod freshness;
mod guarded;
mod harness;
mod hybrid;
mod life_cycle;
mod loading;
mod memory;
mod options;
mod querying;
mod recall;
mod replicas;
mod restarts;
mod scylladb;
mod searching;
mod secure;
mod shards;
mod snapshots;
mod strain;
mod topology;
mod trust;
mod unlogged;
mod upgrades;
mod witness;
