package pilotfish.cassandra.search;

import java.util.List;
import java.util.function.Consumer;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.rows.UnfilteredRowIterators;
import org.apache.cassandra.locator.AbstractReplicationStrategy;
import org.apache.cassandra.locator.Replica;
import org.apache.cassandra.service.StorageService;

/**
 * Reads rows from this node's own storage. Where one replica's answer meets the consistency level, that gives what the
 * coordinator's path would, without choosing replicas and without copying each row into a response and out again.
 */
final class LocalReads {
    private LocalReads() {}

    /** Whether this node's answer to each read is enough, and nothing on the coordinator's path would refuse one. */
    static boolean suffice(List<SinglePartitionReadCommand> reads, ConsistencyLevel level) {
        AbstractReplicationStrategy strategy = Keyspace.open(reads.get(0).metadata().keyspace).getReplicationStrategy();
        if (level.isSerialConsistency() || level.blockFor(strategy) != 1 || StorageService.instance.isBootstrapMode()
                || DatabaseDescriptor.getPartitionDenylistEnabled() || DatabaseDescriptor.getReadThresholdsEnabled()) {
            return false;
        }
        return reads.stream().allMatch(read -> {
            Replica own = strategy.getLocalReplicaFor(read.partitionKey().getToken());
            return own != null && own.isFull();
        });
    }

    /** As SAI reads the rows that it has found, and timed among the table's reads. */
    static void run(List<SinglePartitionReadCommand> reads, Consumer<TableRow> action) {
        ColumnFamilyStore store = Keyspace.openAndGetStore(reads.get(0).metadata());
        try (ReadExecutionController controller = reads.get(0).executionController()) {
            for (SinglePartitionReadCommand read : reads) {
                long began = System.nanoTime();
                TableRow.forEach(
                        UnfilteredRowIterators.filter(read.queryMemtableAndDisk(store, controller), read.nowInSec()),
                        action);
                store.metric.readLatency.addNano(System.nanoTime() - began);
            }
        }
    }
}
