package pilotfish.cassandra.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;

/** The base of the tests of the default dialect, which share one node and use its keyspace {@code shop}. */
public abstract class OnDefaultNode {
    protected static final int MAX_CANDIDATES = 40;
    protected static final int REQUEST_THREADS = 4;

    protected static final int JMX_PORT = Node.freePort();
    protected static final MockEngine ENGINE = MockEngine.http(0);
    protected static final Node NODE = new Node("default").withoutSyncs()
            .yaml("native_transport_max_threads", REQUEST_THREADS)
            .file("engines.properties", "primary_uri = " + ENGINE.uri())
            .property("pilotfish.engines_file", "engines.properties")
            .property("pilotfish.sai_as_vector_index", true)
            .property("pilotfish.first_stream_set_age_ms", 3_600_000)
            .property("pilotfish.max_candidates", MAX_CANDIDATES)
            .property("cassandra.jmx.local.port", JMX_PORT)
            .start();
    protected static final Cql CQL = NODE.connect();

    private static final AtomicInteger TABLES = new AtomicInteger();

    static {
        CQL.run("CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
        CQL.run("USE shop");
    }

    @BeforeEach
    void forgetEarlierTests() {
        ENGINE.searches.clear();
        ENGINE.indexStatus = "SERVING";
        ENGINE.shardReport = "{}";
        ENGINE.extensions = List.of("text", "hybrid", "logic", "paging");
        ENGINE.ranks(List.of());
    }

    /** Creates a table and runs the statements, in which {@code %s} stands for its name. Returns the name. */
    protected static String table(String definition, String... statements) {
        String name = "t" + TABLES.incrementAndGet();
        CQL.run("CREATE TABLE " + name + " " + definition);
        run(name, statements);
        return name;
    }

    protected static void run(String table, String... statements) {
        List.of(statements).forEach(statement -> CQL.run(statement.replace("%s", table)));
    }

    /** SAI builds in the background, even on an empty table. */
    protected static void awaitSai(String table) {
        Await.until(() -> assertEquals(List.of(), CQL.lines("SELECT index_name FROM system_views.sai_column_indexes "
                + "WHERE keyspace_name = 'shop' AND table_name = '" + table + "' AND is_queryable = false "
                + "ALLOW FILTERING")));
    }

    /** The column {@code p} of each row. */
    protected static List<Integer> keys(String query) {
        return CQL.rows(query).stream().map(row -> row.getInt("p")).toList();
    }

    protected static String warnings(String statement) {
        return Objects.toString(CQL.run(statement).getWarnings(), "");
    }
}
