package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.Optional;
import java.util.SortedSet;
import java.util.stream.StreamSupport;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.schema.Tables;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.log.LoggedColumns;
import pilotfish.cassandra.log.Ring;
import pilotfish.cassandra.log.StreamSets;

/** Keeps each table's log in step with the table, and refuses DDL that would break either. */
final class LogRules {
    private LogRules() {}

    /** The keyspace as a statement left it, with logs created, altered and dropped to match. */
    static KeyspaceMetadata apply(KeyspaceMetadata before, KeyspaceMetadata after) {
        Tables tables = after.tables;
        for (TableMetadata old : before.tables) {
            if (LogTable.isLog(old)) {
                checkLogUntouched(old, after);
            } else if (!after.hasTable(old.name)) {
                tables = LogTable.of(after, old).map(tables::without).orElse(tables);
            }
        }
        for (TableMetadata table : after.tables) {
            TableMetadata old = before.getTableNullable(table.name);
            if (!LogTable.isLog(table) && !table.equals(old)) {
                check(after, old, table);
                tables = withMatchingLog(tables, after, old, table);
            }
        }
        return after.withSwapped(tables);
    }

    /** Opens a new set of streams a little ahead, as ScyllaDB does when it splits or merges tablets. */
    static KeyspaceMetadata publishStreamSet(KeyspaceMetadata keyspace, TableMetadata table, SortedSet<Long> cuts) {
        return LogTable.of(keyspace, table).map(log -> {
            long now = System.currentTimeMillis();
            int ttl = CdcOptions.of(table).ttl();
            StreamSets sets = LogTable.streamSets(log)
                    .withoutSetsClosedBefore(ttl == 0 ? Long.MIN_VALUE : now - ttl * 1000L)
                    .withNewSet(now + Settings.STREAM_SET_DELAY_MS, cuts, TableProperty.streamCount(table));
            return keyspace.withSwapped(keyspace.tables.withSwapped(LogTable.withStreamSets(log, sets)));
        }).orElse(keyspace);
    }

    private static Tables withMatchingLog(
            Tables tables, KeyspaceMetadata keyspace, TableMetadata old, TableMetadata table) {
        Optional<TableMetadata> found = LogTable.of(keyspace, table);
        boolean logged = CdcOptions.isLogged(table);
        if (found.isEmpty()) {
            return logged ? tables.with(newLog(keyspace, table)) : tables;
        }
        // A log that only indexes asked for goes with the last of them. One that the user disabled stays readable.
        if (!logged && CdcOptions.of(table).enabled().isEmpty()) {
            return tables.without(found.get());
        }
        TableMetadata log = LogTable.withColumnsOf(table, found.get());
        boolean indexesChanged = old != null && !LoggedColumns.indexed(old).equals(LoggedColumns.indexed(table));
        if (indexesChanged && LoggedColumns.listedIn(log).isPresent()) {
            log = LoggedColumns.withList(log, LoggedColumns.indexed(table));
        }
        if (logged && renamedKey(old, table).isPresent()) {
            // The rows logged so far have nothing under the key's new name, so both the log and the indexes start anew.
            return tables.withSwapped(LogTable.withStreamSets(log, firstStreamSet(keyspace, table)))
                    .withSwapped(CreateIndex.withNewVersions(table));
        }
        return tables.withSwapped(log);
    }

    private static TableMetadata newLog(KeyspaceMetadata keyspace, TableMetadata table) {
        String name = LogTable.nameFor(table);
        checkFalse(keyspace.hasTable(name), "The log of %s needs the name %s, which a table has taken", table, name);
        TableMetadata log = LogTable.create(table, firstStreamSet(keyspace, table));
        return Dialect.CASSANDRA.isInForce() ? LoggedColumns.withList(log, LoggedColumns.indexed(table)) : log;
    }

    private static StreamSets firstStreamSet(KeyspaceMetadata keyspace, TableMetadata table) {
        long opened = Math.max(0, System.currentTimeMillis() - Settings.FIRST_STREAM_SET_AGE_MS);
        return StreamSets.first(opened, Ring.current().cuts(keyspace), TableProperty.streamCount(table));
    }

    private static Optional<ColumnMetadata> renamedKey(TableMetadata old, TableMetadata table) {
        return old == null ? Optional.empty() : StreamSupport.stream(old.primaryKeyColumns().spliterator(), false)
                .filter(key -> !key.equals(table.getColumn(key.name)))
                .findFirst();
    }

    private static void check(KeyspaceMetadata keyspace, TableMetadata old, TableMetadata table) {
        CdcOptions cdc = CdcOptions.of(table);
        checkTrue(cdc.preimage() == CdcOptions.Preimage.FALSE || Dialect.SCYLLADB.isInForce(),
                "The cdc option 'preimage' is not supported on Cassandra");
        TableProperty.streamCount(table);
        TtlColumn.of(table);
        if (!EngineIndex.allOf(table).isEmpty()) {
            cdc.checkFitForIndex(table);
        }
        if (!CdcOptions.isLogged(table)) {
            return;
        }
        checkFalse(table.isCounter(), "The counter table %s cannot have a CDC log", table);
        checkFalse(table.isCompactTable(), "The COMPACT STORAGE table %s cannot have a CDC log", table);
        checkTrue(table.partitioner instanceof Murmur3Partitioner, "A CDC log needs the Murmur3Partitioner");
        // A transient replica hands its rows over by streaming, which logs nothing.
        checkFalse(keyspace.createReplicationStrategy().hasTransientReplicas(),
                "A CDC log cannot be kept in keyspace %s, which has transient replicas", keyspace.name);
        if (LogTable.of(keyspace, table).isPresent() && (Dialect.SCYLLADB.isInForce() || cdc.hasOwnReaders())) {
            renamedKey(old, table).ifPresent(key -> {
                throw invalidRequest("Cannot rename %s while %s has a CDC log", key.name, table);
            });
        }
    }

    private static void checkLogUntouched(TableMetadata log, KeyspaceMetadata after) {
        TableMetadata changed = after.getTableNullable(log.name);
        TableMetadata base = after.getTableNullable(LogTable.baseName(log));
        boolean inUse = base != null && CdcOptions.isLogged(base);
        checkTrue(log.equals(changed) || (changed == null && !inUse),
                "%s is a CDC log and follows its table; alter or drop %s instead", log, LogTable.baseName(log));
    }
}
