package pilotfish.cassandra.log;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.util.List;
import org.apache.cassandra.concurrent.Stage;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.StorageHook;
import org.apache.cassandra.db.WriteType;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.db.commitlog.CommitLogPosition;
import org.apache.cassandra.db.filter.ClusteringIndexFilter;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.UnfilteredRowIterator;
import org.apache.cassandra.db.rows.UnfilteredRowIteratorWithLowerBound;
import org.apache.cassandra.io.sstable.SSTableReadsListener;
import org.apache.cassandra.io.sstable.format.SSTableReader;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.SchemaConstants;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageProxy;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.transport.Dispatcher;
import pilotfish.cassandra.Dialect;

/**
 * Writes the log as a replica applies a write ({@code -Dcassandra.storage_hook}).
 *
 * <p>An index's {@code Indexer} sees only what survives merging with the memtable. This hook sees the update as it
 * was sent, but not its write context, so the index lends that just before, on the same thread.
 */
public final class CaptureHook implements StorageHook {
    private record Loan(DecoratedKey key, CassandraWriteContext context, Preimages preimages) {}

    private static final ThreadLocal<Loan> LOAN = new ThreadLocal<>();

    public static boolean isInstalled() {
        return StorageHook.instance instanceof CaptureHook;
    }

    public static void checkInstalled() {
        checkTrue(isInstalled(),
                "Vector indexes need the node to be started with -Dcassandra.storage_hook=%s",
                CaptureHook.class.getName());
    }

    /** Offers the context of the write that this thread is about to apply. */
    public static void lend(TableMetadata table, DecoratedKey key, CassandraWriteContext context) {
        boolean hasPreimages =
                Dialect.SCYLLADB.isInForce() && LogWriter.of(table).filter(LogWriter::hasPreimages).isPresent();
        LOAN.set(new Loan(key, context, hasPreimages ? Preimages.read(table, key) : Preimages.NONE));
    }

    @Override
    public void reportWrite(TableId id, PartitionUpdate update) {
        TableMetadata table = update.metadata();
        if (table.isIndex() || SchemaConstants.isLocalSystemKeyspace(table.keyspace) || LogTable.isLog(table)) {
            return;
        }
        try {
            log(table, update);
        } finally {
            // Also for a write that missed a log which is being dropped: a search must then try to read it, and fail.
            LastWrites.note(table.id);
        }
    }

    private static void log(TableMetadata table, PartitionUpdate update) {
        // Work handed to the mutation stage below queues ahead of later writes, so a backlog slows the writers.
        Loan loan = LOAN.get();
        LOAN.set(null);
        boolean isLent = loan != null && loan.key == update.partitionKey();
        Preimages before = isLent ? loan.preimages : Preimages.NONE;
        for (PartitionUpdate logged : LogWriter.of(table).map(it -> it.updatesFor(update, before)).orElse(List.of())) {
            Keyspace keyspace = Schema.instance.getKeyspaceInstance(table.keyspace);
            ColumnFamilyStore log = keyspace == null ? null : storeOf(keyspace, logged);
            if (log == null) {
                return; // The log is being created or dropped, so nothing reads it.
            }
            if (isLent) {
                applyWithin(loan.context, log, logged);
            } else {
                // There is no index, or it is being created this instant. See applyWithin for why not on this thread.
                Stage.MUTATION.execute(() -> new Mutation(logged).apply());
            }
            // A starting node is replaying its commit log, and cannot reach the others yet.
            if (!StorageService.instance.isStarting() && !Ring.sameReplicas(keyspace, update, logged)) {
                Stage.MUTATION.execute(() -> forward(new Mutation(logged)));
            }
        }
    }

    /** Null if it is not open. Asking that first would leave a moment for DROP INDEX to fail the user's write. */
    private static ColumnFamilyStore storeOf(Keyspace keyspace, PartitionUpdate logged) {
        try {
            return keyspace.getColumnFamilyStore(logged.metadata().id);
        } catch (IllegalArgumentException unknown) {
            return null;
        }
    }

    /**
     * Sends log rows to their stream's replicas, with hints for those that are down. That is needed while the ring
     * has changed and the next stream set is not yet in force, and for late writes to the sets before it.
     */
    private static void forward(Mutation logged) {
        StorageProxy.performWrite(logged, ConsistencyLevel.ANY, DatabaseDescriptor.getLocalDataCenter(),
                (unused, replicas, replies, datacenter, time) ->
                        StorageProxy.sendToHintedReplicas(logged, replicas, replies, datacenter, Stage.MUTATION, time),
                null, WriteType.SIMPLE, Dispatcher.RequestTime.forImmediateExecution());
    }

    /**
     * The log shares the base write's operation group: in a group of its own it could wait for memory that only a
     * flush frees, while the flush waits for the base write. It needs its own place in the commit log, though, or
     * flushing the base table would discard the only record of it.
     */
    private static void applyWithin(CassandraWriteContext base, ColumnFamilyStore log, PartitionUpdate logged) {
        CommitLogPosition position = base.getPosition() == null ? null : CommitLog.instance.add(new Mutation(logged));
        log.apply(logged, new CassandraWriteContext(base.getGroup(), position), false);
    }

    // Reads go on as they do without a hook.

    @Override
    public void reportRead(TableId id, DecoratedKey key) {}

    @Override
    public UnfilteredRowIteratorWithLowerBound makeRowIteratorWithLowerBound(ColumnFamilyStore table,
            SSTableReader sstable, DecoratedKey key, ClusteringIndexFilter filter, ColumnFilter columns,
            SSTableReadsListener listener) {
        return new UnfilteredRowIteratorWithLowerBound(key, sstable, filter, columns, listener);
    }

    @Override
    public UnfilteredRowIterator makeRowIterator(ColumnFamilyStore table, SSTableReader sstable, DecoratedKey key,
            Slices slices, ColumnFilter columns, boolean reversed, SSTableReadsListener listener) {
        return sstable.rowIterator(key, slices, columns, reversed, listener);
    }
}
