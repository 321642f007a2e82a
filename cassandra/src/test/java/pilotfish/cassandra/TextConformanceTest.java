package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.cassandra.exceptions.SyntaxException;
import org.apache.cassandra.exceptions.UnauthorizedException;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnSharedNode;

/** Full-text search as ScyllaDB's coordinator has it. */
class TextConformanceTest extends OnSharedNode {
    private static final String WHERE = " WHERE BM25(body, 'kettle') > 0";
    private static final String ORDER = " ORDER BY BM25(body, 'kettle')";
    private static final String SEARCH = " FROM articles" + WHERE + ORDER + " LIMIT 10";

    @BeforeAll
    static void createTable() {
        CQL.run("CREATE TABLE articles (p int PRIMARY KEY, body text, title text, n int, v vector<float, 2>)");
        CQL.run("CREATE CUSTOM INDEX ON articles (body) USING 'fulltext_index'");
        CQL.run("CREATE CUSTOM INDEX ON articles (v) USING 'vector_index'");
        CQL.run("INSERT INTO articles (p, body) VALUES (1, 'Red kettle')");
        CQL.run("INSERT INTO articles (p, body) VALUES (5, 'Teapot')");
    }

    @Test
    void optionsAreStoredAsTyped() {
        String table = table("(p int PRIMARY KEY, \"Body\" text)");
        CQL.run("CREATE CUSTOM INDEX ON " + table + " (\"Body\") USING 'FULLTEXT_INDEX' "
                + "WITH OPTIONS = {'analyzer': 'English'}");
        Map<String, String> options = new HashMap<>(CQL.indexOptions("shop", table).get(0));
        assertEquals(1, UUID.fromString(options.remove("index_version")).version());
        assertEquals(Map.of("class_name", "fulltext_index", "target", "\"Body\"", "analyzer", "English"), options);
    }

    @Test
    void aWrongIndexIsRefused() {
        String create = "CREATE CUSTOM INDEX ON " + table("(k text PRIMARY KEY, a text, b text, n int)");
        String using = " USING 'fulltext_index'";
        CQL.run(create + " (b)" + using);
        Map.of(" (n)" + using, "type text",
                        " (a, b)" + using, "exactly one column",
                        " ((k), a)" + using, "exactly one column",
                        " (k)" + using, "regular column",
                        " (b)" + using, "duplicate",
                        " (a)" + using + " WITH OPTIONS = {'analyzer': 'chinese'}", "one of standard",
                        " (a)" + using + " WITH OPTIONS = {'fresh': 'true'}", "Unknown full-text index option")
                .forEach((ending, words) -> CQL.refuses(create + ending, words));
    }

    @Test
    void everyOtherFormIsRefusedAndTheServiceIsNotCalled() {
        String limited = ORDER + " LIMIT 10";
        Map.ofEntries(Map.entry(WHERE + " LIMIT 10", "needs ORDER BY"),
                        Map.entry(limited, "needs WHERE"),
                        Map.entry(WHERE + ORDER, "needs a LIMIT"),
                        Map.entry(WHERE + ORDER + " LIMIT 1001", "from 1 to 1000"),
                        Map.entry(WHERE.replace(">", ">=") + limited, "> 0"),
                        Map.entry(WHERE + ".5" + limited, "> 0"),
                        Map.entry(WHERE + " AND p = 1" + limited, "no other restriction"),
                        Map.entry(WHERE.replace("kettle", "pan") + limited, "same text"),
                        Map.entry(WHERE.replace("body", "title") + limited, "the same BM25()"),
                        Map.entry(WHERE + ORDER + " PER PARTITION LIMIT 1 LIMIT 1", "PER PARTITION LIMIT"),
                        Map.entry(WHERE + ORDER + ", ANN(v, [1, 0]) LIMIT 1", "second ordering"),
                        Map.entry(WHERE + " ORDER BY v ANN OF [1, 0] LIMIT 1", "the same BM25()"),
                        Map.entry(" ORDER BY RRF(ANN(v, [1, 0]), BM25(body, 'a')) LIMIT 1", "no RRF()"))
                .forEach((ending, words) -> CQL.refuses("SELECT p FROM articles" + ending, words));
        CQL.refuses("SELECT BM25(body, 'pan')" + SEARCH, "same query");
        CQL.refuses("SELECT count(*)" + SEARCH, "aggregation");
        for (String ending : List.of(" ORDER BY body BM25 OF 'a'", " WHERE body : 'a' ORDER BY v ANN OF [1, 0]",
                " WHERE p = 1 OR p = 2 ORDER BY v ANN OF [1, 0]")) {
            assertThrows(SyntaxException.class, () -> CQL.run("SELECT p FROM articles" + ending + " LIMIT 1"));
        }
        assertEquals(List.of(), ENGINE.searches);
    }

    @Test
    void rowsKeepTheirOrderAndScoresLessThoseThatAreGone() {
        ENGINE.scores(List.of(9, 5, 1), List.of(3.0, 2.0, 1.0));
        ResultMessage.Prepared search = CQL.prepare("SELECT p, BM25(body, ?) AS s" + SEARCH.replace("'kettle'", "?"));
        ByteBuffer text = ByteBufferUtil.bytes("red kettle");
        assertEquals(List.of("p=5 s=2.0", "p=1 s=1.0"), Cql.lines(CQL.run(search, text, text, text)));
        assertEquals(List.of(new MockEngine.Search(
                "/api/v1/indexes/shop/articles_body_idx/bm25", "{\"query\":\"red kettle\",\"limit\":10}")),
                ENGINE.searches);
        CQL.refuses("SELECT p" + SEARCH.replace("LIMIT 10", "LIMIT 2"), "more results than the limit");
    }

    private static void highlights(String fragments) {
        ENGINE.answers(exchange -> MockEngine.reply(exchange, 200, ENGINE.lastSearch().path().endsWith("/bm25")
                ? "{\"primary_keys\":{\"p\":[1,5]},\"scores\":[2,1]}"
                : "{\"highlights\":" + fragments + "}"));
    }

    @Test
    void highlightsComeFromASecondCall() {
        String search = "SELECT p, BM25_HIGHLIGHT(body, 'kettle') AS h" + SEARCH;
        highlights("[\"Red <b>kettle</b>\",null]");
        assertEquals(List.of("p=1 h='Red <b>kettle</b>'", "p=5"), CQL.lines(search));
        assertEquals("{\"query\":\"kettle\",\"documents\":[\"Red kettle\",\"Teapot\"]}", ENGINE.lastSearch().body());
        for (String wrong : List.of("[null]", "[null,1]")) {
            highlights(wrong);
            CQL.refuses(search, "for each document");
        }
    }

    @Test
    void aHighlightOfAMaskedColumnTakesUnmask() {
        String table = table("(p int PRIMARY KEY, body text MASKED WITH DEFAULT)");
        CQL.run("CREATE CUSTOM INDEX ON " + table + " (body) USING 'fulltext_index'");
        CQL.run("CREATE ROLE skimmer WITH LOGIN = true AND PASSWORD = 'skimmer'");
        CQL.run("GRANT SELECT ON " + table + " TO skimmer");
        ENGINE.scores(List.of(), List.of());
        String search = SEARCH.replace("articles", "shop." + table);
        try (Cql skimmer = NODE.connect().as("skimmer")) {
            assertThrows(UnauthorizedException.class, () -> skimmer.run("SELECT p" + search));
            CQL.run("GRANT SELECT_MASKED ON " + table + " TO skimmer");
            assertEquals(List.of(), skimmer.lines("SELECT p" + search));
            assertThrows(UnauthorizedException.class,
                    () -> skimmer.run("SELECT BM25_HIGHLIGHT(body, 'kettle')" + search));
        }
    }
}
