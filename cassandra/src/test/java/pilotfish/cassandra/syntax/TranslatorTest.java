package pilotfish.cassandra.syntax;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import org.apache.cassandra.exceptions.RequestValidationException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TranslatorTest {
    private static Translation translate(String query) {
        return Translator.translate(query, index -> index.className().equals("vector_index"));
    }

    @ParameterizedTest
    @ValueSource(strings = {
        "SELECT * FROM t WHERE a = 'it''s BYPASS CACHE' AND b = $$ USING TIMEOUT 1s $$",
        "SELECT \"BYPASS CACHE\" FROM t -- BYPASS CACHE",
        "SELECT * /* FROM system.cdc_streams */ FROM t // ORDER BY ANN(v, ?)",
        "SELECT bypass, cache FROM cdc_streams",
        "SELECT * FROM \"SYSTEM\".cdc_streams",
        "INSERT INTO t (a) VALUES ('SELECT * FROM system.group0_history BYPASS CACHE')",
        "UPDATE t USING TTL 5 SET timeout = 1 WHERE a = 1",
        "ALTER TABLE t WITH comment = 'x AND cdc = {''enabled'': true}' AND cdc = true",
        "CREATE TABLE t (cdc int PRIMARY KEY, tablets int) /* WITH tablets = {} */",
        "CREATE INDEX ON t (a) USING 'sai' WITH OPTIONS = {'x': 'USING ''vector_index'''}",
        "SELECT * FROM t WHERE a = 'unclosed BYPASS CACHE",
        "SELECT bm25(a, 'x'), rrf() FROM t WHERE (a != 1 OR b NOT IN (2)) AND c = bm25(1) AND d = :d ORDER BY e",
        "SELECT a FROM t WHERE \"or\" = ' OR ' AND m = {1: 2} /* OR */ ORDER BY offset ANN OF :offset LIMIT :offset",
    })
    void literalsNamesAndCommentsAreNeverTouched(String query) {
        assertEquals(new Translation(query, Optional.empty(), Map.of(), Map.of(), Optional.empty(), SearchClauses.NONE),
                translate(query));
    }

    @Test
    void clausesAreFoundInAnyCaseAndAroundComments() {
        Translation select =
                translate("select * from SYSTEM . \"cdc_streams\" bypass /* x */ Cache using timeout 1m30s;");
        assertEquals("select * from system_pilotfish . \"cdc_streams\"  ;", select.text());
        assertEquals(Optional.of(Duration.ofSeconds(90)), select.timeout());
    }

    @Test
    void aTimeoutIsLiftedFromAmongOtherOptions() {
        assertEquals("UPDATE t USING  TTL 5 SET a = 1",
                translate("UPDATE t USING TIMEOUT 1s AND TTL 5 SET a = 1").text());
        assertEquals("UPDATE t USING TTL :t  SET a = 1",
                translate("UPDATE t USING TTL :t AND TIMEOUT 1s SET a = 1").text());
    }

    @Test
    void propertiesAreLiftedAndTheRestKeepTheirText() {
        Translation create = translate("CREATE TABLE t (a int) WITH cdc = {'ttl': 0} AND comment = 'a AND b';");
        assertEquals("CREATE TABLE t (a int) WITH comment = 'a AND b';", create.text());
        assertEquals(Map.of("cdc", Map.of("ttl", "0")), create.properties());
    }

    @Test
    void anIndexsColumnsAreUnquoted() {
        assertEquals(
                Optional.of(new IndexClause(
                        true, false, Optional.of("Ks"), "t", List.of("a", "b\"c"), List.of("v", "F"), "vector_index")),
                translate("CREATE INDEX IF NOT EXISTS ON \"Ks\".T ((A, \"b\"\"c\"), V, \"F\") USING $$vector_index$$")
                        .index());
    }

    @Test
    void theFuzzersSeedsAndFindsPassItsChecks() throws IOException {
        try (InputStream statements = getClass().getResourceAsStream("/statements.cql")) {
            new String(statements.readAllBytes(), UTF_8).lines()
                    .forEach(line -> TranslatorFuzzer.fuzzerTestOneInput(line.getBytes(UTF_8)));
        }
    }

    @Test
    void mangledStatementsAreTranslatedOrRefusedButNeverCrash() {
        List<String> statements = List.of(
                "CREATE CUSTOM INDEX IF NOT EXISTS i ON k . t ( ( a , b ) , v , f ) USING 'vector_index' ;",
                "ALTER TABLE t WITH cdc = { 'a' : 1 , 'b' : 'c' } AND tablets = { } AND comment = '' ;",
                "SELECT * FROM system . cdc_streams ORDER BY ANN ( v , [ 1 ] ) BYPASS CACHE USING TIMEOUT 999999999h ;",
                "SELECT JSON BM25 ( b , ? ) AS s , RRF ( ) FROM t WHERE ( a ! = 1 OR b : ? AND m [ 1 ] IS NULL ) AND "
                        + "similarity_cosine ( ? , v ) > 1 ORDER BY RRF ( ANN ( v , ? ) , b BM25 OF ? ) LIMIT 1 ;",
                "UPDATE t USING TTL - 1 AND TIMEOUT 1s AND TIMESTAMP : t SET a = $$ b $$ /* c */");
        Random random = new Random(1);
        for (int i = 0; i < 20_000; i++) {
            String[] words = statements.get(i % statements.size()).split(" ");
            for (int edits = random.nextInt(4); edits > 0; edits--) {
                words[random.nextInt(words.length)] = random.nextBoolean() ? "" : words[random.nextInt(words.length)];
            }
            String query = String.join(" ", words);
            try {
                translate(query);
            } catch (RuntimeException e) {
                assertInstanceOf(RequestValidationException.class, e, query);
            }
        }
    }
}
