package pilotfish.cassandra.harness;

import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;

/**
 * The base of the tests of ScyllaDB's contract, which share one node in that dialect. They are logged in as its
 * superuser and use the keyspace {@code shop}.
 */
public abstract class OnSharedNode {
    protected static final long FIRST_SET_AGE_MS = 3_600_000;
    protected static final long NEW_SET_DELAY_MS = 2_000;

    protected static final MockEngine ENGINE = MockEngine.http(0);
    protected static final MockEngine SECONDARY_ENGINE = MockEngine.http(0);
    protected static final Node NODE = new Node("shared").withoutSyncs()
            .yaml("authenticator", "PasswordAuthenticator")
            .yaml("authorizer", "CassandraAuthorizer")
            .yaml("permissions_validity", "0ms")
            .yaml("dynamic_data_masking_enabled", true)
            .property("pilotfish.dialect", "scylladb")
            .property("pilotfish.primary_uri", ENGINE.uri())
            .property("pilotfish.secondary_uri", SECONDARY_ENGINE.uri())
            .property("pilotfish.sai_as_vector_index", true)
            .property("pilotfish.first_stream_set_age_ms", FIRST_SET_AGE_MS)
            .property("pilotfish.stream_set_delay_ms", NEW_SET_DELAY_MS)
            .start();
    protected static final Cql CQL = NODE.connect().as("cassandra");

    private static final AtomicInteger TABLES = new AtomicInteger();

    static {
        CQL.run("CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
        CQL.run("USE shop");
    }

    @BeforeEach
    void resetEngine() {
        ENGINE.searches.clear();
        ENGINE.finds(0, "{}");
    }

    /** Creates a table from all that follows the name in CREATE TABLE, and returns its name. */
    protected static String table(String definition) {
        String name = "t" + TABLES.incrementAndGet();
        CQL.run("CREATE TABLE " + name + " " + definition);
        return name;
    }

    /** The same, with a vector index named {@code <table>_v_idx} on the column {@code v}. */
    protected static String indexedTable(String definition) {
        String name = table(definition);
        CQL.run("CREATE CUSTOM INDEX ON " + name + " (v) USING 'vector_index'");
        return name;
    }

    protected static Log log(String table) {
        return new Log(CQL, "shop", table);
    }

    protected static long nowMicros() {
        return System.currentTimeMillis() * 1000;
    }
}
