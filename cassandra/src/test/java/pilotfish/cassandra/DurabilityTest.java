package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.exceptions.PreparedQueryNotFoundException;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.Log;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.Node;

/** Flushes, crashes and restarts, on a node with the default settings and very little room for memtables. */
class DurabilityTest {
    private static final MockEngine ENGINE = MockEngine.http(0);
    private static final Node NODE =
            new Node("durable").yaml("memtable_heap_space", "4MiB").property("pilotfish.primary_uri", ENGINE.uri());

    private static Cql cql;

    @BeforeAll
    static void start() {
        cql = NODE.start().connect();
        cql.run("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
    }

    @AfterAll
    static void stop() {
        NODE.close();
        ENGINE.close();
    }

    private static Log indexedTable(String name) {
        cql.run("CREATE TABLE ks." + name + " (p int PRIMARY KEY, padding blob, v vector<float, 2>)");
        cql.run("CREATE INDEX ON ks." + name + " (v) USING 'vector_index'");
        return new Log(cql, "ks", name);
    }

    @Test
    void writesDoNotDeadlockWithFlushes() {
        Log log = indexedTable("wide");
        cql.run("ALTER TABLE ks.wide WITH cdc = {'enabled': true}");
        ResultMessage.Prepared insert = cql.prepare("INSERT INTO ks.wide (p, padding) VALUES (?, ?)");
        ByteBuffer padding = ByteBuffer.allocate(100_000);
        IntStream.range(0, 150).forEach(p -> cql.run(insert, Int32Type.instance.decompose(p), padding));
        assertEquals(150, cql.rows("SELECT p FROM " + log.name()).size());
    }

    @Test
    void aCrashLosesNeitherLogRowsNorStreamsNorSearches() {
        // TRUNCATE flushes the base table alone, and its writes are then not replayed.
        Log log = indexedTable("crashed");
        IntStream.range(0, 20).forEach(p -> cql.run("INSERT INTO ks.crashed (p, v) VALUES (" + p + ", [1, 2])"));
        cql.run("TRUNCATE ks.crashed");
        cql.run("INSERT INTO ks.crashed (p, v) VALUES (99, [1, 2])");
        List<String> rows = cql.lines("SELECT * FROM " + log.name());
        List<String> streams = cql.lines("SELECT * FROM system.cdc_streams");
        String query = "SELECT p FROM ks.crashed ORDER BY v ANN OF [1, 2] LIMIT 1";
        ResultMessage.Prepared search = cql.prepare(query);

        NODE.kill();
        cql = NODE.start().connect();

        assertEquals(21, rows.size());
        assertEquals(rows, cql.lines("SELECT * FROM " + log.name()));
        assertEquals(streams, cql.lines("SELECT * FROM system.cdc_streams"));
        assertTrue(cql.lines("SELECT description FROM system.group0_history").toString().contains("Truncating table"));
        assertThrows(PreparedQueryNotFoundException.class, () -> cql.run(search));
        assertEquals(search.statementId, cql.prepare(query).statementId);
        ENGINE.finds(1, "{\"p\":[99]}");
        assertEquals(List.of("p=99"), Cql.lines(cql.run(search)));
    }

    @Test
    void byDefaultSaiOnAVectorStaysCassandrasOwn() {
        cql.run("CREATE TABLE ks.own (p int PRIMARY KEY, v vector<float, 2>)");
        cql.run("CREATE INDEX ON ks.own (v) USING 'sai'");
        cql.run("INSERT INTO ks.own (p, v) VALUES (1, [1, 2])");
        ENGINE.searches.clear();
        Await.until(() -> assertEquals(List.of("p=1"),
                assertDoesNotThrow(() -> cql.lines("SELECT p FROM ks.own ORDER BY v ANN OF [1, 2] LIMIT 1"))));
        assertEquals(List.of(), ENGINE.searches);
    }
}
