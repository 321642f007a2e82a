package pilotfish.cassandra;

import static java.util.stream.Collectors.toCollection;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.Log;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.Node;

/** Three nodes with random tokens. The third joins while the other two take writes. */
@Tag("cluster")
class ClusterTest {
    private static final MockEngine ENGINE = MockEngine.http(0);
    private static final Node SEED = node("first");
    private static final Node SECOND = node("second").seededBy(SEED).yaml("auto_bootstrap", false);
    private static final Node JOINER = node("third").seededBy(SEED);
    private static final List<Node> NODES = List.of(SEED, SECOND, JOINER);

    private static Cql cql;

    /** Logs that are older than the third node, by replication factor from 1. */
    private static List<Log> early;
    private static int writtenEarly;

    private static Node node(String name) {
        return new Node(name).withoutSyncs()
                .yaml("hints_flush_period", "100ms")
                .property("cassandra.enable_nodelocal_queries", true)
                .property("cassandra.ring_delay_ms", 3000)
                .property("pilotfish.dialect", "scylladb")
                .property("pilotfish.local", false)
                .property("pilotfish.primary_uri", ENGINE.uri())
                .property("pilotfish.stream_set_delay_ms", 2000);
    }

    @BeforeAll
    static void growCluster() {
        SEED.launch();
        SECOND.launch();
        cql = SEED.ready().connect();
        SECOND.ready();
        Await.until(() -> assertTrue(SEED.log().contains("is now UP") && SECOND.log().contains("is now UP")));
        awaitPeers(1);
        for (int factor = 1; factor <= 3; factor++) {
            cql.run("CREATE KEYSPACE rf%d WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': %1$d}"
                    .formatted(factor));
        }
        early = List.of(indexedTable(1, "early"), indexedTable(2, "early"), indexedTable(3, "early"));
        CompletableFuture<Node> joined = CompletableFuture.supplyAsync(JOINER::start);
        Await.until(() -> {
            early.forEach(log -> write(log, writtenEarly, writtenEarly + 2, ""));
            writtenEarly += 2;
            assertTrue(joined.isDone());
        });
        joined.join();
        awaitPeers(2);
    }

    @AfterAll
    static void stop() {
        NODES.forEach(Node::close);
        ENGINE.close();
    }

    @Test
    void noWriteDuringTheJoinIsMissingFromTheLog() {
        early.forEach(log -> Await.until(() -> assertEquals(keys(0, writtenEarly), logged(log, 0, writtenEarly))));
    }

    @Test
    void aJoinBringsANewSetUnlessEveryNodeStillHoldsEverything() {
        Await.until(() -> assertEquals(List.of(2, 2, 1), early.stream().map(log -> log.sets().size()).toList()));
        awaitPeers(2);
        for (Log log : early) {
            long opens = log.sets().get(log.sets().size() - 1);
            write(log, 100_000, 100_100, " USING TIMESTAMP " + opens * 1000);
            assertLoggedBesideItsRows(log, 100_000, 100_100);
        }
    }

    @Test
    void lateWritesReachAClosedSetThatNoLongerFitsTheRing() {
        for (Log log : early) {
            write(log, 200_000, 200_200, " USING TIMESTAMP " + log.sets().get(0) * 1000);
            Await.until(() -> assertEquals(keys(200_000, 200_200), logged(log, 200_000, 200_200)));
        }
    }

    @Test
    void aNewLogFitsTheRingAndAnyNodeCoordinatesASearch() {
        Log log = indexedTable(2, "fresh");
        write(log, 0, 100, "");
        assertLoggedBesideItsRows(log, 0, 100);
        ENGINE.finds(5, "{\"p\":[5,1,4,2,3]}");
        for (Node node : NODES) {
            try (Cql other = node.connect().at(ConsistencyLevel.QUORUM)) {
                assertEquals(List.of("p=5", "p=1", "p=4", "p=2", "p=3"),
                        other.lines("SELECT p FROM rf2.fresh ORDER BY v ANN OF [1, 0] LIMIT 5"));
            }
        }
    }

    @Test
    void aNodeThatWasDownLogsItsHintsAsTheSameRowsAndEveryNodeNotesATruncation() throws IOException {
        List<Log> logs = List.of(indexedTable(2, "hinted"), indexedTable(3, "hinted"));
        JOINER.stop();
        logs.forEach(log -> write(log, 0, 100, "", ConsistencyLevel.ONE));
        JOINER.start();
        for (Log log : logs) {
            Await.until(() -> assertEquals(100 * (logs.indexOf(log) + 2),
                    NODES.stream().mapToInt(node -> local(node, log.name(), 0, 100).size()).sum()));
            Await.until(() -> assertDoesNotThrow(() -> assertLoggedBesideItsRows(log, 0, 100)));
            assertEquals(100, cql.at(ConsistencyLevel.ALL).rows("SELECT p FROM " + log.name()).size());
        }
        cql.run("TRUNCATE rf2.hinted");
        for (Node node : NODES) {
            try (Cql other = node.connect()) {
                List<String> history = other.lines("SELECT description FROM system.group0_history");
                assertEquals(1, history.stream().filter(row -> row.contains("Truncating table")).count());
            }
        }
    }

    private static Log indexedTable(int factor, String name) {
        cql.run("CREATE TABLE rf" + factor + "." + name + " (p int PRIMARY KEY, v vector<float, 2>)");
        cql.run("CREATE INDEX ON rf" + factor + "." + name + " (v) USING 'vector_index'");
        awaitPeers(cql.rows("SELECT peer FROM system.peers_v2").size());
        return new Log(cql, "rf" + factor, name);
    }

    /** Waits until the seed has this many peers, all with tokens and with its schema. */
    private static void awaitPeers(int count) {
        Await.until(() -> {
            String schema = cql.lines("SELECT schema_version FROM system.local").get(0) + " tokens=";
            List<String> peers = cql.lines("SELECT schema_version, tokens FROM system.peers_v2");
            assertEquals(count, peers.stream().filter(peer -> peer.startsWith(schema)).count());
        });
    }

    private static void write(Log log, int from, int to, String using) {
        write(log, from, to, using, log.keyspace().equals("rf3") ? ConsistencyLevel.QUORUM : ConsistencyLevel.ALL);
    }

    private static void write(Log log, int from, int to, String using, ConsistencyLevel level) {
        String insert = "INSERT INTO " + log.keyspace() + "." + log.table() + " (p, v) VALUES (%d, [1, 2])" + using;
        IntStream.range(from, to).forEach(p -> cql.at(level).run(insert.formatted(p)));
    }

    /** Each node has logged just the rows that it holds, so nothing was forwarded, and readers find them all. */
    private static void assertLoggedBesideItsRows(Log log, int from, int to) {
        String base = log.keyspace() + "." + log.table();
        Await.until(() -> NODES.forEach(
                node -> assertEquals(local(node, base, from, to), local(node, log.name(), from, to))));
        assertEquals(keys(from, to), logged(log, from, to));
    }

    /** The keys in the log, read stream by stream as the engine does. */
    private static Set<Integer> logged(Log log, int from, int to) {
        Set<Integer> keys = new TreeSet<>();
        cql.at(ConsistencyLevel.ONE);
        for (long set : log.sets()) {
            for (ByteBuffer stream : log.streams(set, 0)) {
                String where = " WHERE \"cdc$stream_id\" = 0x" + ByteBufferUtil.bytesToHex(stream);
                keys.addAll(select(cql, log.name() + where, from, to));
            }
        }
        return keys;
    }

    private static Set<Integer> local(Node node, String table, int from, int to) {
        try (Cql direct = node.connect().at(ConsistencyLevel.NODE_LOCAL)) {
            return select(direct, table, from, to);
        }
    }

    private static Set<Integer> select(Cql connection, String source, int from, int to) {
        return connection.rows("SELECT p FROM " + source).stream()
                .map(row -> row.getInt("p"))
                .filter(p -> from <= p && p < to)
                .collect(toCollection(TreeSet::new));
    }

    private static Set<Integer> keys(int from, int to) {
        return IntStream.range(from, to).boxed().collect(toCollection(TreeSet::new));
    }
}
