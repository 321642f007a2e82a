package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.NullNode;
import com.google.common.collect.Streams;
import java.io.File;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import pilotfish.cassandra.harness.OnSharedNode;
import pilotfish.cassandra.json.Json;

/** The coordinator's side of the conformance cases, which the engine's tests read too. */
class ConformanceTest extends OnSharedNode {
    private static final Map<String, String> REFUSALS = Map.of(
            "index-out-of-range", "from 1 to 512",
            "index-unknown-option", "Unknown vector index option 'ef'");
    private static final Map<String, String> TABLES_BY_KEY_TYPE = new HashMap<>();

    private static JsonNode cases;

    @BeforeAll
    static void createFixture() throws IOException {
        JsonNode file = Json.MAPPER.readTree(new File("../tests/data/cases.json"));
        file.at("/about/fixture").forEach(statement -> CQL.run(statement.asText()));
        // Otherwise the log would be dropped with each case's index, which is slow.
        CQL.run("ALTER TABLE items WITH cdc = {'enabled': true}");
        cases = file.get("cases");
    }

    private static Stream<JsonNode> ofKind(String kind) {
        return Streams.stream(cases).filter(example -> example.get("kind").asText().equals(kind));
    }

    private static Stream<DynamicTest> tests(int count, Stream<JsonNode> examples, Consumer<JsonNode> check) {
        List<JsonNode> all = examples.toList();
        assertEquals(count, all.size());
        return DynamicTest.stream(all.stream(), example -> example.get("id").asText(), check::accept);
    }

    @TestFactory
    Stream<DynamicTest> keysRoundTripByteForByte() {
        return tests(32, ofKind("key"), example -> {
            String table = tableKeyedAs(example);
            CQL.run("INSERT INTO " + table + " (p, k) VALUES (0, " + example.get("cql_literal").asText() + ")");
            String search = "SELECT k FROM " + table + " ORDER BY v ANN OF [1, 0] LIMIT 1";
            Stream.concat(Stream.of(example.get("response")), Streams.stream(example.path("also_accepted")))
                    .forEach(key -> {
                        ENGINE.finds(1, "{\"p\":[0],\"k\":[" + key + "]}");
                        List<String> found = CQL.rows(search).stream()
                                .map(row -> ByteBufferUtil.bytesToHex(row.getBytes("k")))
                                .toList();
                        assertEquals(List.of(example.get("wire_hex").asText()), found, key.toString());
                    });
            for (JsonNode key : example.path("rejected")) {
                ENGINE.finds(1, "{\"p\":[0],\"k\":[" + key + "]}");
                CQL.refuses(search, "not a valid");
            }
        });
    }

    @TestFactory
    Stream<DynamicTest> filterValuesArePrintedAsScyllaDbPrintsThem() {
        return tests(32, ofKind("key"), example -> {
            String literal = example.get("cql_literal").asText();
            CQL.run("SELECT k FROM %s WHERE k = %s AND k IN (%2$s) ORDER BY v ANN OF [1, 0] LIMIT 1"
                    .formatted(tableKeyedAs(example), literal));
            JsonNode sent = ENGINE.lastSearch().json().at("/filter/restrictions");
            assertSameJson(example.get("filter"), sent.at("/0/rhs"));
            if (example.has("filter_nested")) {
                assertSameJson(example.get("filter_nested"), sent.at("/1/rhs/0"));
            }
        });
    }

    @TestFactory
    Stream<DynamicTest> whereClausesBecomeFilters() {
        CQL.run("CREATE INDEX for_filters ON items (emb) USING 'vector_index'");
        return tests(18, ofKind("filter"), example -> {
            String where = example.get("where").asText();
            String search = "SELECT id FROM items " + (where.isEmpty() ? "" : "WHERE " + where)
                    + " ORDER BY emb ANN OF [1, 2, 3, 4] LIMIT 5"
                    + (example.get("allow_filtering").asBoolean() ? " ALLOW FILTERING" : "");
            ENGINE.searches.clear();
            if (example.has("refused")) {
                CQL.refuses(search, "Unsupported");
                assertEquals(List.of(), ENGINE.searches);
            } else {
                CQL.run(search);
                JsonNode sent = ENGINE.lastSearch().json().get("filter");
                assertSameJson(example.get("filter"), Objects.requireNonNullElse(sent, NullNode.instance));
            }
        });
    }

    /** The plugin writes neither Alternator's definitions nor the old encoding; only the engine meets those. */
    @TestFactory
    Stream<DynamicTest> indexesAreStoredAsScyllaDbStoresThem() {
        Stream<JsonNode> written = ofKind("index").filter(it -> it.has("ddl") && !it.has("old_encoding"));
        return tests(10, written, example -> {
            String ddl = example.get("ddl").asText();
            if (REFUSALS.containsKey(example.get("id").asText())) {
                CQL.refuses(ddl, REFUSALS.get(example.get("id").asText()));
                return;
            }
            CQL.run(ddl);
            Map<String, String> options = new HashMap<>(CQL.rows("SELECT options FROM system_schema.indexes "
                            + "WHERE keyspace_name = 'shop' AND table_name = 'items' AND index_name = 'ix'")
                    .get(0).getFrozenMap("options", UTF8Type.instance, UTF8Type.instance));
            CQL.run("DROP INDEX ix");
            assertEquals(1, UUID.fromString(options.put("index_version", "<uuid>")).version());
            assertEquals(example.get("options"), Json.MAPPER.valueToTree(options));
        });
    }

    /** CQL has no function for the Hamming score of {@code b1}. */
    @TestFactory
    Stream<DynamicTest> similarityFunctionsAgreeWithTheEnginesScores() {
        return tests(9, ofKind("score").filter(it -> it.get("quantization").asText().equals("F32")), example -> {
            String type = "(vector<float, " + example.get("query").size() + ">) ";
            String query = "SELECT similarity_%s(%s, %s) AS score FROM system.local".formatted(
                    example.get("similarity_function").asText(),
                    type + example.get("stored"), type + example.get("query"));
            float score = CQL.rows(query).get(0).getBytes("score").getFloat();
            assertEquals(example.get("similarity_score").asDouble(), score, 1e-5);
        });
    }

    private static String tableKeyedAs(JsonNode example) {
        return TABLES_BY_KEY_TYPE.computeIfAbsent(example.get("cql_type").asText(),
                type -> indexedTable("(p int, k " + type + ", v vector<float, 2>, PRIMARY KEY ((p, k)))"));
    }

    /** Numbers are compared by value. */
    private static void assertSameJson(JsonNode expected, JsonNode actual) {
        boolean same = expected.equals((a, b) -> a.isNumber() && b.isNumber()
                ? a.decimalValue().compareTo(b.decimalValue())
                : a.equals(b) ? 0 : 1, actual);
        assertTrue(same, () -> "expected " + expected + " but got " + actual);
    }
}
