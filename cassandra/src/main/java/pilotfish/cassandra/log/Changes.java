package pilotfish.cassandra.log;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringBound;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.DeletionTime;
import org.apache.cassandra.db.LivenessInfo;
import org.apache.cassandra.db.RangeTombstone;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ColumnData;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;

/** Splits a partition's update into changes, so that each has one timestamp and one TTL. */
final class Changes {
    private record Stamp(long timestamp, int ttl) {}

    private final SortedMap<Long, List<Change>> byTimestamp = new TreeMap<>();

    private Changes() {}

    /** The changes by write timestamp, in microseconds. */
    static SortedMap<Long, List<Change>> of(PartitionUpdate update) {
        Changes changes = new Changes();
        changes.addRow(update.staticRow());
        update.forEach(changes::addRow);
        update.deletionInfo().rangeIterator(false).forEachRemaining(changes::addRange);
        if (!update.partitionLevelDeletion().isLive()) {
            changes.add(update.partitionLevelDeletion(),
                    RowExpiry.isDeleting() ? Change.Operation.PARTITION_EXPIRY : Change.Operation.PARTITION_DELETE,
                    Clustering.EMPTY);
        }
        return changes.byTimestamp;
    }

    private void addRange(RangeTombstone range) {
        ClusteringBound<?> start = range.deletedSlice().start();
        ClusteringBound<?> end = range.deletedSlice().end();
        add(range.deletionTime(),
                start.isInclusive() ? Change.Operation.RANGE_START_INCLUSIVE : Change.Operation.RANGE_START_EXCLUSIVE,
                start);
        add(range.deletionTime(),
                end.isInclusive() ? Change.Operation.RANGE_END_INCLUSIVE : Change.Operation.RANGE_END_EXCLUSIVE,
                end);
    }

    private void addRow(Row row) {
        Map<Stamp, Change> writes = new HashMap<>();
        LivenessInfo marker = row.primaryKeyLivenessInfo();
        if (!marker.isEmpty()) {
            write(writes, new Stamp(marker.timestamp(), marker.ttl()), Change.Operation.INSERT, row);
        }
        for (ColumnData data : row) {
            if (data instanceof ComplexColumnData complex && !complex.complexDeletion().isLive()) {
                // Overwriting a collection deletes it one microsecond earlier. Readers expect both in one row.
                Stamp stamp = new Stamp(complex.complexDeletion().markedForDeleteAt() + 1, Cell.NO_TTL);
                write(writes, stamp, Change.Operation.UPDATE, row).clear(data.column());
            }
        }
        for (Cell<?> cell : row.cells()) {
            write(writes, new Stamp(cell.timestamp(), cell.ttl()), Change.Operation.UPDATE, row).add(cell);
        }
        if (!row.deletion().isLive()) {
            add(row.deletion().time(),
                    RowExpiry.isDeleting() ? Change.Operation.ROW_EXPIRY : Change.Operation.ROW_DELETE,
                    row.clustering());
        }
    }

    /** The row's change with this stamp, which is started with the given operation if there is none yet. */
    private Change write(Map<Stamp, Change> writes, Stamp stamp, Change.Operation operation, Row row) {
        return writes.computeIfAbsent(
                stamp, unused -> add(stamp.timestamp, new Change(operation, row.clustering(), stamp.ttl)));
    }

    private void add(DeletionTime deletion, Change.Operation operation, ClusteringPrefix<?> clustering) {
        add(deletion.markedForDeleteAt(), new Change(operation, clustering, Cell.NO_TTL));
    }

    private Change add(long timestamp, Change change) {
        byTimestamp.computeIfAbsent(timestamp, unused -> new ArrayList<>()).add(change);
        return change;
    }
}
