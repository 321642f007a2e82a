package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.apache.cassandra.cql3.UntypedResultSet;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.service.pager.PagingState;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.Log;
import pilotfish.cassandra.harness.OnSharedNode;

/** The stream tables, and which stream a write goes to. */
class StreamsTest extends OnSharedNode {
    private static final String ROWS = "(p int PRIMARY KEY, v vector<float, 2>)";

    @Test
    void aLogStartsWith256StreamsInScyllaDbsLayout() {
        Log log = log(indexedTable(ROWS));
        assertEquals(1, log.sets().size());
        assertEquals(System.currentTimeMillis() - FIRST_SET_AGE_MS, log.sets().get(0), 60_000);
        List<ByteBuffer> streams = log.streams(log.sets().get(0), 0);
        assertEquals(256, streams.size());
        for (int i = 0; i < 256; i++) {
            ByteBuffer id = streams.get(i);
            assertEquals(Long.MIN_VALUE + ((i + 1L) << 56) - 1, Log.token(id));
            assertEquals(1, id.getLong(id.position() + 8) & ((1 << 26) - 1), "vnode index 0, version 1");
        }
    }

    @Test
    void aWriteGoesToTheFirstStreamAtOrAfterItsToken() {
        Log log = log(indexedTable(ROWS + " WITH tablets = {'min_tablet_count': 256}"));
        List<ByteBuffer> streams = log.streams(log.sets().get(0), 0);
        assertEquals(256, streams.size());
        IntStream.range(0, 50).forEach(p -> CQL.run("INSERT INTO " + log.table() + " (p) VALUES (" + p + ")"));
        List<UntypedResultSet.Row> rows = CQL.rows("SELECT * FROM " + log.name());
        assertEquals(50, rows.size());
        rows.forEach(row -> assertEquals(streamOf(row.getInt("p"), streams), row.getBytes("cdc$stream_id")));
    }

    @Test
    void aNewSetTakesWritesFromItsTimeOnAndTheClosedSetTakesLateOnes() {
        Log log = log(indexedTable(ROWS));
        String history = "SELECT state_id FROM system.group0_history WHERE key = 'history' LIMIT 1";
        List<String> stateBefore = CQL.lines(history);
        long asked = System.currentTimeMillis();
        CQL.run("ALTER TABLE " + log.table() + " WITH tablets = {'min_tablet_count': 32}");
        assertNotEquals(stateBefore, CQL.lines(history));

        long opens = log.sets().get(1);
        assertTrue(opens >= asked + NEW_SET_DELAY_MS);
        List<ByteBuffer> closed = log.streams(log.sets().get(0), 0);
        List<ByteBuffer> opened = log.streams(opens, 0);
        assertEquals(32, opened.size());
        assertEquals(closed, log.streams(opens, 1));
        assertEquals(opened, log.streams(opens, 2));
        assertTrue(Collections.disjoint(closed, opened));

        CQL.run("INSERT INTO " + log.table() + " (p) VALUES (1) USING TIMESTAMP " + opens * 1000);
        CQL.run("INSERT INTO " + log.table() + " (p) VALUES (2) USING TIMESTAMP " + (opens * 1000 - 1));
        assertEquals(List.of("p=1"), CQL.lines(read(log, List.of(streamOf(1, opened)))));
        assertEquals(List.of("p=2"), CQL.lines(read(log, List.of(streamOf(2, closed)))));
    }

    @Test
    void streamsAreListedInTokenOrderAndTheirSecondPageIsTheFirstAgain() {
        Log log = log(indexedTable(ROWS));
        String query = "SELECT stream_id FROM system.cdc_streams WHERE keyspace_name = 'shop' AND table_name = '"
                + log.table() + "' AND timestamp = " + log.sets().get(0) + " AND stream_state = 0";
        assertEquals(log.streams(log.sets().get(0), 0),
                CQL.rows(query).stream().map(row -> row.getBytes("stream_id")).toList());
        ResultMessage.Rows first = CQL.page(query, 10, null);
        assertEquals(first.result.rows, CQL.page(query, 10, first.result.metadata.getPagingState()).result.rows);
    }

    @Test
    void somePagesOfALogAreShortOrEmptyAndNoRowIsLost() {
        Log log = log(indexedTable(ROWS + " WITH tablets = {'min_tablet_count': 1}"));
        IntStream.range(0, 8).forEach(p -> CQL.run("INSERT INTO " + log.table() + " (p) VALUES (" + p + ")"));
        String stream = ByteBufferUtil.bytesToHex(log.streams(log.sets().get(0), 0).get(0));
        Set<Integer> sizes = new TreeSet<>();
        for (int round = 0; round < 40; round++) {
            String query = "SELECT p FROM " + log.name() + (round < 20 ? "" : " WHERE \"cdc$stream_id\" = 0x" + stream);
            List<String> rows = new ArrayList<>();
            PagingState state = null;
            do {
                ResultMessage.Rows page = CQL.page(query, 4, state);
                state = page.result.metadata.getPagingState();
                rows.addAll(Cql.lines(page));
                sizes.add(state == null ? 4 : page.result.size());
            } while (state != null && rows.size() <= 8);
            assertEquals(CQL.lines(query), rows);
        }
        assertEquals(Set.of(0, 2, 4), sizes);
    }

    @Test
    void oneQueryReadsAtMostAHundredStreams() {
        Log log = log(indexedTable(ROWS + " WITH tablets = {'min_tablet_count': 101}"));
        List<ByteBuffer> streams = log.streams(log.sets().get(0), 0);
        assertEquals(List.of(), CQL.lines(read(log, streams.subList(0, 100))));
        CQL.refuses(read(log, streams), "maximum of 100");
    }

    @Test
    void cdcReadersAreToldOfTabletsButDriversAreNot() {
        assertEquals(List.of("initial_tablets=0"),
                CQL.lines("SELECT initial_tablets FROM system_schema.scylla_keyspaces WHERE keyspace_name = 'shop'"));
        CQL.refuses("SELECT keyspace_name, initial_tablets FROM system_schema.scylla_keyspaces", "does not exist");
    }

    private static ByteBuffer streamOf(int key, List<ByteBuffer> streams) {
        long token = Murmur3Partitioner.instance.getToken(Int32Type.instance.decompose(key)).getLongValue();
        return streams.stream().filter(id -> Log.token(id) >= token).findFirst().orElseThrow();
    }

    private static String read(Log log, List<ByteBuffer> streams) {
        List<String> ids = streams.stream().map(id -> "0x" + ByteBufferUtil.bytesToHex(id)).toList();
        return "SELECT p FROM " + log.name() + " WHERE \"cdc$stream_id\" IN (" + String.join(", ", ids) + ")";
    }
}
