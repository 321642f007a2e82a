/** The entry point of a node that runs as a child of the {@code pilotfish} command. */
package pilotfish.cassandra.local;
