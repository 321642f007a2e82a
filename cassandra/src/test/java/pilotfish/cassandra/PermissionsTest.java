package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import org.apache.cassandra.exceptions.UnauthorizedException;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.Log;
import pilotfish.cassandra.harness.OnSharedNode;

/** Who may search, and what the engine's role needs. */
class PermissionsTest extends OnSharedNode {
    private static final String ROWS = "(p int PRIMARY KEY, f text, v vector<float, 2>)";
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 1";

    private static Cql login(String role, String grant, String table) {
        CQL.run("CREATE ROLE " + role + " WITH LOGIN = true AND PASSWORD = '" + role + "'");
        CQL.run("GRANT " + grant + " ON " + table + " TO " + role);
        Cql cql = NODE.connect().as(role);
        cql.run("USE shop");
        return cql;
    }

    private static void assertUnauthorized(Cql cql, String statement) {
        assertThrows(UnauthorizedException.class, () -> cql.run(statement), statement);
    }

    @Test
    void theIndexingGrantIsAllThatTheEngineNeeds() {
        String table = indexedTable(ROWS);
        CQL.run("INSERT INTO " + table + " (p) VALUES (1)");
        try (Cql engine = login("engine", "VECTOR_SEARCH_INDEXING", "ALL KEYSPACES")) {
            Log log = new Log(engine, "shop", table);
            assertEquals(256, log.streams(log.sets().get(0), 0).size());
            assertEquals(1, log.changes().size());
            assertEquals(List.of("p=1"), Cql.lines(engine.run(engine.prepare("SELECT p FROM " + log.name()))));
            assertEquals(List.of("p=1"), engine.lines("SELECT p FROM " + table + " BYPASS CACHE"));
            assertFalse(engine.rows("SELECT * FROM system.group0_history WHERE key = 'history'").isEmpty());
            assertFalse(engine.rows("SELECT * FROM system_schema.indexes").isEmpty());

            String unindexed = table(ROWS + " WITH cdc = {'enabled': true}");
            assertUnauthorized(engine, "SELECT * FROM " + unindexed);
            assertUnauthorized(engine, "SELECT * FROM " + log(unindexed).name());
            assertUnauthorized(engine, "INSERT INTO " + table + " (p) VALUES (2)");
            assertUnauthorized(engine, "TRUNCATE " + table);
            assertUnauthorized(engine, "DROP INDEX " + table + "_v_idx");
            assertUnauthorized(engine, "CREATE INDEX ON " + table + " (v, f) USING 'vector_index'");

            CQL.run("DROP INDEX " + table + "_v_idx");
            assertUnauthorized(engine, "SELECT * FROM " + table);
            CQL.run("REVOKE VECTOR_SEARCH_INDEXING ON ALL KEYSPACES FROM engine");
            assertUnauthorized(engine, "SELECT * FROM system.group0_history");
            assertUnauthorized(engine, "GRANT VECTOR_SEARCH_INDEXING ON ALL KEYSPACES TO engine");
            CQL.refuses("GRANT VECTOR_SEARCH_INDEXING ON ALL KEYSPACES TO nobody", "doesn't exist");
        }
    }

    @Test
    void eachIndexingGrantOpensOnlyTheTablesOfItsKind() {
        String texts = table("(p int PRIMARY KEY, body text)");
        CQL.run("CREATE CUSTOM INDEX ON " + texts + " (body) USING 'fulltext_index'");
        try (Cql ofText = login("of_text", "TEXT_SEARCH_INDEXING", "ALL KEYSPACES");
                Cql ofVectors = login("of_vectors", "VECTOR_SEARCH_INDEXING", "ALL KEYSPACES")) {
            assertEquals(List.of(), ofText.lines("SELECT p FROM " + texts));
            assertEquals(0, new Log(ofText, "shop", texts).changes().size());
            assertUnauthorized(ofText, "SELECT p FROM " + indexedTable(ROWS));
            assertUnauthorized(ofVectors, "SELECT p FROM " + texts);
        }
    }

    @Test
    void selectOnATableOpensNeitherItsLogNorTheSystemTables() {
        String table = indexedTable(ROWS);
        try (Cql plain = login("plain", "SELECT", table)) {
            assertUnauthorized(plain, "SELECT * FROM " + log(table).name());
            assertUnauthorized(plain, "SELECT * FROM system.cdc_timestamps");
            CQL.run("GRANT SELECT ON system.cdc_timestamps TO plain");
            assertEquals(1, new Log(plain, "shop", table).sets().size());
            assertUnauthorized(plain, "SELECT * FROM system.cdc_streams");
        }
    }

    @Test
    void aWriterNeedsNoGrantOnTheLogAndCannotSearch() {
        String table = indexedTable(ROWS);
        try (Cql writer = login("writer", "MODIFY", table)) {
            writer.run("INSERT INTO " + table + " (p) VALUES (1)");
            assertEquals(1, log(table).changes().size());
            assertUnauthorized(writer, "SELECT p FROM " + table + ANN);
            assertUnauthorized(writer, "SELECT * FROM " + log(table).name());
            assertEquals(List.of(), ENGINE.searches);
        }
    }

    @Test
    void aMaskedColumnShowsNeitherInResultsNorThroughFiltersNorInTheLog() {
        String table = indexedTable("(p int PRIMARY KEY, f text MASKED WITH DEFAULT, v vector<float, 2>)");
        CQL.run("INSERT INTO " + table + " (p, f) VALUES (1, 'secret')");
        ENGINE.finds(1, "{\"p\":[1]}");
        try (Cql reader = login("reader", "SELECT", table)) {
            assertEquals(List.of("f='****'"), reader.lines("SELECT f FROM " + table + ANN));
            assertUnauthorized(reader, "SELECT p FROM " + table + " WHERE f = 'secret'" + ANN + " ALLOW FILTERING");
            assertUnauthorized(reader, "SELECT f FROM " + log(table).name());
            CQL.run("GRANT SELECT ON KEYSPACE shop TO reader");
            assertUnauthorized(reader, "SELECT f FROM " + log(table).name());
            CQL.run("GRANT UNMASK ON " + table + " TO reader");
            assertEquals(List.of("f='secret'"), reader.lines("SELECT f FROM " + log(table).name()));
        }
    }
}
