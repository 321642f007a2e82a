package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.statements.BatchStatement;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.transport.messages.BatchMessage;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Log;
import pilotfish.cassandra.harness.OnDefaultNode;

/** DDL and writes in the default dialect. */
class LikeSaiTest extends OnDefaultNode {
    private static final String ROWS = "(p int, c int, f text, photo blob, v vector<float, 2>, PRIMARY KEY (p, c)) "
            + "WITH tablets = {'min_tablet_count': 1}";
    private static final String AS_SAI = "CREATE INDEX ON %s (v) USING 'sai'";
    private static final String AS_OURS = "CREATE INDEX ON %s (v) USING 'vector_index'";
    private static final String LOG_ROW =
            " WHERE \"cdc$stream_id\" = 0x01 AND \"cdc$time\" = now() AND \"cdc$batch_seq_no\" = 0";

    private static List<Map<String, String>> indexes(String table) {
        return CQL.indexOptions("shop", table);
    }

    private static Log log(String table) {
        return new Log(CQL, "shop", table);
    }

    /** A timestamp that no pause of the node turns into a late one. */
    private static String timely() {
        return " USING TIMESTAMP " + (System.currentTimeMillis() + 4000) * 1000;
    }

    @Test
    void aWriteWithAnyTimestampNamesItsRowAtItsTimeOfArrival() {
        String table = table(ROWS, AS_SAI);
        long began = System.currentTimeMillis();
        run(table, "INSERT INTO %s (p, c, v) VALUES (1, 1, [1, 0]) USING TIMESTAMP -5",
                "UPDATE %s USING TIMESTAMP " + Long.MAX_VALUE + " SET v = [1, 0] WHERE p = 1 AND c = 2",
                "DELETE FROM %s USING TIMESTAMP 7 WHERE p = 1 AND c = 3",
                "DELETE FROM %s USING TIMESTAMP 7 WHERE p = 2",
                "UPDATE %s USING TIMESTAMP 7 SET f = 'in no index' WHERE p = 1 AND c = 4",
                "UPDATE %s USING TIMESTAMP " + (began - 60_000) * 1000 + " SET v = [0, 1] WHERE p = 1 AND c = 5");
        assertEquals(List.of("c=5 end_of_batch=true operation=1 p=1 v=[0.0, 1.0]",
                        "c=1 end_of_batch=true operation=9 p=1", "c=2 end_of_batch=true operation=9 p=1",
                        "c=3 end_of_batch=true operation=9 p=1", "c=5 end_of_batch=true operation=9 p=1"),
                log(table).changes());
        assertEquals(4, CQL.rows("SELECT p FROM %s WHERE \"cdc$time\" >= minTimeuuid(%d) ALLOW FILTERING"
                .formatted(log(table).name(), began)).size());
    }

    @Test
    void otherReadersOfTheLogGetTheValuesOfABackdatedWrite() {
        String table = table(ROWS + " AND cdc = {'enabled': true}", AS_SAI,
                "INSERT INTO %s (p, c, f) VALUES (1, 1, 'a') USING TIMESTAMP 7");
        assertEquals(List.of("c=1 end_of_batch=true operation=9 f='a' p=1"), log(table).changes());
    }

    @Test
    void theLogTakesOnlyWhatIndexesNeedUnlessCdcWasAskedFor() {
        String table = table(ROWS, AS_OURS);
        List<String> changes = List.of("", "CREATE INDEX %s_f ON %s (v, f) USING 'vector_index'", "DROP INDEX %s_f",
                "ALTER TABLE %s WITH cdc = {'enabled': true}");
        for (int c = 0; c < changes.size(); c++) {
            if (c > 0) {
                run(table, changes.get(c));
            }
            run(table, "INSERT INTO %s (p, c, f, photo, v) VALUES (1, " + c + ", 'a', 0x01, [1, 0])" + timely());
        }
        assertEquals(List.of("c=0 end_of_batch=true operation=2 p=1 v=[1.0, 0.0]",
                        "c=1 end_of_batch=true operation=2 f='a' p=1 v=[1.0, 0.0]",
                        "c=2 end_of_batch=true operation=2 p=1 v=[1.0, 0.0]",
                        "c=3 end_of_batch=true operation=2 f='a' p=1 photo=0x01 v=[1.0, 0.0]"),
                log(table).changes());
    }

    @Test
    void aColumnIsLoggedBeforeItsIndexIsCreated() {
        String table = table(ROWS, AS_OURS);
        // The statement fails in its second schema change, which leaves the first on show.
        CQL.refuses("CREATE INDEX ON " + table + " (v, f) USING 'vector_index' WITH OPTIONS = {'ef': 1}", "'ef'");
        CQL.refuses("ALTER TABLE " + table + " WITH cdc = {'preimage': true}", "'preimage' is not supported");
        run(table, "UPDATE %s" + timely() + " SET f = 'a' WHERE p = 1 AND c = 1");
        assertEquals(List.of("c=1 end_of_batch=true operation=1 f='a' p=1"), log(table).changes());
    }

    @Test
    void aColumnIsLoggedWhileItHasASaiIndex() {
        String write = "UPDATE %s" + timely() + " SET f = 'a' WHERE p = 1 AND c = ";
        String table = table(ROWS, AS_OURS, write + 0, "CREATE INDEX ON %s (f) USING 'sai'", write + 1,
                "DROP INDEX %s_f_idx", write + 2);
        assertEquals(List.of("c=1 end_of_batch=true operation=1 f='a' p=1"), log(table).changes());
    }

    @Test
    void onlyTheDatabaseWritesALog() {
        String log = log(table(ROWS, AS_OURS)).name();
        String insert = "INSERT INTO " + log + " (\"cdc$stream_id\", \"cdc$time\", \"cdc$batch_seq_no\") "
                + "VALUES (0x01, now(), 0)";
        List.of(insert, "BEGIN BATCH " + insert + "; APPLY BATCH",
                        "UPDATE " + log + " SET f = 'a'" + LOG_ROW, "DELETE \"cdc$operation\" FROM " + log + LOG_ROW,
                        "DELETE c FROM " + log + LOG_ROW)
                .forEach(write -> CQL.refuses(write, "only the database writes"));
        assertThrows(InvalidRequestException.class, () -> CQL.run(CQL.prepare(insert)));
        assertThrows(InvalidRequestException.class, () -> CQL.send(new BatchMessage(BatchStatement.Type.UNLOGGED,
                List.of(insert), List.of(List.of()), QueryOptions.DEFAULT)));
        assertEquals(List.of(), CQL.lines("SELECT * FROM " + log));
    }

    @Test
    void valuesAndRowsCanBeDeletedFromALog() {
        String table = table(ROWS, AS_OURS, "INSERT INTO %s (p, c, v) VALUES (1, 1, [1, 0])" + timely());
        String log = log(table).name();
        String later = " USING TIMESTAMP " + (System.currentTimeMillis() + 60_000) * 1000;
        String stream = CQL.lines("SELECT \"cdc$stream_id\" FROM " + log).get(0).split("=")[1];
        CQL.run(CQL.prepare("DELETE v FROM " + log + LOG_ROW));
        CQL.run(CQL.prepare("DELETE FROM " + log + later + " WHERE \"cdc$stream_id\" = " + stream));
        assertEquals(List.of(), CQL.lines("SELECT * FROM " + log));
    }

    @Test
    void aVectorThatSaiRefusesIsRefusedOnlyByAnIndexAskedForAsSai() {
        String insert = "INSERT INTO %s (p, c, v) VALUES (1, 1, ";
        String table = table(ROWS, AS_SAI, insert + "null)");
        CQL.refuses(insert.formatted(table) + "[0, 0])", "Zero vectors");
        CQL.refuses(insert.formatted(table) + "[1, NaN])", "non-finite");
        table(ROWS, AS_SAI + " WITH OPTIONS = {'similarity_function': 'euclidean'}", insert + "[0, 0])");
        table(ROWS, AS_OURS, insert + "[1, NaN])");
    }

    @Test
    void askingForSaiAgainUnderAnotherNameBuildsNothing() {
        String table = table(ROWS, AS_SAI + " WITH OPTIONS = {'optimize_for': 'recall'}",
                "CREATE CUSTOM INDEX IF NOT EXISTS %s_again ON %s (v) USING 'StorageAttachedIndex'");
        assertEquals(1, indexes(table).size());
    }

    @Test
    void anIndexThatCannotBeServedIsLeftToSaiWithTheReason() {
        Map.of("(p int, c int, v vector<float, 2> STATIC, PRIMARY KEY (p, c))", "regular column",
                        "(p int, v vector<float, 2>, PRIMARY KEY (p, v))", "regular column",
                        "(p int PRIMARY KEY, v vector<float, 2>) WITH cdc = {'enabled': false}", "needs CDC")
                .forEach((definition, reason) -> {
                    String table = table(definition);
                    String warnings = warnings(AS_SAI.formatted(table));
                    assertTrue(warnings.contains("left to SAI") && warnings.contains(reason), warnings);
                    assertEquals("sai", indexes(table).get(0).get("class_name"));
                });
    }

    @Test
    void theViewOfSaiIndexesSaysWhenTheEngineHasBuiltOne() {
        String query = "SELECT column_name, is_queryable, is_building FROM system_views.sai_column_indexes "
                + "WHERE keyspace_name = 'shop' AND index_name = '" + table(ROWS, AS_SAI) + "_v_idx'";
        ENGINE.indexStatus = "BOOTSTRAPPING";
        assertEquals(List.of("column_name='v' is_queryable=false is_building=true"), CQL.lines(query));
        ENGINE.indexStatus = "SERVING";
        assertEquals(List.of("column_name='v' is_queryable=true is_building=false"), CQL.lines(query));
    }

    @Test
    void anIndexCanBeCreatedFromItsStoredOptionsAsDriversDescribeIt() {
        String table = table(ROWS, "CREATE INDEX ON %s ((p), v, f) USING 'vector_index'");
        Map<String, String> stored = indexes(table).get(0);
        run(table, "DROP INDEX %s_v_idx", "CREATE CUSTOM INDEX ON %s (" + stored.get("target") + ") "
                + "USING 'vector_index' WITH OPTIONS = {'index_version': '" + stored.get("index_version") + "'}");
        assertEquals(stored.get("target"), indexes(table).get(0).get("target"));
        assertNotEquals(stored.get("index_version"), indexes(table).get(0).get("index_version"));
    }

    @Test
    void renamingAKeyColumnStartsTheIndexAndItsStreamsAnew() {
        String table = table(ROWS, AS_SAI);
        Log log = log(table);
        List<ByteBuffer> streams = log.streams(log.sets().get(0), 0);
        String version = indexes(table).get(0).get("index_version");
        run(table, "ALTER TABLE %s RENAME c TO d", "INSERT INTO %s (p, d, v) VALUES (1, 2, [1, 0])" + timely());
        assertEquals(List.of("end_of_batch=true operation=2 d=2 p=1 v=[1.0, 0.0]"), log.changes());
        assertEquals(1, log.sets().size());
        assertNotEquals(streams, log.streams(log.sets().get(0), 0));
        assertNotEquals(version, indexes(table).get(0).get("index_version"));
    }
}
