/** CQL values in the JSON of the engine's requests and answers. The two directions differ. */
package pilotfish.cassandra.json;
