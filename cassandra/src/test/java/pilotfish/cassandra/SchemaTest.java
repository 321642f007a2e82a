package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.OnSharedNode;

/** DDL: what is accepted, what is refused, and how the log follows its table. */
class SchemaTest extends OnSharedNode {
    private static final String ROWS = "(p int, c int, s int STATIC, f text, d duration, m map<text, text>, "
            + "doubles vector<double, 2>, v vector<float, 2>, PRIMARY KEY (p, c))";

    private static List<Map<String, String>> indexes(String table) {
        return CQL.indexOptions("shop", table);
    }

    private static boolean hasLog(String table) {
        return !CQL.rows("SELECT id FROM system_schema.tables WHERE keyspace_name = 'shop' AND table_name = '"
                + table + "_scylla_cdc_log'").isEmpty();
    }

    /** The statements that DESCRIBE prints, less those that it comments out. */
    private static List<String> describe(String what) {
        return CQL.rows("DESCRIBE " + what).stream()
                .map(row -> row.getString("create_statement"))
                .filter(text -> !text.lines().allMatch(line -> line.startsWith("--")))
                .toList();
    }

    @Test
    void scyllaDbsTutorialRunsUnchangedWithOneReplica() {
        List<String> warnings = CQL.run("""
                CREATE KEYSPACE films WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}
                AND tablets = {'enabled': true};""").getWarnings();
        assertTrue(warnings.toString().contains("lowered to 1"), warnings::toString);
        assertTrue(describe("ONLY KEYSPACE films").get(0).contains("'datacenter1': '1'"));
        CQL.run("ALTER KEYSPACE films WITH tablets = {'initial': 8}");
        CQL.run("""
                CREATE TABLE films.movies (id int PRIMARY KEY, plot vector<float, 384>)
                WITH cdc = {'enabled': 'true'};""");
        CQL.run("""
                CREATE INDEX IF NOT EXISTS ann_index ON films.movies(plot) USING 'vector_index'
                WITH OPTIONS = {'similarity_function': 'DOT_PRODUCT', 'search_beam_width': 128, 'rescoring': True};""");
        assertEquals(List.of(), CQL.lines("SELECT * FROM films.movies_scylla_cdc_log USING TIMEOUT 2s"));
    }

    @Test
    void badIndexesAreRefusedWithTheReasonAndLeaveNothingBehind() {
        String table = table(ROWS);
        String create = "CREATE CUSTOM INDEX ON " + table;
        Map.of("(f)", "vector<float, N>",
                        "(doubles)", "vector<float, N>",
                        "()", "needs a vector column",
                        "(nope)", "Undefined column",
                        "(v, f, f)", "Duplicate column",
                        "(v, d)", "cannot filter on d",
                        "(v, m)", "cannot filter on m",
                        "((s), v)", "static column s",
                        "(ENTRIES(m))", "plain column names")
                .forEach((columns, words) -> CQL.refuses(create + columns + " USING 'vector_index'", words));
        Map.of("'similarity_function': 'manhattan'", "cosine, euclidean, dot_product",
                        "'maximum_node_connections': 0", "from 1 to 512",
                        "'construction_beam_width': 4097", "from 1 to 4096",
                        "'search_beam_width': 'wide'", "from 1 to 4096",
                        "'quantization': 'i4'", "f32, f16, bf16, i8, b1",
                        "'oversampling': 0.5", "from 1.0 to 100.0",
                        "'rescoring': 'yes'", "false, true",
                        "'index_version': '1'", "set by the database")
                .forEach((option, words) ->
                        CQL.refuses(create + "(v) USING 'vector_index' WITH OPTIONS = {" + option + "}", words));
        assertEquals(List.of(), indexes(table));
        assertFalse(hasLog(table));
    }

    @Test
    void anUnnamedDuplicateIsRefusedAndANamedOneIsNot() {
        String table = indexedTable(ROWS);
        String target = " ON " + table + " (v) USING 'vector_index'";
        CQL.refuses("CREATE INDEX" + target, "duplicate of " + table + "_v_idx");
        CQL.run("CREATE INDEX IF NOT EXISTS" + target);
        assertEquals(1, indexes(table).size());
        CQL.run(CQL.prepare("CREATE INDEX twin" + target));
        CQL.run("CREATE INDEX IF NOT EXISTS twin" + target);
        assertEquals(2, indexes(table).size());
    }

    @Test
    void theIndexVersionSurvivesAlterTableButNotRecreation() {
        String table = indexedTable(ROWS);
        List<Map<String, String>> first = indexes(table);
        CQL.run("ALTER TABLE " + table + " ADD extra int");
        assertEquals(first, indexes(table));
        CQL.run("DROP INDEX " + table + "_v_idx");
        CQL.run("CREATE INDEX ON " + table + " (v) USING 'vector_index'");
        assertNotEquals(first.get(0).get("index_version"), indexes(table).get(0).get("index_version"));
    }

    @Test
    void theLogGainsAndLosesColumnsWithItsTable() {
        String table = indexedTable("(p int PRIMARY KEY, old int, v vector<float, 2>)");
        CQL.run("ALTER TABLE " + table + " ADD \"New\" text");
        CQL.run("INSERT INTO " + table + " (p, old, \"New\") VALUES (1, 2, 'x')");
        CQL.run("ALTER TABLE " + table + " DROP old");
        assertEquals(List.of("New='x' end_of_batch=true operation=2 p=1"), log(table).changes());
        CQL.refuses("SELECT \"cdc$deleted_old\" FROM " + log(table).name(), "Undefined column");
    }

    @Test
    void theLogGoesWithTheLastIndexOrWithItsTable() {
        String table = indexedTable(ROWS);
        CQL.run("CREATE INDEX second ON " + table + " (v, f) USING 'vector_index'");
        CQL.run("DROP INDEX " + table + "_v_idx");
        assertTrue(hasLog(table));
        CQL.run("DROP INDEX second");
        assertFalse(hasLog(table));

        CQL.run("ALTER TABLE " + table + " WITH cdc = {'enabled': true}");
        assertTrue(hasLog(table));
        CQL.run("DROP TABLE " + table);
        assertFalse(hasLog(table));
    }

    @Test
    void nothingThatAnIndexNeedsCanBeTakenAway() {
        String table = indexedTable(ROWS);
        String alter = "ALTER TABLE " + table;
        CQL.refuses(alter + " WITH cdc = {'enabled': false}", "cannot be disabled");
        CQL.refuses(alter + " WITH cdc = {'ttl': 60}", "at least 86400");
        CQL.refuses(alter + " WITH cdc = {'delta': 'keys'}", "'postimage': true");
        CQL.refuses(alter + " DROP v", "dependent secondary indexes");
        CQL.refuses(alter + " RENAME c TO renamed", "has a CDC log");
        CQL.refuses("DROP TABLE " + log(table).name(), "follows its table");
        CQL.refuses("ALTER TABLE " + log(table).name() + " ADD extra int", "follows its table");
        CQL.refuses("CREATE INDEX ON " + table(ROWS + " WITH cdc = {'enabled': false}") + " (v) USING 'vector_index'",
                "cannot be disabled");
    }

    @Test
    void badTablePropertiesAreRefusedByName() {
        String create = "CREATE TABLE never (p int PRIMARY KEY) WITH ";
        CQL.refuses(create + "cdc = {'enable': true}", "Unknown cdc option 'enable'");
        CQL.refuses(create + "cdc = {'enabled': true, 'preimage': 'half'}", "'preimage' must be one of");
        CQL.refuses(create + "tablets = {'min_tablet_count': 100000}", "from 0 to 1024");
    }

    @Test
    void saiStaysCassandrasOwnOnOtherColumns() {
        String table = table(ROWS);
        String sai = "org.apache.cassandra.index.sai.StorageAttachedIndex";
        CQL.run("CREATE CUSTOM INDEX sai_a ON " + table + " (v) USING '" + sai + "'");
        CQL.run("CREATE CUSTOM INDEX sai_b ON " + table + " (ENTRIES(m)) USING '" + sai + "'");
        assertEquals(List.of("vector_index", sai), indexes(table).stream().map(o -> o.get("class_name")).toList());
        CQL.run("INSERT INTO " + table + " (p, c, m) VALUES (1, 2, {'k': 'x'})");
        assertEquals(List.of("c=2"), CQL.lines("SELECT c FROM " + table + " WHERE m['k'] = 'x'"));
    }

    @Test
    void describePrintsCqlThatCreatesTheSameSchema() {
        CQL.run("CREATE KEYSPACE \"Copy\" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
        CQL.run("""
                CREATE TABLE "Copy"."T" (p int PRIMARY KEY, "a ""b" text, "V" vector<float, 2>)
                WITH comment = 'extensions = {} AND cdc = false'
                AND cdc = {'postimage': true} AND tablets = {'min_tablet_count': 4}""");
        CQL.run("""
                CREATE INDEX "Local" ON "Copy"."T" (("a ""b"), "V", p) USING 'vector_index'
                WITH OPTIONS = {'source_model': 'it''s mine'}""");
        List<String> described = describe("KEYSPACE \"Copy\"");
        CQL.run("DROP KEYSPACE \"Copy\"");
        described.forEach(CQL::run);
        assertEquals(described, describe("KEYSPACE \"Copy\""));
        assertTrue(described.toString().contains("((\"a \"\"b\"), \"V\", p)"), described::toString);
        assertTrue(described.toString().contains("cdc = {'postimage': 'true'}"), described::toString);
    }
}
