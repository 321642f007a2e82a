/** Translates ScyllaDB's CQL into text that Cassandra's parser takes. Knows tokens, not tables. */
package pilotfish.cassandra.syntax;
