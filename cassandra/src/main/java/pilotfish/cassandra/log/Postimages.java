package pilotfish.cassandra.log;

import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.Slice;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.partitions.PartitionIterator;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.db.rows.Rows;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;

/** Reads back the rows that a write touched. As on ScyllaDB, nothing orders the read against other writes. */
final class Postimages {
    private Postimages() {}

    static List<Change> of(TableMetadata base, DecoratedKey key, List<Change> changes) {
        return changes.stream()
                .filter(Change::isWrite)
                .map(change -> (Clustering<?>) change.clustering)
                .distinct()
                .map(clustering -> read(base, key, clustering))
                .toList();
    }

    static Change read(TableMetadata base, DecoratedKey key, Clustering<?> clustering) {
        boolean isStatic = clustering.kind() == ClusteringPrefix.Kind.STATIC_CLUSTERING;
        Slices slices = isStatic ? Slices.NONE : Slices.with(base.comparator, Slice.make(clustering));
        ReadCommand command = SinglePartitionReadCommand.create(base, FBUtilities.nowInSeconds(), key, slices);
        Change image = new Change(Change.Operation.POSTIMAGE, clustering, Cell.NO_TTL);
        try (ReadExecutionController controller = command.executionController();
                PartitionIterator partitions = command.executeInternal(controller)) {
            if (partitions.hasNext()) {
                try (RowIterator rows = partitions.next()) {
                    Row row = isStatic ? rows.staticRow() : rows.hasNext() ? rows.next() : Rows.EMPTY_STATIC_ROW;
                    row.cells().forEach(image::add);
                }
            }
        }
        return image;
    }
}
