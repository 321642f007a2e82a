package pilotfish.cassandra.log;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.apache.cassandra.concurrent.ExecutorFactory;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.cql3.UntypedResultSet;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageService;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import pilotfish.cassandra.schema.TtlColumn;

/**
 * Deletes the rows whose TTL column has passed, which the log shows with operation codes of their own. Each replica
 * sweeps its own copy, and far more often than ScyllaDB's once a day.
 */
public final class RowExpiry {
    private static final Logger LOGGER = LoggerFactory.getLogger(RowExpiry.class);
    private static final int PAGE = 1000;

    private static volatile Thread sweeper;

    private RowExpiry() {}

    public static void start() {
        ExecutorFactory.Global.executorFactory().scheduled(false, "PilotfishExpiry")
                .scheduleWithFixedDelay(RowExpiry::sweepAll, 1, 1, TimeUnit.SECONDS);
    }

    /** Whether a deletion that this thread applies is an expiry. */
    static boolean isDeleting() {
        return Thread.currentThread() == sweeper;
    }

    private static void sweepAll() {
        sweeper = Thread.currentThread();
        if (StorageService.instance.isStarting()) {
            return;
        }
        for (KeyspaceMetadata keyspace : Schema.instance.distributedKeyspaces()) {
            for (TableMetadata table : keyspace.tables) {
                try {
                    TtlColumn.of(table).ifPresent(column -> sweep(table, column));
                } catch (RuntimeException e) {
                    LOGGER.warn("Cannot expire the rows of {}; trying again", table, e);
                }
            }
        }
    }

    private static void sweep(TableMetadata table, ColumnMetadata column) {
        List<ColumnMetadata> key = StreamSupport.stream(table.primaryKeyColumns().spliterator(), false).toList();
        String delete = "DELETE FROM " + table + " WHERE "
                + key.stream().map(it -> it.name.toCQLString() + " = ?").collect(Collectors.joining(" AND "));
        for (UntypedResultSet.Row row : QueryProcessor.executeInternalWithPaging("SELECT * FROM " + table, PAGE)) {
            if (millis(row, column).filter(time -> time <= System.currentTimeMillis()).isPresent()) {
                QueryProcessor.executeOnceInternal(
                        delete, key.stream().map(it -> row.getBytes(it.name.toString())).toArray());
            }
        }
    }

    /** An integer counts seconds since 1970. */
    private static Optional<Long> millis(UntypedResultSet.Row row, ColumnMetadata column) {
        return Optional.ofNullable(row.getBytes(column.name.toString()))
                .filter(ByteBuffer::hasRemaining)
                .map(value -> column.type instanceof TimestampType type
                        ? type.compose(value).getTime()
                        : TimeUnit.SECONDS.toMillis(((Number) column.type.compose(value)).longValue()));
    }
}
