package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.apache.cassandra.transport.Message;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnDefaultNode;

/** What a search does in the default dialect while the engine is building, behind, slow, gone or moving. */
class AvailabilityTest extends OnDefaultNode {
    private static final String ROWS = "(p int PRIMARY KEY, n int, v vector<float, 2>)";
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 1";
    private static final String INDEX = "CREATE INDEX %s_ours ON %s (v) USING 'vector_index'";
    private static final String BUILDING = "{\"reason\":\"INDEX_BUILDING\",\"message\":\"37.5% built\"}";

    /** Row 1 is the nearest, so an answer of row 2 shows that the mock gave it. */
    private static final String[] TWO_ROWS = {
        "INSERT INTO %s (p, n, v) VALUES (1, 1, [1, 0])", "INSERT INTO %s (p, n, v) VALUES (2, 2, [0, 1])"
    };
    private static final String SECOND_ROW = MockEngine.answer(1, "{\"p\":[2]}");

    private static String search(String... indexes) {
        String table = table(ROWS, indexes);
        run(table, TWO_ROWS);
        return "SELECT p FROM " + table + ANN;
    }

    @Test
    void searchesAreFreshIfTheIndexWasAskedForAsSaiOrSaysSo() {
        Map.of("'sai'", true,
                        "'sai' WITH OPTIONS = {'fresh': false}", false,
                        "'vector_index'", false,
                        "'vector_index' WITH OPTIONS = {'fresh': true}", true)
                .forEach((using, fresh) -> {
                    CQL.run(search("CREATE INDEX ON %s (v) USING " + using));
                    assertEquals(fresh, ENGINE.lastSearch().json().path("fresh").asBoolean(), using);
                });
    }

    @Test
    void aSearchWaitsForANewIndexWithinItsTimeout() {
        String search = search(INDEX);
        ENGINE.answers(exchange -> {
            switch (ENGINE.searches.size()) {
                case 1 -> MockEngine.reply(exchange, 404, "there is no such index");
                case 2 -> MockEngine.reply(exchange, 503, BUILDING);
                case 3 -> MockEngine.reply(exchange, 503, "{\"reason\":\"INDEX_BEHIND\"}");
                default -> MockEngine.reply(exchange, 200, SECOND_ROW);
            }
        });
        assertEquals(List.of(2), keys(search));
        ENGINE.answers(503, BUILDING);
        CQL.refuses(search + " USING TIMEOUT 1s", "37.5% built");
    }

    @Test
    void aDroppedIndexOfTheSameNameIsNotAsked() {
        String table = table(ROWS, INDEX);
        ENGINE.shardReport = "{\"indexes\":[{\"keyspace\":\"shop\",\"index\":\"%s_ours\",\"version\":\"older\"}]}"
                .formatted(table);
        CQL.refuses("SELECT p FROM " + table + ANN + " USING TIMEOUT 1s", "created again");
        assertEquals(List.of(), ENGINE.searches);
    }

    @Test
    void whileAnIndexWithAFilterColumnBuildsTheOlderOneAnswers() {
        String search = search(INDEX, "CREATE INDEX ON %s (v, n) USING 'vector_index'");
        ENGINE.indexStatus = "BOOTSTRAPPING";
        ENGINE.answers(exchange -> {
            if (ENGINE.lastSearch().json().has("filter")) {
                MockEngine.reply(exchange, 400, "cannot filter on column n");
            } else {
                MockEngine.reply(exchange, 200, MockEngine.answer(2, "{\"p\":[1,2]}"));
            }
        });
        assertEquals(List.of(2), keys(search.replace(ANN, " WHERE n = 2" + ANN)));
    }

    @Test
    void saiAnswersWheneverTheEngineDoesNotAndEitherIndexCanBeDropped() {
        String table = table(ROWS, "CREATE INDEX %s_sai ON %s (v) USING 'stock_sai'",
                "CREATE INDEX ON %s (n) USING 'sai'", INDEX);
        awaitSai(table);
        run(table, TWO_ROWS);
        String search = "SELECT p FROM " + table + " WHERE n > 0" + ANN;
        List<Runnable> failures = List.of(
                () -> ENGINE.answers(404, "there is no such index"),
                () -> ENGINE.answers(503, BUILDING),
                () -> ENGINE.answers(429, "busy"),
                () -> ENGINE.answers(200, "nonsense"),
                () -> ENGINE.answers(exchange -> {}),
                () -> ENGINE.ranks(IntStream.range(10, 10 + MAX_CANDIDATES).boxed().toList()));
        for (Runnable failure : failures) {
            failure.run();
            Message.Response answer = CQL.run(CQL.prepare(search));
            assertEquals(List.of("p=1"), Cql.lines(answer));
            assertTrue(answer.getWarnings().toString().contains(table + "_sai answered"));
        }
        ENGINE.answers(200, SECOND_ROW);
        Await.until(() -> assertEquals(List.of(2), keys(search)));

        run(table, "DROP INDEX %s_ours");
        assertEquals(List.of("p=1"), Cql.lines(CQL.run(CQL.prepare(search))));
        run(table, INDEX, "DROP INDEX %s_sai");
        assertEquals(List.of("p=2"), Cql.lines(CQL.run(CQL.prepare(search))));
    }

    @Test
    void saiDoesNotAnswerForAnIndexThatRanksOtherwise() {
        String table = table(ROWS, "CREATE INDEX ON %s (v) USING 'stock_sai' "
                + "WITH OPTIONS = {'similarity_function': 'EUCLIDEAN'}");
        awaitSai(table);
        assertTrue(warnings(INDEX.replace("%s", table)).contains("'similarity_function': 'euclidean'"));
        ENGINE.answers(429, "busy");
        CQL.refuses("SELECT p FROM " + table + ANN, "HTTP status 429");
    }

    @Test
    void searchesThatWaitForTheEngineLeaveThreadsForOtherStatements() throws IOException {
        String search = search(INDEX).replace("FROM ", "FROM shop.") + " USING TIMEOUT 5m";
        List<HttpExchange> held = new CopyOnWriteArrayList<>();
        ENGINE.answers(held::add);
        List<CompletableFuture<List<String>>> answers = IntStream.range(0, 2 * REQUEST_THREADS)
                .mapToObj(i -> NODE.connect())
                .toList().stream()
                .map(client -> CompletableFuture.supplyAsync(() -> {
                    try (client) {
                        return client.lines(search);
                    }
                }, task -> new Thread(task).start()))
                .toList();
        Await.until(() -> assertEquals(answers.size(), held.size()));
        assertEquals(1, CQL.rows("SELECT key FROM system.local").size());
        for (HttpExchange exchange : held) {
            MockEngine.reply(exchange, 200, SECOND_ROW);
        }
        answers.forEach(answer -> assertEquals(List.of("p=2"), answer.join()));
    }

    @Test
    void theEnginesFileMovesSearchesAndABadOneChangesNothing() {
        String search = search(INDEX);
        ENGINE.ranks(List.of(1));
        try (MockEngine other = MockEngine.http(0)) {
            other.ranks(List.of(2));
            NODE.file("engines.properties", "primary_uri = " + other.uri());
            Await.until(() -> assertEquals(List.of(2), keys(search)));
            NODE.file("engines.properties", "primary_uri = nowhere");
            Await.until(() -> assertTrue(NODE.log().contains("not 'nowhere'")));
            assertEquals(List.of(2), keys(search));
            NODE.file("engines.properties", "secondary_uri = " + ENGINE.uri());
            Await.until(() -> assertEquals(List.of(1), keys(search)));
        }
    }
}
