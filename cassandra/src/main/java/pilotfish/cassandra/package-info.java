/**
 * Makes Apache Cassandra speak ScyllaDB's vector search contract.
 *
 * <p>Cassandra enters the plugin at three points: {@code Handler} sees every statement, {@code log.CaptureHook} sees
 * every write that a replica applies, and {@code vector_index} is the index class.
 */
package pilotfish.cassandra;
