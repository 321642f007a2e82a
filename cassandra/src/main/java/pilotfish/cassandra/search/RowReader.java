package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.Dispatcher;

/** Reads rows of the table for one search, as its user and at its consistency level. */
record RowReader(TableMetadata table, ColumnFilter columns, ConsistencyLevel level, ClientState client, long nowInSec,
        Deadline deadline) {
    /** The most rows in flight, and so in memory beside those that the search keeps. */
    static final int BATCH = 128;

    /** A reader that also fetches the values of these columns. */
    RowReader including(Stream<ColumnMetadata> more) {
        List<ColumnMetadata> cells = more.filter(column -> !column.isPrimaryKeyColumn()).toList();
        if (cells.isEmpty()) {
            return this;
        }
        ColumnFilter wider = ColumnFilter.allRegularColumnsBuilder(table, false)
                .addAll(columns.queriedColumns())
                .addAll(cells)
                .build();
        return new RowReader(table, wider, level, client, nowInSec, deadline);
    }

    /** Passes on the rows in the order of their keys, less those that are gone. */
    void read(List<PrimaryKey> keys, Consumer<TableRow> action) {
        for (List<PrimaryKey> batch : Lists.partition(keys, BATCH)) {
            checkTrue(deadline.allowsReads(),
                    "The search was aborted: its rows could not be read in time; lower LIMIT, or add USING TIMEOUT");
            List<SinglePartitionReadCommand> reads =
                    batch.stream().map(key -> key.read(table, columns, nowInSec)).toList();
            if (LocalReads.suffice(reads, level)) {
                LocalReads.run(reads, action);
                continue;
            }
            SinglePartitionReadCommand.Group group = SinglePartitionReadCommand.Group.create(reads, DataLimits.NONE);
            if (DatabaseDescriptor.getReadThresholdsEnabled()) {
                group.trackWarnings();
            }
            TableRow.forEach(group.execute(level, client, Dispatcher.RequestTime.forImmediateExecution()), action);
        }
    }
}
