package pilotfish.cassandra;

/** Whose rules the plugin follows where Cassandra's and ScyllaDB's differ. */
public enum Dialect {
    /** Runs what stock Cassandra runs, and checks every row against WHERE. */
    CASSANDRA,

    /** Stands in for ScyllaDB, with its refusals and its trust in the engine, so that it hides no engine fault. */
    SCYLLADB;

    public boolean isInForce() {
        return this == Settings.DIALECT;
    }
}
