package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.statements.schema.CreateIndexStatement;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Keyspaces;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.log.LoggedColumns;
import pilotfish.cassandra.syntax.IndexClause;

/**
 * Has every node log a new index's columns before the index shows in the schema. Otherwise an engine could scan a row,
 * and then miss a write to it on a node that still left those columns out.
 */
final class LogWidening {
    private static final long AGREEMENT_NANOS = TimeUnit.SECONDS.toNanos(10);
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private LogWidening() {}

    /** Before one of the plugin's indexes is created. */
    static void before(String keyspace, IndexClause clause) {
        widen(keyspace, clause.table(), IndexColumns.of(clause).all());
    }

    /** Before one of Cassandra's own indexes is created. Only trying the statement tells what it indexes. */
    static void before(CreateIndexStatement statement) {
        KeyspaceMetadata keyspace = Schema.instance.distributedKeyspaces().getNullable(statement.keyspace());
        if (keyspace != null && keyspace.tables.stream().anyMatch(LogTable::isLog)) {
            for (TableMetadata table : statement.apply(Keyspaces.of(keyspace)).getNullable(keyspace.name).tables) {
                if (table != keyspace.getTableNullable(table.name)) {
                    widen(keyspace.name, table.name, StockIndexes.saiColumns(table).toList());
                }
            }
        }
    }

    /** A schema change of its own, if the table has a log that leaves out one of the columns. */
    private static void widen(String keyspace, String table, List<String> columns) {
        Keyspaces current = Schema.instance.distributedKeyspaces();
        if (widened(current, keyspace, table, columns) == current) {
            return;
        }
        Schema.instance.transform(schema -> widened(schema, keyspace, table, columns));
        long deadline = System.nanoTime() + AGREEMENT_NANOS;
        while (!RingWatcher.schemaIsAgreed()) {
            checkTrue(deadline - System.nanoTime() > 0, "The index was not created, because the nodes disagree on the "
                    + "schema; run the statement again once `nodetool describecluster` shows one version");
            LockSupport.parkNanos(PAUSE_NANOS);
        }
    }

    private static Keyspaces widened(Keyspaces schema, String name, String tableName, List<String> columns) {
        KeyspaceMetadata keyspace = schema.getNullable(name);
        TableMetadata table = keyspace == null ? null : keyspace.getTableNullable(tableName);
        TableMetadata log = table == null ? null : LogTable.of(keyspace, table).orElse(null);
        Set<String> listed = log == null ? null : LoggedColumns.listedIn(log).orElse(null);
        if (listed == null) {
            return schema;
        }
        List<String> needed = columns.stream()
                .filter(column -> table.getColumn(new ColumnIdentifier(column, true)) != null)
                .toList();
        return listed.addAll(needed)
                ? schema.withAddedOrUpdated(
                        keyspace.withSwapped(keyspace.tables.withSwapped(LoggedColumns.withList(log, listed))))
                : schema;
    }
}
