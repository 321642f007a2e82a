package pilotfish.cassandra.search;

import java.util.Comparator;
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
    /** Not by bytes: a clustering value of 1.0 finds the row that was written with 1.00. */
    static Comparator<PrimaryKey> order(TableMetadata table) {
        return (one, other) -> {
            int byPartition = one.partition.compareTo(other.partition);
            return byPartition != 0 || one.clustering.size() == 0
                    ? byPartition
                    : table.comparator.compare(one.clustering, other.clustering);
        };
    }

    SinglePartitionReadCommand read(TableMetadata table, ColumnFilter columns, long nowInSec) {
        NavigableSet<Clustering<?>> row = FBUtilities.singleton(clustering, table.comparator);
        return SinglePartitionReadCommand.create(
                table, nowInSec, partition, columns, new ClusteringIndexNamesFilter(row, false));
    }
}
