package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.service.pager.PagingState;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.QueryMessage;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnDefaultNode;

/** PER PARTITION LIMIT and paged searches. */
class PagingTest extends OnDefaultNode {
    private static final int ROWS = 3 * MAX_CANDIDATES;
    private static final String ANN = " ORDER BY v ANN OF [1, 0] ";
    private static final String PAGED = " ALLOW FILTERING WITH ann_options = {'paged': true}";

    /** A lower {@code p} is nearer to the query. Each partition has 12 rows in a run. */
    @BeforeAll
    static void createTable() {
        CQL.run("CREATE TABLE chunks (k int, p int, loose int, v vector<float, 2>, PRIMARY KEY (k, p))");
        CQL.run("CREATE INDEX ON chunks (v) USING 'vector_index'");
        IntStream.range(0, ROWS).forEach(p -> CQL.run(
                "INSERT INTO chunks (k, p, loose, v) VALUES (%d, %d, %2$d, [40, %2$d])".formatted(p / 12, p)));
    }

    /** Has the engine rank the rows from {@code first} on, with ties, and heed the members of {@code paging} or not. */
    private static void ranksFrom(int first, boolean hasPaging) {
        ENGINE.answers(exchange -> {
            JsonNode search = ENGINE.lastSearch().json();
            int perPartition = hasPaging ? search.path("per_partition_limit").asInt(ROWS) : ROWS;
            String cursor = search.path("after").asText();
            int after = cursor.isEmpty() ? first - 1 : Integer.parseInt(cursor.substring(cursor.length() - 8), 16);
            List<Integer> keys = IntStream.range(after + 1, ROWS)
                    .filter(p -> p - Math.max(first, partition(p) * 12 - (p < 12 ? 12 : 0)) < perPartition)
                    .limit(search.get("limit").asInt()).boxed().toList();
            MockEngine.reply(exchange, 200, MockEngine.answer(keys.size(),
                    "{\"k\":%s,\"p\":%s}".formatted(keys.stream().map(PagingTest::partition).toList(), keys)));
        });
    }

    /** Rows below 0 are ones that the first partition has lost. */
    private static int partition(int p) {
        return p / 12;
    }

    private static List<List<Integer>> pages(String search, int size) {
        List<List<Integer>> pages = new ArrayList<>();
        PagingState state = null;
        do {
            ResultSet page = page(search, size, state);
            pages.add(page.rows.stream().map(row -> ByteBufferUtil.toInt(row.get(0))).toList());
            state = page.metadata.getPagingState();
        } while (state != null);
        return pages;
    }

    private static ResultSet page(String search, int size, PagingState state) {
        QueryOptions options = QueryOptions.create(
                ConsistencyLevel.ONE, List.of(), false, size, state, null, ProtocolVersion.V4, null);
        return ((ResultMessage.Rows) CQL.send(new QueryMessage(search, options))).result;
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void eachPartitionGivesItsBestRowsThatPass(boolean hasPaging) {
        ranksFrom(0, hasPaging);
        assertEquals(List.of(0, 1, 12), keys("SELECT p FROM chunks" + ANN + "PER PARTITION LIMIT 2 LIMIT 3"));
        assertEquals(hasPaging, ENGINE.searches.size() == 1);
        String filtered =
                "SELECT p FROM chunks WHERE loose > %d" + ANN + "PER PARTITION LIMIT 1 LIMIT 2 ALLOW FILTERING";
        assertEquals(List.of(7, 12), keys(filtered.formatted(6)));
        assertEquals(List.of(101, 108), keys(filtered.formatted(100)));
    }

    @Test
    void aPartitionWhoseBestRowIsGoneGivesItsNext() {
        ranksFrom(-2, true);
        assertEquals(List.of(0, 12), keys("SELECT p FROM chunks" + ANN + "PER PARTITION LIMIT 1 LIMIT 2"));
    }

    @Test
    void pagesFollowOneAnotherUpToTheLimit() {
        ranksFrom(0, true);
        for (String options : List.of("{'paged': true}", "{'paged': true, 'read_rows': false}")) {
            String search = "SELECT p FROM chunks" + ANN + "%s WITH ann_options = " + options;
            assertEquals(List.of(List.of(0, 1), List.of(2, 3), List.of(4)), pages(search.formatted("LIMIT 5"), 2));
            // Four rows passed, the score 0.5, and the key (0, 3).
            assertEquals("000000043f000000000400000000000400000003", ENGINE.lastSearch().json().get("after").asText());
            assertEquals(List.of(100, 20),
                    pages(search.formatted("LIMIT 100000"), 100).stream().map(List::size).toList());
            assertEquals(List.of(List.of(0, 12), List.of(24)),
                    pages(search.formatted("PER PARTITION LIMIT 1 LIMIT 3"), 2));
        }
    }

    @Test
    void aPageThatHasReadItsMostRowsIsCutShortAndTheNextGoesOn() {
        ranksFrom(0, true);
        List<List<Integer>> pages = pages(
                "SELECT p FROM chunks WHERE loose IN (1, 2, 3, 100, 119)" + ANN + "LIMIT 10" + PAGED, 2);
        assertEquals(List.of(List.of(1, 2), List.of(3), List.of(), List.of(100, 119), List.of()), pages);
    }

    @Test
    void aClientThatDoesNotPageGetsNoShortAnswer() {
        ranksFrom(0, true);
        String search = "SELECT p FROM chunks WHERE loose IN (1, 119)" + ANN + "LIMIT 2" + PAGED;
        assertThrows(InvalidRequestException.class, () -> page(search, -1, null));
    }

    @Test
    void whatCannotBePagedIsRefused() {
        String search = "SELECT p FROM chunks" + ANN;
        CQL.refuses(search + "LIMIT 10 OFFSET 10", "'paged': true");
        CQL.refuses(search + "LIMIT 1001", "'paged': true");
        CQL.refuses(search + "LIMIT 100001" + PAGED, "from 1 to 100000");
        CQL.refuses("SELECT p FROM chunks WHERE loose = 1" + ANN + "PER PARTITION LIMIT 1 LIMIT 2" + PAGED,
                "must evaluate all of WHERE");
        PagingState foreign = page("SELECT p FROM chunks", 1, null).metadata.getPagingState();
        assertThrows(InvalidRequestException.class, () -> page(search + "LIMIT 5" + PAGED, 2, foreign));
        assertEquals(List.of(), ENGINE.searches);
        ENGINE.extensions = List.of();
        Await.until(() -> CQL.refuses(search + "LIMIT 5" + PAGED, "too old for 'paged'"));
    }
}
