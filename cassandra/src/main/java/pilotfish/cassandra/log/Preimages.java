package pilotfish.cassandra.log;

import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.partitions.FilteredPartition;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.db.partitions.PartitionIterator;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;
import pilotfish.cassandra.schema.CdcOptions;

/**
 * What rows held before a write. The one hook that runs before a write knows only its partition, so all of that is
 * read. That is affordable in a stand-in for ScyllaDB, and is why only that dialect has preimages.
 *
 * @param partition null if it had no rows, or was not read
 */
record Preimages(Partition partition) {
    static final Preimages NONE = new Preimages(null);

    static Preimages read(TableMetadata base, DecoratedKey key) {
        ReadCommand command = SinglePartitionReadCommand.fullPartitionRead(base, FBUtilities.nowInSeconds(), key);
        try (ReadExecutionController controller = command.executionController();
                PartitionIterator partitions = command.executeInternal(controller)) {
            if (!partitions.hasNext()) {
                return NONE;
            }
            try (RowIterator rows = partitions.next()) {
                return new Preimages(FilteredPartition.create(rows));
            }
        }
    }

    /** An image of each row that existed and is written or deleted by itself. */
    List<Change> of(List<Change> changes, CdcOptions.Preimage option) {
        List<Change> images = new ArrayList<>();
        for (Change change : partition == null ? List.<Change>of() : changes) {
            boolean deletes =
                    change.operation == Change.Operation.ROW_DELETE || change.operation == Change.Operation.ROW_EXPIRY;
            Row row = deletes || change.isWrite() ? partition.getRow((Clustering<?>) change.clustering) : null;
            if (row != null && !row.isEmpty()) {
                Change image = new Change(Change.Operation.PREIMAGE, change.clustering, Cell.NO_TTL);
                row.cells().forEach(image::add);
                image.retain(column -> deletes || option == CdcOptions.Preimage.FULL || change.touches(column));
                images.add(image);
            }
        }
        return images;
    }
}
