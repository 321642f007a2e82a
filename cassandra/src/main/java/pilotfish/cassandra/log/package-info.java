/** The CDC log: its layout, its streams, and the writing of its rows. */
package pilotfish.cassandra.log;
