package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.exceptions.PreparedQueryNotFoundException;
import org.apache.cassandra.exceptions.UnavailableException;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.messages.QueryMessage;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnSharedNode;

/** The coordinator: what it asks the engine, and what it makes of the answer. */
class SearchTest extends OnSharedNode {
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 3";
    private static final String SEARCH = "SELECT p, c FROM docs" + ANN;

    @BeforeAll
    static void createTable() {
        CQL.run("CREATE TABLE docs (p int, c int, s int STATIC, f text, m map<text, text>, v vector<float, 2>, "
                + "plain vector<float, 2>, PRIMARY KEY (p, c))");
        CQL.run("CREATE INDEX docs_ann ON docs (v, f) USING 'vector_index'");
        CQL.run("INSERT INTO docs (p, c, s, f, v) VALUES (1, 1, 7, 'a', [1, 0])");
        CQL.run("INSERT INTO docs (p, c, f, v) VALUES (1, 2, 'b', [0, 1])");
        CQL.run("INSERT INTO docs (p, c, f, v) VALUES (2, 1, 'a', [-1, 0])");
    }

    private static ByteBuffer vector(float... values) {
        ByteBuffer bytes = ByteBuffer.allocate(values.length * Float.BYTES);
        bytes.asFloatBuffer().put(values);
        return bytes;
    }

    private static ByteBuffer number(int value) {
        return Int32Type.instance.decompose(value);
    }

    @Test
    void rowsComeInTheEnginesOrderEvenAcrossPartitions() {
        ENGINE.finds(3, "{\"p\":[1,2,1],\"c\":[2,1,1]}");
        assertEquals(List.of("p=1 c=2 s=7 score=0.5", "p=2 c=1 score=0.0", "p=1 c=1 s=7 score=1.0"),
                CQL.lines("SELECT p, c, s, similarity_cosine(v, [1.0, 0.0]) AS score FROM docs" + ANN));
        assertEquals(new MockEngine.Search("/api/v1/indexes/shop/docs_ann/ann", "{\"vector\":[1,0],\"limit\":3}"),
                ENGINE.lastSearch());
    }

    @Test
    void aStaleKeyCostsARowEvenIfItsPartitionHasAStaticCell() {
        ENGINE.finds(4, "{\"p\":[1,9,2,1],\"c\":[9,9,1,1]}");
        assertEquals(List.of("p=2 c=1 f='a'"), CQL.lines("SELECT p, c, s, f FROM docs" + ANN));
    }

    @Test
    void theFilterIsForwardedAndNeverCheckedAgain() {
        ENGINE.finds(1, "{\"p\":[1],\"c\":[2]}");
        assertEquals(List.of("f='b'"), CQL.lines("SELECT f FROM docs WHERE f = 'a'" + ANN + " ALLOW FILTERING"));
    }

    @Test
    void everyValueCanBeABindMarker() {
        ResultMessage.Prepared search = CQL.prepare("SELECT c FROM docs WHERE f >= :low AND f < ? AND p IN ? "
                + "AND (c) IN (?) ORDER BY ANN(v, ?) LIMIT ? ALLOW FILTERING BYPASS CACHE");
        ENGINE.finds(1, "{\"p\":[1],\"c\":[2]}");
        ByteBuffer keys = ListType.getInstance(Int32Type.instance, false).decompose(List.of(4, 5));
        assertEquals(List.of("c=2"), Cql.lines(CQL.run(search, UTF8Type.instance.decompose("\"a"), null, keys,
                TupleType.buildValue(number(6)), vector(0.25f, 1e-7f), number(2))));
        assertEquals("""
                {"vector":[0.25,1.0E-7],"limit":2,"filter":{"restrictions":[{"type":"IN","lhs":"p","rhs":[4,5]},\
                {"type":"()IN()","lhs":["c"],"rhs":[[6]]},{"type":">=","lhs":"f","rhs":"\\"a"},\
                {"type":"<","lhs":"f","rhs":null}],"allow_filtering":true}}""", ENGINE.lastSearch().body());
    }

    @Test
    void badBoundValuesAreInvalidRequests() {
        ResultMessage.Prepared search = CQL.prepare("SELECT c FROM docs WHERE p = ? ORDER BY v ANN OF ? LIMIT ?");
        ByteBuffer[][] bad = {
            {number(1), null, number(1)},
            {number(1), vector(), number(1)},
            {number(1), vector(1), number(1)},
            {number(1), vector(1, 2, 3), number(1)},
            {number(1), vector(1, 2), null},
            {number(1), vector(1, 2), number(0)},
            {vector(1, 2), vector(1, 2), number(1)},
        };
        for (ByteBuffer[] values : bad) {
            assertThrows(InvalidRequestException.class, () -> CQL.run(search, values));
        }
        assertEquals(List.of(), ENGINE.searches);
    }

    @Test
    void whatScyllaDbRefusesIsRefusedBeforeAnyRequest() {
        String select = "SELECT p FROM docs";
        Map.of(select + " ORDER BY v ANN OF [1, 0]", "needs a LIMIT",
                        select + " ORDER BY v ANN OF [1, 0] LIMIT 1001", "from 1 to 1000",
                        select + " ORDER BY v ANN OF [1, 0] PER PARTITION LIMIT 1 LIMIT 1", "PER PARTITION LIMIT",
                        select + " ORDER BY v ANN OF [1, 0] DESC LIMIT 1", "DESC",
                        select + " ORDER BY v ANN OF [1, 0], c LIMIT 1", "second ordering",
                        select + " ORDER BY v ANN OF [1, 0, 0] LIMIT 1", "expected 2 elements",
                        select + " ORDER BY v ANN OF null LIMIT 1", "null",
                        select + " ORDER BY plain ANN OF [1, 0] LIMIT 1", "indexed using 'vector_index'",
                        "SELECT count(*) FROM docs" + ANN, "aggregation",
                        "SELECT ANN(v, [1, 0]) FROM docs" + ANN, "Unknown function")
                .forEach(CQL::refuses);
        Map.of("f != 'a'", "Unsupported operator",
                        "m CONTAINS 'a'", "Unsupported operator",
                        "f IS NOT NULL", "Unsupported operator",
                        "m['k'] = 'a'", "Unsupported restriction",
                        "token(p) > 0", "Unsupported restriction",
                        "token(p) <= 5", "restrict the partition key's columns")
                .forEach((where, words) -> CQL.refuses(select + " WHERE " + where + ANN + " ALLOW FILTERING", words));
        assertEquals(List.of(), ENGINE.searches);
    }

    @Test
    void ordinaryQueriesNeverUseTheIndex() {
        CQL.refuses("SELECT c FROM docs WHERE f = 'b'", "ALLOW FILTERING");
        assertEquals(List.of("c=2"), CQL.lines("SELECT c FROM docs WHERE f = 'b' ALLOW FILTERING"));
        assertEquals(List.of("c=2", "c=1"), CQL.lines("SELECT c FROM docs WHERE p = 1 ORDER BY c DESC"));
        assertEquals(List.of(), ENGINE.searches);
    }

    @Test
    void oversampledCandidatesAreRescoredOnlyIfTheIndexIsQuantized() {
        String table = table("(p int PRIMARY KEY, v vector<float, 2>, w vector<float, 2>)");
        String options = " USING 'vector_index' WITH OPTIONS = {'oversampling': 2.3, 'rescoring': true";
        CQL.run("CREATE INDEX ON " + table + " (v)" + options + ", 'quantization': 'b1'}");
        CQL.run("CREATE INDEX ON " + table + " (w)" + options + "}");
        List<String> vectors = List.of("[0, 0]", "null", "[0, 1]", "[9, 9]", "[2, 0]");
        vectors.forEach(v -> CQL.run("INSERT INTO %s (p, v) VALUES (%d, %s)".formatted(table, vectors.indexOf(v), v)));
        ENGINE.finds(5, "{\"p\":[0,1,2,3,4]}");
        assertEquals(List.of("p=4", "p=3", "p=2"), CQL.lines("SELECT p FROM " + table + ANN));
        assertEquals(7, ENGINE.lastSearch().json().get("limit").asInt());
        assertEquals(List.of("p=0", "p=1", "p=2"), CQL.lines("SELECT p FROM " + table + ANN.replace(" v ", " w ")));
    }

    @Test
    void rescoringRowsWithLargeBlobsFitsInTheHeap() {
        String table = table("(p int PRIMARY KEY, photo blob, v vector<float, 2>)");
        CQL.run("CREATE INDEX ON " + table + " (v) USING 'vector_index' "
                + "WITH OPTIONS = {'oversampling': 3, 'rescoring': true, 'quantization': 'b1'}");
        CQL.run(CQL.prepare("INSERT INTO " + table + " (p, photo, v) VALUES (1, ?, [1, 0])"),
                ByteBuffer.allocate(4 << 20));
        // One batch of these rows, read whole, is more than the node's heap.
        ENGINE.finds(3000, "{\"p\":" + Collections.nCopies(3000, 1) + "}");
        assertEquals(1000, CQL.rows("SELECT p FROM " + table + " ORDER BY v ANN OF [1, 0] LIMIT 1000").size());
    }

    @Test
    void rowsAreReadAtTheUsersConsistencyLevel() {
        ENGINE.finds(1, "{\"p\":[1],\"c\":[2]}");
        try (Cql cql = NODE.connect().as("cassandra")) {
            cql.run("USE shop");
            assertEquals(List.of("p=1 c=2"), cql.at(ConsistencyLevel.QUORUM).lines(SEARCH));
            assertThrows(UnavailableException.class, () -> cql.at(ConsistencyLevel.TWO).run(SEARCH));
        }
    }

    @Test
    void aSmallPageSizeGetsAllRowsAndAWarning() {
        ENGINE.finds(2, "{\"p\":[1,1],\"c\":[1,2]}");
        Message.Response response = CQL.send(new QueryMessage(SEARCH,
                QueryOptions.create(ConsistencyLevel.ONE, List.of(), false, 1, null, null, ProtocolVersion.V4, null)));
        assertEquals(2, Cql.lines(response).size());
        assertTrue(response.getWarnings().toString().contains("not paged"));
    }

    @Test
    void aPreparedSearchDoesNotOutliveItsIndex() {
        String table = indexedTable("(p int PRIMARY KEY, v vector<float, 2>)");
        ResultMessage.Prepared search = CQL.prepare("SELECT p FROM " + table + ANN);
        CQL.run("DROP INDEX " + table + "_v_idx");
        assertThrows(PreparedQueryNotFoundException.class, () -> CQL.run(search));
    }

    @Test
    void theEnginesMessageReachesTheUser() {
        ENGINE.answers(400, "100% wrong");
        CQL.refuses(SEARCH, "HTTP status 400: 100% wrong");
        ENGINE.answers(503, "{\"reason\":\"INDEX_BUILDING\",\"message\":\"37.5% built\"}");
        CQL.refuses(SEARCH, "HTTP status 503: 37.5% built");
    }

    @Test
    void aMalformedAnswerFailsTheQuery() {
        String keys = "{\"primary_keys\":{\"p\":[1],\"c\":[1]},";
        for (String body : List.of("nonsense", "[]", keys + "\"distances\":[0]}",
                keys + "\"distances\":[0],\"similarity_scores\":[null]}",
                keys + "\"distances\":[0,0],\"similarity_scores\":[1,1]}")) {
            ENGINE.answers(200, body);
            CQL.refuses(SEARCH, "invalid JSON");
        }
    }

    @Test
    void usingTimeoutBoundsTheWaitForTheEngine() {
        ENGINE.answers(exchange -> {});
        CQL.refuses(SEARCH + " USING TIMEOUT 100ms", "aborted");
    }

    @Test
    void theSecondaryEngineStandsInUntilThePrimaryServesAgain() {
        SECONDARY_ENGINE.finds(1, "{\"p\":[2],\"c\":[1]}");
        ENGINE.answers(503, "{\"reason\":\"NODE_BOOTSTRAPPING\"}");
        assertEquals(List.of("p=2 c=1"), CQL.lines(SEARCH));
        ENGINE.finds(1, "{\"p\":[1],\"c\":[1]}");
        Await.until(() -> assertEquals(List.of("p=1 c=1"), CQL.lines(SEARCH)));
    }
}
