package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.cassandra.db.ConsistencyLevel;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.Node;

/** The default dialect on two nodes. */
@Tag("cluster")
class DefaultClusterTest {
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 2";

    /** More than a page of an exact scan. */
    private static final int ROWS = 700;

    private static final MockEngine ENGINE = MockEngine.http(0);
    private static final Node SEED = node("default-first");
    private static final Node SECOND = node("default-second").seededBy(SEED).yaml("auto_bootstrap", false);

    private static Cql cql;

    private static Node node(String name) {
        return new Node(name).withoutSyncs()
                .property("cassandra.enable_nodelocal_queries", true)
                .property("cassandra.ring_delay_ms", 3000)
                .property("pilotfish.local", false)
                .property("pilotfish.max_candidates", 8)
                .property("pilotfish.primary_uri", ENGINE.uri());
    }

    @BeforeAll
    static void start() {
        SEED.launch();
        SECOND.launch();
        cql = SEED.ready().connect().at(ConsistencyLevel.QUORUM);
        SECOND.ready();
        Await.until(() -> assertTrue(SEED.log().contains("is now UP") && SECOND.log().contains("is now UP")));
        for (int factor = 1; factor <= 2; factor++) {
            change("CREATE KEYSPACE rf%d WITH replication = {'class': 'SimpleStrategy', 'replication_factor': %1$d}"
                    .formatted(factor));
        }
    }

    @AfterAll
    static void stop() {
        SEED.close();
        SECOND.close();
        ENGINE.close();
    }

    /** Runs DDL, and waits until both nodes have taken it. */
    private static void change(String... statements) {
        List.of(statements).forEach(cql::run);
        try (Cql local = SEED.connect()) {
            Await.until(() -> assertEquals(local.lines("SELECT schema_version FROM system.local"),
                    local.lines("SELECT schema_version FROM system.peers_v2")));
        }
    }

    /** SAI builds in the background, and the other node hears of that by gossip. */
    private static void awaitSai(String query) {
        Await.until(() -> assertDoesNotThrow(() -> cql.run(query)));
    }

    @Test
    void anExactScanAndSaiFindTheRowsOfEveryNode() {
        for (String table : List.of("rf1.t", "rf2.t")) {
            change("CREATE TABLE " + table + " (p int PRIMARY KEY, n int, m map<int, int>, v vector<float, 2>)",
                    "CREATE INDEX ON " + table + " (n) USING 'sai'",
                    "CREATE INDEX ON " + table + " (ENTRIES(m)) USING 'sai'",
                    "CREATE INDEX ON " + table + " (v) USING 'vector_index' "
                            + "WITH OPTIONS = {'similarity_function': 'euclidean'}");
            String select = "SELECT p FROM " + table + " WHERE ";
            awaitSai(select + "n > 0 AND m[1] = 1");
            IntStream.range(0, ROWS).forEach(p -> cql.run(
                    "INSERT INTO %s (p, n, m, v) VALUES (%d, %2$d, {1: %d}, [1, %2$d])".formatted(table, p, p % 2)));
            ENGINE.ranks(IntStream.range(0, ROWS).boxed().toList());
            assertEquals(List.of("p=21", "p=22"), cql.lines(select + "n > 20" + ANN));
            assertEquals(List.of("p=21", "p=23"), cql.lines(select + "n > 20 AND m[1] = 1" + ANN));
            assertEquals(List.of("p=31"), cql.lines(select + "p IN (30, 31) AND n > 20 AND m[1] = 1" + ANN));

            change("CREATE INDEX ON " + table + " (v) USING 'sai' WITH OPTIONS = {'similarity_function': 'euclidean'}");
            ENGINE.answers(429, "busy");
            awaitSai(select + "n >= 0" + ANN);
            assertEquals(List.of("p=21", "p=22"), cql.lines(select + "n > 20 AND n < 25" + ANN));
        }
    }

    @Test
    void everyReplicaLogsANewFilterColumnAndRemindsOfABackdatedWrite() {
        change("CREATE TABLE rf2.logged (p int PRIMARY KEY, f int, v vector<float, 2>)",
                "CREATE INDEX ON rf2.logged (v) USING 'vector_index'");
        // No wait follows, since the statement itself waits until every node logs the column.
        cql.run("CREATE INDEX ON rf2.logged (v, f) USING 'vector_index'");
        cql.run("UPDATE rf2.logged SET f = 5 WHERE p = 1");
        cql.run("UPDATE rf2.logged USING TIMESTAMP 7 SET f = 6 WHERE p = 2");
        for (Node node : List.of(SEED, SECOND)) {
            try (Cql direct = node.connect().at(ConsistencyLevel.NODE_LOCAL)) {
                List<String> rows = direct.lines("SELECT p, f, \"cdc$operation\" AS op FROM rf2.logged_scylla_cdc_log");
                assertTrue(rows.containsAll(List.of("p=1 f=5 op=1", "p=2 op=9")), rows::toString);
            }
        }
    }
}
