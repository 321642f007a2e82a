/** The HTTP client of the engines, with failover. */
package pilotfish.cassandra.engine;
