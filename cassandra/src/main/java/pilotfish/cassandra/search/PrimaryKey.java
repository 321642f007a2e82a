package pilotfish.cassandra.search;

import java.util.NavigableSet;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.filter.ClusteringIndexNamesFilter;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;

/** Names one row. */
record PrimaryKey(DecoratedKey partition, Clustering<?> clustering) {
    SinglePartitionReadCommand read(TableMetadata table, ColumnFilter columns, long nowInSec) {
        NavigableSet<Clustering<?>> row = FBUtilities.singleton(clustering, table.comparator);
        return SinglePartitionReadCommand.create(
                table, nowInSec, partition, columns, new ClusteringIndexNamesFilter(row, false));
    }
}
