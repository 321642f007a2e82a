package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.cql3.UntypedResultSet;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.OnSharedNode;

/** What each kind of write leaves in the log. */
class LogTest extends OnSharedNode {
    private static final String ONE_STREAM = " WITH tablets = {'min_tablet_count': 1}";
    private static final String ROWS =
            "(p int, c int, s int STATIC, f text, v vector<float, 2>, PRIMARY KEY (p, c))" + ONE_STREAM;

    /** Runs the statements on a new table, for which {@code %s} stands, and returns its log. */
    private static List<String> logOf(String definition, String... statements) {
        String table = indexedTable(definition);
        List.of(statements).forEach(statement -> CQL.run(statement.replace("%s", table)));
        return log(table).changes();
    }

    @Test
    void writesLogOnlyTheCellsTheyTouch() {
        assertEquals(
                List.of("c=2 end_of_batch=true operation=2 f='a' p=1 v=[1.0, 2.0]",
                        "c=2 end_of_batch=true operation=1 f='b' p=1",
                        "end_of_batch=true operation=1 p=1 s=7"),
                logOf(ROWS,
                        "INSERT INTO %s (p, c, f, v) VALUES (1, 2, 'a', [1, 2])",
                        "UPDATE %s SET f = 'b' WHERE p = 1 AND c = 2",
                        "UPDATE %s SET s = 7 WHERE p = 1"));
    }

    @Test
    void aNullIsLoggedAsADeletedCell() {
        assertEquals(
                List.of("c=2 deleted_v=true end_of_batch=true operation=2 p=1",
                        "c=2 deleted_v=true end_of_batch=true operation=1 p=1",
                        "c=2 deleted_f=true end_of_batch=true operation=1 p=1"),
                logOf(ROWS,
                        "INSERT INTO %s (p, c, v) VALUES (1, 2, null)",
                        "UPDATE %s SET v = null WHERE p = 1 AND c = 2",
                        "DELETE f FROM %s WHERE p = 1 AND c = 2"));
    }

    @Test
    void rowAndPartitionDeletesAreOneRowEach() {
        assertEquals(List.of("c=2 end_of_batch=true operation=3 p=1", "end_of_batch=true operation=4 p=1"),
                logOf(ROWS, "DELETE FROM %s WHERE p = 1 AND c = 2", "DELETE FROM %s WHERE p = 1"));
    }

    @Test
    void aTableWithoutClusteringColumnsDeletesByPartition() {
        assertEquals(List.of("a=1 b='x' end_of_batch=true operation=4"),
                logOf("(a int, b text, v vector<float, 2>, PRIMARY KEY ((a, b)))" + ONE_STREAM,
                        "DELETE FROM %s WHERE a = 1 AND b = 'x'"));
    }

    @Test
    void aRangeDeleteIsItsTwoBounds() {
        assertEquals(
                List.of("c=4 operation=6 p=1", "c=9 end_of_batch=true operation=7 p=1",
                        "operation=5 p=1", "c=9 end_of_batch=true operation=8 p=1"),
                logOf(ROWS, "DELETE FROM %s WHERE p = 1 AND c > 4 AND c <= 9", "DELETE FROM %s WHERE p = 1 AND c < 9"));
    }

    @Test
    void rangeBoundsArePrefixesInClusteringOrder() {
        assertEquals(
                List.of("a=3 operation=5 p=1", "a=3 end_of_batch=true operation=7 p=1",
                        "a=3 b=9 operation=5 p=1", "a=3 b=4 end_of_batch=true operation=8 p=1"),
                logOf("(p int, a int, b int, v vector<float, 2>, PRIMARY KEY (p, a, b))" + ONE_STREAM
                                + " AND CLUSTERING ORDER BY (a ASC, b DESC)",
                        "DELETE FROM %s WHERE p = 1 AND a = 3",
                        "DELETE FROM %s WHERE p = 1 AND a = 3 AND b > 4 AND b <= 9"));
    }

    @Test
    void liveCellsCarryTheirTtlAndNullsGoInARowWithout() {
        assertEquals(
                List.of("c=2 operation=2 ttl=90 p=1 v=[1.0, 2.0]",
                        "c=2 deleted_f=true end_of_batch=true operation=1 p=1",
                        "c=2 end_of_batch=true operation=1 ttl=600 f='a' p=1"),
                logOf(ROWS + " AND default_time_to_live = 600",
                        "INSERT INTO %s (p, c, f, v) VALUES (1, 2, null, [1, 2]) USING TTL 90",
                        "UPDATE %s SET f = 'a' WHERE p = 1 AND c = 2"));
    }

    @Test
    void aBatchSharesOneTimeWithinAPartition() {
        assertEquals(List.of("c=1 operation=2 p=1", "c=2 end_of_batch=true operation=3 p=1"),
                logOf(ROWS, "BEGIN BATCH INSERT INTO %s (p, c) VALUES (1, 1); "
                        + "DELETE FROM %s WHERE p = 1 AND c = 2; APPLY BATCH"));
    }

    @Test
    void aConditionalWriteIsLoggedOnlyIfItApplies() {
        assertEquals(List.of("c=2 end_of_batch=true operation=2 f='won' p=1"),
                logOf(ROWS,
                        "INSERT INTO %s (p, c, f) VALUES (1, 2, 'won') IF NOT EXISTS",
                        "INSERT INTO %s (p, c, f) VALUES (1, 2, 'lost') IF NOT EXISTS"));
    }

    @Test
    void collectionsLogTheElementsTouched() {
        assertEquals(
                List.of("deleted_m=true end_of_batch=true operation=2 m={1: 2} p=1",
                        "deleted_elements_m={1} end_of_batch=true operation=1 p=1 tags={'a'}"),
                logOf("(p int PRIMARY KEY, m map<int, int>, tags set<text>, v vector<float, 2>)" + ONE_STREAM,
                        "INSERT INTO %s (p, m) VALUES (1, {1: 2})",
                        "UPDATE %s SET m = m - {1}, tags = tags + {'a'} WHERE p = 1"));
    }

    @Test
    void aDeleteAndAWriteAtOneTimestampAreTwoRowsAndARepeatIsAThird() {
        String using = " USING TIMESTAMP " + nowMicros();
        String insert = "INSERT INTO %s (p, c) VALUES (1, 2)" + using;
        String inserted = "c=2 end_of_batch=true operation=2 p=1";
        assertEquals(List.of(inserted, inserted, "c=2 end_of_batch=true operation=3 p=1"),
                logOf(ROWS, "DELETE FROM %s" + using + " WHERE p = 1 AND c = 2", insert, insert)
                        .stream().sorted().toList());
    }

    @Test
    void aWriteThatLosesToANewerOneIsStillLoggedAtItsOwnTime() {
        String table = indexedTable(ROWS);
        long past = nowMicros() - 60_000_123;
        CQL.run("UPDATE " + table + " SET f = 'new' WHERE p = 1 AND c = 2");
        CQL.run("UPDATE " + table + " USING TIMESTAMP " + past + " SET f = 'old' WHERE p = 1 AND c = 2");
        UntypedResultSet.Row first =
                CQL.rows("SELECT \"cdc$time\", f, writetime(f) AS written FROM " + log(table).name()).get(0);
        assertEquals("old", first.getString("f"));
        assertEquals(past, first.getTimeUUID("cdc$time").unix(TimeUnit.MICROSECONDS));
        assertEquals(past, first.getLong("written"));
    }

    @Test
    void timestampsThatNoReaderWouldFindAreRefused() {
        String table = indexedTable(ROWS);
        String insert = "INSERT INTO " + table + " (p, c) VALUES (1, 2) USING TIMESTAMP ";
        CQL.refuses(insert + (nowMicros() + 60_000_000), "over 5 seconds in the future");
        CQL.refuses("BEGIN BATCH " + insert + (nowMicros() + 60_000_000) + "; APPLY BATCH", "in the future");
        CQL.refuses("DELETE FROM " + table + " USING TIMESTAMP 5 WHERE p = 1", "before the oldest CDC stream");
        assertEquals(List.of(), CQL.lines("SELECT * FROM " + table));
        CQL.run(insert + (nowMicros() + 4_000_000));
        assertEquals(1, log(table).changes().size());
    }

    @Test
    void aLogOfKeysHasValuesOnlyInItsPostimages() {
        assertEquals(
                List.of("c=2 operation=2 p=1", "c=2 end_of_batch=true operation=9 p=1 v=[1.0, 2.0]",
                        "c=2 operation=1 p=1", "c=2 end_of_batch=true operation=9 f='a' p=1 v=[1.0, 2.0]",
                        "c=2 end_of_batch=true operation=3 p=1"),
                logOf(ROWS + " AND cdc = {'enabled': true, 'delta': 'keys', 'postimage': true}",
                        "INSERT INTO %s (p, c, v) VALUES (1, 2, [1, 2])",
                        "UPDATE %s SET f = 'a' WHERE p = 1 AND c = 2",
                        "DELETE FROM %s WHERE p = 1 AND c = 2"));
    }

    @Test
    void aPreimageHasWhatTheTouchedColumnsHeld() {
        assertEquals(List.of(
                        "c=2 end_of_batch=true operation=2 f='old' p=1 v=[1.0, 2.0]",
                        "c=2 operation=0 f='old' p=1",
                        "c=2 end_of_batch=true operation=1 f='new' p=1",
                        "c=2 operation=0 f='new' p=1 v=[1.0, 2.0]",
                        "c=2 end_of_batch=true operation=3 p=1"),
                logOf(ROWS + " AND cdc = {'preimage': true}",
                        "INSERT INTO %s (p, c, f, v) VALUES (1, 2, 'old', [1, 2])",
                        "UPDATE %s SET f = 'new' WHERE p = 1 AND c = 2",
                        "DELETE FROM %s WHERE p = 1 AND c = 2"));
    }

    @Test
    void aRowWhoseTtlColumnHasPassedIsDeletedWithACodeOfItsOwn() {
        Map.of("p, c", "c=2 end_of_batch=true operation=-3 p=1", "p", "end_of_batch=true operation=-4 p=1")
                .forEach((key, expiry) -> {
                    String table = indexedTable(
                            "(p int, c int, ends timestamp, v vector<float, 2>, PRIMARY KEY (" + key + "))" + ONE_STREAM);
                    CQL.refuses("ALTER TABLE " + table + " TTL v", "timestamp, bigint or int");
                    CQL.run("INSERT INTO " + table + " (p, c, ends) VALUES (3, 4, '2999-01-01')");
                    CQL.run("INSERT INTO " + table + " (p, c, ends) VALUES (1, 2, '2001-01-01')");
                    CQL.run("ALTER TABLE " + table + " TTL ends");
                    Await.until(() -> assertEquals(List.of(expiry), log(table).changes().stream().skip(2).toList()));
                    assertEquals(List.of("p=3"), CQL.lines("SELECT p FROM " + table));
                    CQL.run("ALTER TABLE shop." + table + " TTL NULL");
                });
    }

    @Test
    void logRowsLiveForTheCdcTtl() {
        String table = indexedTable(ROWS + " AND cdc = {'ttl': 200000}");
        CQL.run("INSERT INTO " + table + " (p, c) VALUES (1, 2) USING TTL 5");
        assertEquals(200_000, CQL.rows("SELECT ttl(p) AS left FROM " + log(table).name()).get(0).getInt("left"), 100);
    }

    @Test
    void twoIndexesLogAWriteOnce() {
        assertEquals(List.of("c=2 end_of_batch=true operation=2 p=1"),
                logOf(ROWS, "CREATE INDEX ON %s ((p), v) USING 'vector_index'", "INSERT INTO %s (p, c) VALUES (1, 2)"));
    }

    @Test
    void theCdcOptionLogsATableThatHasNoIndex() {
        String table = table(ROWS + " AND cdc = {'enabled': true}");
        CQL.run("INSERT INTO " + table + " (p, c) VALUES (1, 2)");
        Await.until(() -> assertEquals(List.of("c=2 end_of_batch=true operation=2 p=1"), log(table).changes()));
    }

    @Test
    void truncateLeavesTheLogAndOneNamelessHistoryRow() {
        String table = indexedTable(ROWS);
        CQL.run("INSERT INTO " + table + " (p, c) VALUES (1, 2)");
        String history = "SELECT state_id, description FROM system.group0_history WHERE key = 'history'";
        Object newest = CQL.rows(history + " ORDER BY state_id DESC LIMIT 1").get(0).getTimeUUID("state_id");
        CQL.run("TRUNCATE " + table);
        assertEquals(List.of("Truncating table"), CQL.rows(history + " AND state_id > " + newest).stream()
                .map(row -> row.getString("description")).toList());
        assertEquals(List.of("c=2 end_of_batch=true operation=2 p=1"), log(table).changes());
    }
}
