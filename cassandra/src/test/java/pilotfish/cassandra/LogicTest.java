package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.exceptions.SyntaxException;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnDefaultNode;

/** Negations, OR, nulls and thresholds. The mock engine ignores filters, so the coordinator does all the filtering. */
class LogicTest extends OnDefaultNode {
    private static final List<Integer> ALL = IntStream.range(0, 30).boxed().toList();
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 30";

    /** A condition as CQL, and what it says of the row with a given key. */
    private record Case(String cql, Predicate<Integer> holds) {}

    private static final List<Case> LEAVES = List.of(
            new Case("p != 4", p -> p != 4),
            new Case("p < 9", p -> p < 9),
            new Case("n = 1", p -> p % 7 != 0 && p % 3 == 1),
            new Case("n != 1", p -> p % 7 != 0 && p % 3 != 1),
            new Case("n != null", p -> false),
            new Case("n NOT IN (0, 2)", p -> p % 7 != 0 && p % 3 == 1),
            new Case("n NOT IN ()", p -> p % 7 != 0),
            new Case("n NOT IN (0, null)", p -> false),
            new Case("n IN ()", p -> false),
            new Case("n IS NULL", p -> p % 7 == 0),
            new Case("name != 'EVEN'", p -> p % 2 == 1),
            new Case("tags CONTAINS 1", p -> p % 5 != 0 && p % 4 == 1),
            new Case("tags NOT CONTAINS 1", p -> p % 5 != 0 && p % 4 != 1),
            new Case("tags IS NOT NULL", p -> p % 5 != 0),
            new Case("meta NOT CONTAINS KEY 0", p -> p % 2 == 1),
            new Case("meta[1] != 3", p -> p != 3),
            new Case("similarity_euclidean([1, 0], v) < 0.1", p -> p > 3));

    /** A lower key is nearer to the query. */
    @BeforeAll
    static void createTable() {
        CQL.run("CREATE TABLE wares (p int PRIMARY KEY, n int, name text, tags set<int>, meta map<int, int>, "
                + "v vector<float, 2>)");
        CQL.run("CREATE INDEX ON wares (name) USING 'sai' WITH OPTIONS = {'case_sensitive': false}");
        CQL.run("CREATE INDEX ON wares (v, n, tags) USING 'vector_index'");
        String insert =
                "INSERT INTO wares (p, n, name, tags, meta, v) VALUES (%d, %s, '%s', {%s}, {%d: %1$d}, [1, %1$d])";
        ALL.forEach(p -> CQL.run(insert.formatted(
                p, p % 7 == 0 ? null : p % 3, p % 2 == 0 ? "even" : "odd", p % 5 == 0 ? "" : p % 4, p % 2)));
    }

    private static Case tree(Random random, int depth) {
        if (depth == 0 || random.nextInt(4) == 0) {
            return LEAVES.get(random.nextInt(LEAVES.size()));
        }
        Case one = tree(random, depth - 1);
        Case other = tree(random, depth - 1);
        return random.nextBoolean()
                ? new Case("(" + one.cql + " OR " + other.cql + ")", one.holds.or(other.holds))
                : new Case(one.cql + " AND " + other.cql, one.holds.and(other.holds));
    }

    @Test
    void randomTreesOfConditionsPassTheRowsThatTheyShould() {
        ENGINE.ranks(ALL);
        Random random = new Random(1);
        Stream.concat(LEAVES.stream(), Stream.generate(() -> tree(random, 3)).limit(100)).forEach(where ->
                assertEquals(ALL.stream().filter(where.holds).toList(),
                        keys("SELECT p FROM wares WHERE " + where.cql + ANN + " ALLOW FILTERING"), where.cql));
    }

    @Test
    void andBindsTighterThanOr() {
        ENGINE.ranks(ALL);
        assertEquals(List.of(1, 29), keys("SELECT p FROM wares WHERE p = 29 OR n = 1 AND p < 3" + ANN));
    }

    private static String pushedDown(String where) {
        keys("SELECT p FROM wares WHERE " + where + ANN + " ALLOW FILTERING");
        return ENGINE.lastSearch().json().at("/filter/restrictions").toString().replace('"', '\'');
    }

    @Test
    void whatTheIndexHoldsIsPushedDown() {
        assertEquals("[{'type':'!=','lhs':'p','rhs':1},{'type':'NOT IN','lhs':'n','rhs':[1,2]}]",
                pushedDown("p != 1 AND n NOT IN (1, 2)"));
        assertEquals("[{'type':'OR','any':[[{'type':'IS NULL','lhs':'name'}],[{'type':'>','lhs':'n','rhs':1},"
                        + "{'type':'!=','lhs':{'column':'tags','part':'values'},'rhs':2}]]}]",
                pushedDown("name IS NULL OR n = null OR (n > 1 AND tags NOT CONTAINS 2)"));
        assertEquals("[{'type':'IS NOT NULL','lhs':'n'}]", pushedDown("(n = 1 OR meta CONTAINS 1) AND n IS NOT NULL"));
    }

    @Test
    void anEngineWithoutLogicIsAskedAgainWithoutIt() {
        ENGINE.answers(exchange -> {
            boolean refuses = ENGINE.lastSearch().body().contains("!=");
            MockEngine.reply(exchange, refuses ? 400 : 200, refuses ? "no" : MockEngine.answer(2, "{\"p\":[1,4]}"));
        });
        assertEquals(List.of(4), keys("SELECT p FROM wares WHERE p != 1 AND n = 1" + ANN));
        assertEquals(1, ENGINE.lastSearch().json().at("/filter/restrictions").size());
    }

    @Test
    void markersKeepTheirOrder() {
        ResultMessage.Prepared search = CQL.prepare("SELECT p FROM wares WHERE (p = :one OR n NOT IN ?) AND "
                + "similarity_cosine(v, ?) >= ? AND tags NOT CONTAINS ? ORDER BY ANN(v, ?) LIMIT ?");
        assertEquals(List.of("one", "in(n)", "v", "[threshold]", "value(tags)", "v", "[limit]"),
                search.metadata.names.stream().map(column -> column.name.toString()).toList());
        ENGINE.ranks(ALL);
        ByteBuffer query = ByteBuffer.allocate(8).putFloat(0, 1);
        ByteBuffer list = ListType.getInstance(Int32Type.instance, false).decompose(List.of(0, 1));
        assertEquals(List.of("p=2", "p=3"), Cql.lines(CQL.run(search, ByteBufferUtil.bytes(3), list, query,
                ByteBufferUtil.bytes(0.5f), ByteBufferUtil.bytes(1), query, ByteBufferUtil.bytes(2))));
    }

    @Test
    void aThresholdEndsTheSearchEvenOnAnEngineThatIgnoresIt() {
        ENGINE.answers(200, "{\"primary_keys\":{\"p\":[0,1,2]},\"distances\":[0,0,0],"
                + "\"similarity_scores\":[1,0.85355,0.7236]}");
        String search = "SELECT p FROM wares WHERE similarity_cosine(v, [1, 0]) %s ORDER BY v ANN OF [1, 0] LIMIT 3";
        assertEquals(List.of(0, 1), keys(search.formatted("> 0.8")));
        assertEquals(1, ENGINE.searches.size());
        assertEquals(0.8, ENGINE.lastSearch().json().get("min_score").asDouble(), 1e-4);
        for (String options : List.of("", " WITH ann_options = {'read_rows': false}")) {
            assertEquals(List.of(0), keys(search.formatted(">= 1") + options));
            assertEquals(List.of(), keys(search.formatted("> 1") + options));
        }
    }

    @Test
    void aThresholdOnAnotherScoreIsNotSentAsTheSearchsOwn() {
        ENGINE.ranks(ALL);
        String byAnotherFunction = "SELECT p FROM wares WHERE similarity_euclidean(v, [1, 0]) > 0.4" + ANN;
        CQL.refuses(byAnotherFunction, "ALLOW FILTERING");
        assertEquals(List.of(0, 1), keys(byAnotherFunction + " ALLOW FILTERING"));
        assertEquals(List.of(1), keys("SELECT p FROM wares WHERE similarity_cosine(v, [1, 1]) > 0.99" + ANN));
        assertTrue(ENGINE.searches.stream().noneMatch(search -> search.json().has("min_score")));
    }

    @Test
    void whatCannotBeAnsweredIsRefusedBeforeAnyRequest() {
        Map.of("(".repeat(5000) + "n = 1" + ")".repeat(5000), "16 deep",
                        "n = 1" + " OR n = 1".repeat(256), "256 conditions",
                        "n = 1 OR meta CONTAINS 1", "ALLOW FILTERING, or create an index",
                        "token(p) != 1", "one column",
                        "tags != {1}", "not frozen",
                        "similarity_cosine(v, [1, 0]) = 1", "only with >",
                        "similarity_cosine(n, [1, 0]) > 1", "vector of floats",
                        "similarity_cosine(v, [0, 0]) > 0", "zeros",
                        "similarity_cosine(v, [1, 0]) > NaN", "finite",
                        "similarity_cosine(v, [1, 0] AND n = 1) > 0", "only with >")
                .forEach((where, words) -> CQL.refuses("SELECT p FROM wares WHERE " + where + ANN, words));
        assertEquals(List.of(), ENGINE.searches);
    }

    @Test
    void cassandraNeverRunsTheFlattenedStatement() {
        String table = table("(p int PRIMARY KEY, v vector<float, 2>)", "CREATE INDEX ON %s (v) USING 'stock_sai'",
                "INSERT INTO %s (p, v) VALUES (1, [1, 0])");
        String search = "SELECT p FROM " + table + " WHERE p != 1" + ANN;
        CQL.refuses(search, "using 'vector_index'");
        run(table, "CREATE INDEX ON %s (v) USING 'vector_index'");
        awaitSai(table);
        ENGINE.answers(500, "broken");
        CQL.refuses(search, "broken");
        assertThrows(SyntaxException.class, () -> CQL.run("SELECT p FROM " + table + " WHERE p = 1 OR p = 2"));
    }
}
