package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.collect.Streams;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnDefaultNode;

/** Full-text indexes, and searches of text alone or fused, in the default dialect. */
class TextTest extends OnDefaultNode {
    private static final String FUSED = " ORDER BY RRF(BM25(body, 'red'), ANN(v, [1, 0])) LIMIT 2";

    @BeforeAll
    static void createTable() {
        CQL.run("CREATE TABLE notes (p int PRIMARY KEY, body text, code ascii, lang text, loose int, "
                + "v vector<float, 2>, w vector<float, 1>)");
        run("notes", "CREATE INDEX ON %s (v, lang) USING 'vector_index'", "CREATE INDEX ON %s (w) USING 'vector_index'",
                "CREATE INDEX ON %s (body) USING 'fulltext_index'", "CREATE INDEX ON %s (code) USING 'fulltext_index'");
        IntStream.range(0, 4).forEach(p -> CQL.run(
                "INSERT INTO notes (p, body, lang, loose, v) VALUES (%d, 'red', 'en', %1$d, [1, 0])".formatted(p)));
    }

    /** The last request, as the index and route that it went to, and its body. */
    private static String sent() {
        MockEngine.Search search = ENGINE.lastSearch();
        return search.path().replace("/api/v1/indexes/shop/notes_", "") + " " + search.body().replace('"', '\'');
    }

    private static String sentFor(String ending) {
        CQL.run(CQL.prepare("SELECT p FROM notes " + ending));
        return sent();
    }

    @Test
    void eachFormIsOneRequest() {
        ENGINE.scores(List.of(), List.of());
        assertEquals("body_idx/bm25 {'query':'a \\'b\\'','limit':2}",
                sentFor("WHERE BM25(body, 'a \"b\"') > 0 ORDER BY system.bm25(body, 'a \"b\"') LIMIT 2"));
        assertEquals("code_idx/bm25 {'query':'é','plain':true,'limit':2}",
                sentFor("ORDER BY code BM25 OF 'é' LIMIT 2"));
        assertEquals("body_idx/bm25 {'query':'a','limit':2,'filter':{'restrictions':[{'type':'==','lhs':'lang',"
                        + "'rhs':'en'}],'allow_filtering':true},'pinned':true,'min_score':1.5}",
                sentFor("WHERE lang = 'en' AND BM25(body, 'a') >= 1.5 ORDER BY BM25(body, 'a') LIMIT 2"));
        assertEquals("v_idx/hybrid {'vector':[1,0],'limit':2,'fuse':[{'index':'notes_w_idx','vector':[3]},"
                        + "{'index':'notes_body_idx','query':'a','plain':true}]}",
                sentFor("ORDER BY RRF(body BM25 OF 'a', ANN(v, [1, 0]), w ANN OF [3]) LIMIT 2"));
        assertTrue(sentFor(FUSED + " WITH ann_options = {'paged': true}").contains("'paged':true,'depth':8"));
        ENGINE.ranks(List.of());
        assertEquals("v_idx/ann {'vector':[1,0],'limit':2,'filter':{'restrictions':[{'type':':','lhs':'body',"
                + "'rhs':'a b'}],'allow_filtering':true}}",
                sentFor("WHERE body:'a b' ORDER BY v ANN OF [1, 0] LIMIT 2"));
        assertEquals(6, ENGINE.searches.size());
    }

    @Test
    void scoresAreSelectedInEveryWay() {
        ENGINE.scores(List.of(3, 1), List.of(0.5, 0.25));
        assertEquals(List.of("rrf()=0.5 p=3", "rrf()=0.25 p=1"), CQL.lines("SELECT RRF(), p FROM notes" + FUSED));
        assertEquals("[json]='{\"s\": 0.5, \"p\": 3, \"rrf()\": 0.5}'", CQL.lines(
                "SELECT JSON RRF(ANN(v, [1, 0]), BM25(body, 'red')) AS s, p, RRF() FROM notes" + FUSED).get(0));
        assertEquals("p=3 rrf()=0.5",
                CQL.lines("SELECT p, RRF() FROM notes" + FUSED + " WITH ann_options = {'read_rows': false}").get(0));
        ResultMessage.Prepared search = CQL.prepare("SELECT p, RRF(ANN(v, ?), BM25(body, ?)) AS s FROM notes "
                + "WHERE lang = ? ORDER BY RRF(ANN(v, ?), BM25(body, ?)) LIMIT ?");
        ByteBuffer vector = ByteBuffer.allocate(8).putFloat(0, 1);
        ByteBuffer text = ByteBufferUtil.bytes("red");
        assertEquals(List.of("p=3 s=0.5", "p=1 s=0.25"), Cql.lines(
                CQL.run(search, vector, text, ByteBufferUtil.bytes("en"), vector, text, ByteBufferUtil.bytes(2))));
    }

    @Test
    void theCoordinatorStillChecksEachRow() {
        ENGINE.scores(List.of(9, 3, 2, 1), List.of(4.0, 3.0, 2.0, 1.0));
        assertEquals(List.of("p=2 bm25(body)=2.0"), CQL.lines("SELECT p, BM25(body, 'red') FROM notes WHERE loose < 3 "
                + "ORDER BY BM25(body, 'red') LIMIT 1 ALLOW FILTERING"));
    }

    @Test
    void aFilterThatTooFewRowsPassFailsWithAdviceSinceNoScanCanRankText() {
        ENGINE.answers(exchange -> {
            int rows = ENGINE.lastSearch().json().get("limit").asInt();
            MockEngine.reply(exchange, 200, "{\"primary_keys\":{\"p\":%s},\"scores\":%1$s}"
                    .formatted(IntStream.range(10, 10 + rows).boxed().toList()));
        });
        CQL.refuses("SELECT p FROM notes WHERE loose = 1 ORDER BY BM25(body, 'red') LIMIT 1 ALLOW FILTERING",
                "CREATE INDEX ON shop.notes (loose) USING 'sai'");
    }

    @Test
    void longTextsAreHighlightedInSeveralCalls() {
        String table = table("(p int PRIMARY KEY, body text)", "CREATE INDEX ON %s (body) USING 'fulltext_index'");
        ResultMessage.Prepared insert = CQL.prepare("INSERT INTO " + table + " (p, body) VALUES (?, ?)");
        List<Integer> keys = List.of(0, 1, 2);
        keys.forEach(p -> CQL.run(insert, ByteBufferUtil.bytes(p), ByteBufferUtil.bytes(p + "€".repeat(400_000))));
        ENGINE.answers(exchange -> MockEngine.reply(exchange, 200, ENGINE.lastSearch().path().endsWith("bm25")
                ? "{\"primary_keys\":{\"p\":[0,1,2]},\"scores\":[3,2,1]}"
                : "{\"highlights\":" + Streams.stream(ENGINE.lastSearch().json().get("documents"))
                        .map(text -> '"' + text.asText().substring(0, 1) + '"').toList() + "}"));
        assertEquals(List.of("h='0'", "h='1'", "h='2'"), CQL.lines(
                "SELECT BM25_HIGHLIGHT(body, 'a') AS h FROM " + table + " ORDER BY body BM25 OF 'a' LIMIT 3"));
        assertEquals(3, ENGINE.searches.size());
    }

    @Test
    void aMatchWaitsForItsNewIndex() {
        String table = table("(p int PRIMARY KEY, body text, v vector<float, 2>)",
                "CREATE INDEX ON %s (v) USING 'vector_index'", "CREATE INDEX ON %s (body) USING 'fulltext_index'",
                "INSERT INTO %s (p, body, v) VALUES (1, 'a', [1, 0])");
        ENGINE.answers(exchange -> {
            boolean isBuilt = ENGINE.searches.size() > 2;
            ENGINE.indexStatus = isBuilt ? "SERVING" : "BOOTSTRAPPING";
            MockEngine.reply(exchange, isBuilt ? 200 : 400, isBuilt ? MockEngine.answer(1, "{\"p\":[1]}") : "no");
        });
        assertEquals(List.of(1), keys("SELECT p FROM " + table + " WHERE body : 'a' ORDER BY v ANN OF [1, 0] LIMIT 1"));
    }

    @TestFactory
    Stream<DynamicTest> whatCannotBeAnsweredIsRefusedBeforeAnyRequest() {
        String ann = " ORDER BY v ANN OF [1, 0] LIMIT 1";
        Map<String, String> refusals = Map.ofEntries(
                Map.entry("p FROM notes ORDER BY BM25(lang, 'a') LIMIT 1", "USING 'fulltext_index'"),
                Map.entry("p FROM notes ORDER BY body ANN OF 'a' LIMIT 1", "USING 'vector_index'"),
                Map.entry("p FROM notes ORDER BY BM25(body, null) LIMIT 1", "not be null"),
                Map.entry("p FROM notes ORDER BY BM25(body, lang) LIMIT 1", "takes a column, and then"),
                Map.entry("p FROM notes ORDER BY BM25(body, '" + "a".repeat(16_385) + "') LIMIT 1", "16384 bytes"),
                Map.entry("p FROM notes ORDER BY RRF(BM25(body, 'a')) LIMIT 1", "from 2 to 8"),
                Map.entry("p FROM notes ORDER BY RRF(BM25(body, 'a'), p) LIMIT 1", "Each argument"),
                Map.entry("p FROM notes WHERE body : 'a'", "ORDER BY column BM25 OF"),
                Map.entry("p FROM notes WHERE lang : 'a'" + ann, "USING 'fulltext_index'"),
                Map.entry("p FROM notes WHERE body : 'a' OR loose = 1" + ann + " ALLOW FILTERING", "out of the OR"),
                Map.entry("p FROM notes WHERE BM25(body, 'red') > 0" + FUSED, "use column : words"),
                Map.entry("p FROM notes WHERE loose = 1" + FUSED, "(v, lang, loose)"),
                Map.entry("BM25(body, 'red') FROM notes" + FUSED, "select RRF()"),
                Map.entry("RRF(ANN(v, [1, 0]), BM25(body, 'blue')) FROM notes" + FUSED, "same query"),
                Map.entry("RRF() * 2 FROM notes" + FUSED, "by itself"),
                Map.entry("RRF() FROM notes ORDER BY BM25(body, 'a') LIMIT 1", "ORDER BY RRF()"));
        return DynamicTest.stream(refusals.keySet().stream(), refusals::get, select -> {
            CQL.refuses("SELECT " + select, refusals.get(select));
            assertEquals(List.of(), ENGINE.searches);
        });
    }

    @Test
    void anEngineThatWouldIgnorePartOfASearchIsNotAsked() {
        ENGINE.extensions = List.of();
        Await.until(() -> CQL.refuses("SELECT p FROM notes" + FUSED, "too old for RRF()"));
        CQL.refuses("SELECT p FROM notes WHERE body : 'a' ORDER BY v ANN OF [1, 0] LIMIT 1", "too old for full-text");
    }

    @Test
    void anIndexHasItsColumnLoggedIsDescribedAndTakesItsLogAway() {
        String table = table("(p int PRIMARY KEY, \"Body\" text, other text)",
                "CREATE INDEX ON %s (\"Body\") USING 'fulltext_index' WITH OPTIONS = {'analyzer': 'german'}",
                "INSERT INTO %s (p, \"Body\", other) VALUES (1, 'a', 'b')");
        String logged = "SELECT \"Body\", other FROM " + table + "_scylla_cdc_log";
        assertEquals(List.of("Body='a'"), CQL.lines(logged));
        String index = "\"" + table + "_Body_idx\"";
        String described = CQL.rows("DESCRIBE INDEX " + index).get(0).getString("create_statement");
        assertEquals("CREATE CUSTOM INDEX %s ON shop.%s (\"Body\") USING 'fulltext_index' WITH OPTIONS = %s;"
                .formatted(index, table, "{'analyzer': 'german'}"), described);
        CQL.refuses("ALTER TABLE " + table + " DROP \"Body\"", "dependent");
        CQL.run("DROP INDEX " + index);
        CQL.refuses(logged, "does not exist");
        CQL.run(described);
    }

    @Test
    void anAnalyzerOfDataStaxMakesAFreshFullTextIndex() {
        String table = table("(p int PRIMARY KEY, body text)");
        String create = "CREATE CUSTOM INDEX IF NOT EXISTS i%d_" + table + " ON " + table
                + " (body) USING 'StorageAttachedIndex' WITH OPTIONS = {'index_analyzer': '%s'}";
        String pipeline = "{\"tokenizer\": {\"name\": \"standard\"}, \"filters\": [{\"name\": \"%s\"}]}";
        CQL.run(create.formatted(1, "STANDARD"));
        CQL.run(create.formatted(2, pipeline.formatted("porterstem")));
        CQL.run(create.formatted(3, "english"));
        assertEquals(List.of("fulltext_index simple", "fulltext_index english"), CQL.indexOptions("shop", table)
                .stream().map(options -> options.get("class_name") + " " + options.get("analyzer")).toList());
        for (String unknown : List.of("keyword", "{", pipeline.formatted("ngram"))) {
            CQL.refuses(create.formatted(4, unknown), "no analyzer like");
        }
        ENGINE.scores(List.of(), List.of());
        keys("SELECT p FROM " + table + " ORDER BY body BM25 OF 'a' LIMIT 1");
        assertTrue(ENGINE.lastSearch().json().get("fresh").asBoolean());
        assertTrue(ENGINE.lastSearch().path().contains("/i1_"), "the first by name answers");
    }
}
