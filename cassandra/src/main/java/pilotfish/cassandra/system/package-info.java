/** ScyllaDB's system tables, as virtual tables. */
package pilotfish.cassandra.system;
