/** Index definitions, table options, and the DDL rules that keep a table and its log in step. */
package pilotfish.cassandra.schema;
