/** The coordinator's half of {@code ORDER BY ... ANN OF}: ask the engine for keys, then read the rows. */
package pilotfish.cassandra.search;
