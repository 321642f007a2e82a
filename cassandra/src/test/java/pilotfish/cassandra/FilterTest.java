package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.OnDefaultNode;

/** WHERE in the default dialect. The mock engine ignores filters, so the coordinator does all the filtering. */
class FilterTest extends OnDefaultNode {
    private static final int ROWS = 3 * MAX_CANDIDATES;
    private static final List<Integer> ALL = IntStream.range(0, ROWS).boxed().toList();
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 3";
    private static final String INDEX = "CREATE INDEX ON %s (v) USING 'vector_index'";

    /** A lower key is nearer to the query. What is rare lies beyond the reach of refilling. */
    @BeforeAll
    static void createTable() {
        CQL.run("CREATE TYPE place (city text, floor int)");
        CQL.run("CREATE TABLE goods (p int PRIMARY KEY, price double, n int, name text, host inet, tags set<text>, "
                + "sizes list<int>, meta map<text, text>, path frozen<list<int>>, at frozen<place>, loose int, "
                + "frozen_map frozen<map<int, int>>, v vector<float, 2>)");
        for (String target : List.of("n", "host", "sizes", "KEYS(meta)", "VALUES(meta)", "ENTRIES(meta)",
                "FULL(path)", "at")) {
            CQL.run("CREATE INDEX ON goods (" + target + ") USING 'sai'");
        }
        CQL.run("CREATE INDEX ON goods (name) USING 'sai' "
                + "WITH OPTIONS = {'case_sensitive': false, 'normalize': true, 'ascii': true}");
        CQL.run("CREATE INDEX ON goods (tags) USING 'sai' WITH OPTIONS = {'case_sensitive': false}");
        CQL.run("CREATE INDEX ON goods (v, price, name) USING 'vector_index'");
        awaitSai("goods");
        for (int p : ALL) {
            boolean rare = p >= ROWS - 10;
            CQL.run(("INSERT INTO goods (p, price, n, name, host, tags, sizes, meta, path, at, loose, frozen_map, v) "
                    + "VALUES (%d, %1$d, %1$d, '%s', '%s', {'T%d', '%2$s'}, [%4$d, %1$d], "
                    + "{'k%4$d': 'x', 'id': '%1$d'}, [%4$d], {city: '%2$s', floor: 1}, %1$d, {%4$d: %1$d}, "
                    + "[40, %1$d])")
                    .formatted(p, rare ? "Łódź" : p % 2 == 0 ? "Café" : "tea", rare ? "::2" : "10.0.0." + p, p % 5));
        }
    }

    private static List<Integer> limitsAsked() {
        return ENGINE.searches.stream().map(search -> search.json().get("limit").asInt()).toList();
    }

    private static Stream<DynamicTest> findTheNearestRowsOfThePlainSelect(String ending, String... filters) {
        return DynamicTest.stream(Stream.of(filters), where -> where, where -> {
            ENGINE.ranks(ALL);
            String select = "SELECT p FROM goods WHERE " + where;
            List<Integer> matching = keys(select + " ALLOW FILTERING").stream().sorted().toList();
            assertFalse(matching.isEmpty());
            assertEquals(matching.stream().limit(3).toList(), keys(select + ANN + ending));
        });
    }

    @TestFactory
    Stream<DynamicTest> whatSaiFiltersOnNeedsNoAllowFiltering() {
        return findTheNearestRowsOfThePlainSelect("",
                "n > 4", "n >= 100 AND n < 102", "n = 77", "p = 99", "p IN (5, 110)",
                "token(p) > 0", "token(p) >= token(100) AND token(p) <= token(100)", "token(p) > 8500000000000000000",
                "token(p) <= -9223372036854775808",
                "name = 'CAFE'", "name IN ('cafe')", "name = 'lodz'", "tags CONTAINS 't3'",
                "tags CONTAINS 'T1' AND tags CONTAINS 'łódź'", "sizes CONTAINS 2", "sizes CONTAINS 111",
                "meta CONTAINS KEY 'k4'", "meta CONTAINS '90'", "meta['k1'] = 'x'",
                "meta['k1'] = 'x' AND meta['id'] = '116'", "path = [3]", "path = [3] AND n > 80",
                "at = {city: 'tea', floor: 1}", "at = {city: 'Łódź', floor: 1}",
                "host < '10.0.0.1'", "host > '10.0.0.100'",
                "price < Infinity", "price > -Infinity AND price < 2", "price > 50 AND tags CONTAINS 't0'");
    }

    @TestFactory
    Stream<DynamicTest> anyOtherColumnFiltersWithAllowFiltering() {
        return findTheNearestRowsOfThePlainSelect(" ALLOW FILTERING",
                "loose > 2", "loose = 100", "n IN (1, 119)", "path CONTAINS 4", "path > [3]",
                "frozen_map CONTAINS KEY 2", "frozen_map CONTAINS 101", "name > 'd' AND n > 60");
    }

    @Test
    void boundsThatCassandraWouldNotCombineAllHold() {
        ENGINE.ranks(ALL);
        assertEquals(List.of(90), keys("SELECT p FROM goods WHERE n = 90 AND n > 5" + ANN));
        assertEquals(List.of(91, 92, 93), keys("SELECT p FROM goods WHERE n >= 80 AND n > 90" + ANN));
    }

    private static List<String> pushedDown(String where) {
        ENGINE.searches.clear();
        keys("SELECT p FROM goods WHERE " + where + ANN + " ALLOW FILTERING");
        return ENGINE.searches.stream()
                .map(search -> search.json().at("/filter/restrictions").toString().replace('"', '\''))
                .toList();
    }

    @TestFactory
    Stream<DynamicTest> aConditionIsPushedDownInTheViewThatSaiHasOfItsColumn() {
        Map<String, String> restrictions = Map.of(
                "price < Infinity", "'<','lhs':'price','rhs':'Infinity'",
                "n IN (1, 2)", "'IN','lhs':'n','rhs':[1,2]",
                "at = {floor: 1}", "'==','lhs':'at','rhs':{'city':null,'floor':1}",
                "token(p) > 7", "'>','lhs':{'column':'p','part':'token'},'rhs':7",
                "meta['a'] = 'b'", "'==','lhs':{'column':'meta','part':'entries'},'rhs':['a','b']",
                "meta CONTAINS KEY 'a'", "'==','lhs':{'column':'meta','part':'keys'},'rhs':'a'",
                "tags CONTAINS 'A'",
                "'==','lhs':{'column':'tags','part':'values','folding':{'lowercase':true}},'rhs':'A'",
                "host > '::1'", "'>','lhs':{'column':'host','part':'whole','folding':{'ipv6':true}},'rhs':'::1'",
                "name > 'd'", "'>','lhs':'name','rhs':'d'");
        return DynamicTest.stream(restrictions.keySet().stream(), where -> where,
                where -> assertEquals(List.of("[{'type':" + restrictions.get(where) + "}]"), pushedDown(where)));
    }

    @Test
    void whatTheEngineDoesNotHoldIsNotPushedDown() {
        assertEquals(List.of("[{'type':'<','lhs':'p','rhs':9}]"), pushedDown(
                "loose = 1 AND path CONTAINS 1 AND host IN ('::1', '::2') AND p < 9"));
    }

    @Test
    void anEngineThatRefusesAFieldIsAskedAgainForWhatEveryReleaseTakes() {
        ENGINE.answers(exchange -> {
            boolean refuses = ENGINE.lastSearch().body().contains("tags");
            MockEngine.reply(exchange, refuses ? 400 : 200, refuses ? "no" : MockEngine.answer(2, "{\"p\":[2,3]}"));
        });
        assertEquals(List.of(3), keys("SELECT p FROM goods WHERE price > 1 AND tags CONTAINS 't3'" + ANN));
        assertEquals(List.of(2, 1), ENGINE.searches.stream()
                .map(search -> search.json().at("/filter/restrictions").size()).toList());
    }

    @Test
    void aColumnThatTheEngineHasYetToAdoptTakesNoOtherConditionAway() {
        ENGINE.answers(exchange -> {
            boolean refuses = ENGINE.lastSearch().body().contains("tags");
            MockEngine.reply(exchange, refuses ? 400 : 200, refuses ? "no" : MockEngine.answer(2, "{\"p\":[2,3]}"));
        });
        assertTrue(pushedDown("token(p) > 7 AND tags CONTAINS 't3'").get(1).contains("token"));
    }

    @Test
    void aColumnWhoseSaiIndexWasJustMadeAgainIsLeftToTheCoordinator() {
        String sai = "CREATE INDEX %s_n ON %s (n) USING 'sai'";
        String table = table("(p int PRIMARY KEY, n int, v vector<float, 2>)", INDEX, sai, "DROP INDEX %s_n",
                "INSERT INTO %s (p, n, v) VALUES (1, 5, [1, 0])", sai);
        ENGINE.ranks(List.of(1));
        assertEquals(List.of(1), keys("SELECT p FROM " + table + " WHERE n = 5" + ANN));
        assertFalse(ENGINE.lastSearch().json().has("filter"));
    }

    @Test
    void markersHaveCassandrasNamesAndANullMatchesNothing() {
        ResultMessage.Prepared search =
                CQL.prepare("SELECT p FROM goods WHERE meta[?] = ? AND tags CONTAINS ? AND token(p) > ?" + ANN);
        assertEquals(List.of("key(meta)", "value(meta)", "value(tags)", "partition key token"),
                search.metadata.names.stream().map(column -> column.name.toString()).toList());
        ENGINE.ranks(ALL);
        ByteBuffer[] values = {ByteBufferUtil.bytes("id"), ByteBufferUtil.bytes("7"), ByteBufferUtil.bytes("TEA"),
            ByteBufferUtil.bytes(Long.MIN_VALUE)};
        assertEquals(List.of("p=7"), Cql.lines(CQL.run(search, values)));
        values[2] = null;
        assertEquals(List.of(), Cql.lines(CQL.run(search, values)));
    }

    @Test
    void aRowThatMovedToAnotherOwnerOrIsGoneIsReplacedByTheNextNearest() {
        String table = table("(p int PRIMARY KEY, owner text, v vector<float, 2>)",
                "CREATE INDEX ON %s ((owner), v) USING 'vector_index'");
        IntStream.range(0, 6).forEach(p -> run(table, "UPDATE %s SET owner = 'alice', v = [1, 0] WHERE p = " + p));
        run(table, "UPDATE %s SET owner = 'bob' WHERE p = 0", "DELETE FROM %s WHERE p = 2");
        ENGINE.ranks(List.of(0, 1, 2, 3, 4, 5));
        assertEquals(List.of(1, 3, 4), keys("SELECT p FROM " + table + " WHERE owner = 'alice'" + ANN));
        assertEquals(List.of(3, 12), limitsAsked());
    }

    @Test
    void aSelectionOfKeysAloneTellsLiveRowsFromDeadOnesOnDisk() {
        // Creating a SAI index flushes the table.
        String table = table("(p int PRIMARY KEY, a int, b int, v vector<float, 2>)", INDEX,
                "INSERT INTO %s (p, v) VALUES (1, [1, 0])", "UPDATE %s SET v = [1, 0] WHERE p IN (2, 3, 4)",
                "CREATE INDEX ON %s (a) USING 'sai'");
        awaitSai(table);
        run(table, "DELETE FROM %s WHERE p = 1", "DELETE v FROM %s WHERE p = 2", "DELETE a FROM %s WHERE p = 3",
                "CREATE INDEX ON %s (b) USING 'sai'");
        awaitSai(table);
        ENGINE.ranks(List.of(1, 2, 3, 4));
        assertEquals(List.of(3, 4), keys("SELECT p FROM " + table + ANN));
    }

    @Test
    void refillingStopsAtItsBoundAndTheClientIsToldOfTheScan() {
        ENGINE.ranks(ALL);
        String search = "SELECT p FROM goods WHERE loose > %d" + ANN + " ALLOW FILTERING";
        assertEquals("", warnings(search.formatted(20)));
        ENGINE.searches.clear();
        assertTrue(warnings(search.formatted(100)).contains("compared every matching row"));
        assertEquals(List.of(12, MAX_CANDIDATES), limitsAsked());
    }

    @Test
    void anIndexFullOfTruncatedRowsHidesNoNewOne() {
        String table = table("(p int PRIMARY KEY, f int, v vector<float, 2>)", "CREATE INDEX ON %s (v) USING 'sai'",
                "INSERT INTO %s (p, f) VALUES (0, 1)", "INSERT INTO %s (p, v) VALUES (-1, [0, 1])");
        ENGINE.ranks(ALL);
        assertEquals(List.of(-1), keys("SELECT p FROM " + table + ANN));
    }

    @Test
    void staticCellsTuplesAndWidePartitionsAreChecked() {
        String table = table("(k int, c int, p int, s int STATIC, v vector<float, 2>, PRIMARY KEY (k, c, p)) "
                + "WITH CLUSTERING ORDER BY (c DESC, p ASC)", INDEX, "CREATE INDEX ON %s (s) USING 'sai'");
        awaitSai(table);
        IntStream.range(0, 8).forEach(p -> run(table,
                "INSERT INTO %%s (k, c, p, s, v) VALUES (%d, %d, %d, %1$d, [9, %3$d])".formatted(p % 2, p / 4, p)));
        String select = "SELECT p FROM " + table + " WHERE ";
        String named = "{\"k\":[0,1,0,1,0,1,0,1],\"c\":[0,0,0,0,1,1,1,1],\"p\":[0,1,2,3,4,5,6,7]}";
        String gone = "{\"k\":%s,\"c\":%1$s,\"p\":%1$s}".formatted(Collections.nCopies(MAX_CANDIDATES, -1));
        for (String answer : List.of(MockEngine.answer(8, named), MockEngine.answer(MAX_CANDIDATES, gone))) {
            ENGINE.answers(200, answer);
            assertEquals(List.of(1, 3, 5), keys(select + "s = 1" + ANN));
            assertEquals(List.of(4, 6), keys(select + "k = 0 AND c > 0" + ANN));
            assertEquals(List.of(3, 4, 5), keys(select + "(c, p) > (0, 2)" + ANN));
        }
    }

    @Test
    void partitionKeysThatAreEqualOnlyAsNumbersAreTwoPartitions() {
        String table = table("(k decimal PRIMARY KEY, p int, v vector<float, 2>)", INDEX,
                "INSERT INTO %s (k, p, v) VALUES (1.0, 1, [1, 0])",
                "INSERT INTO %s (k, p, v) VALUES (1.00, 2, [1, 0])");
        ENGINE.finds(2, "{\"k\":[\"1.0\",\"1.00\"]}");
        assertEquals(List.of(2), keys("SELECT p FROM " + table + " WHERE k = 1.00" + ANN));
    }

    @Test
    void theIndexesThatARefusalAdvisesLetTheSearchRun() {
        String table = table("(p int PRIMARY KEY, shop text, b blob, l frozen<list<int>>, at frozen<place>, "
                + "m map<text, int>, s set<int>, v vector<float, 2>)", INDEX);
        String search = "SELECT p FROM " + table + " WHERE shop > 'a' AND b = 0x01 AND l = [1] AND at = {floor: 1} "
                + "AND m['a'] = 1 AND m CONTAINS KEY 'a' AND s CONTAINS 1" + ANN;
        assertEquals(2, followAdvice(search));
        assertEquals(List.of(), keys(search));
    }

    @Test
    void aLocalIndexAloneAnswersWhatTheKeyNarrowsAndAdvisesAGlobalOneForTheRest() {
        String table = table("(p int PRIMARY KEY, shop text, v vector<float, 2>)",
                "CREATE INDEX ON %s ((shop), v) USING 'vector_index'", "INSERT INTO %s (p, v) VALUES (1, [1, 0])");
        assertEquals(List.of(1), keys("SELECT p FROM " + table + " WHERE p = 1" + ANN));
        assertEquals(1, followAdvice("SELECT p FROM " + table + ANN));
        ENGINE.ranks(List.of(1));
        assertEquals(List.of(1), keys("SELECT p FROM " + table + ANN));
    }

    /** Runs the statements that end the search's refusal, and returns their number. */
    private static int followAdvice(String search) {
        String refusal = assertThrows(InvalidRequestException.class, () -> CQL.run(search)).getMessage();
        List<String> statements = List.of(refusal.substring(refusal.indexOf("CREATE")).split("; "));
        statements.forEach(CQL::run);
        return statements.size();
    }
}
