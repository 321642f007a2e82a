/** The coordinator's half of {@code ORDER BY ... ANN OF}: ask the engine for keys, then read and check the rows. */
package pilotfish.cassandra.search;
