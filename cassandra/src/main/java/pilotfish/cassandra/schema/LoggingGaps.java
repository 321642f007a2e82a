package pilotfish.cassandra.schema;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.time.Duration;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.SchemaChangeListener;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;

/**
 * The columns that have lately lost their SAI index, and so may have had writes that were not logged. If the index is
 * made again before the engine has noticed, the engine would filter on a copy that lacks those writes.
 */
public final class LoggingGaps implements SchemaChangeListener {
    private record Column(TableId table, String name) {}

    /** Longer than the engine takes to accept a schema, even one that the nodes disagree on. */
    private static final Cache<Column, Boolean> RECENT =
            Caffeine.newBuilder().expireAfterWrite(Duration.ofMinutes(1)).build();

    private LoggingGaps() {}

    public static void watch() {
        Schema.instance.registerListener(new LoggingGaps());
    }

    public static boolean isRecent(TableMetadata table, ColumnMetadata column) {
        return RECENT.getIfPresent(new Column(table.id, column.name.toString())) != null;
    }

    @Override
    public void onAlterTable(TableMetadata before, TableMetadata after, boolean affectsStatements) {
        StockIndexes.saiColumns(before)
                .filter(name -> StockIndexes.saiColumns(after).noneMatch(name::equals))
                .forEach(name -> RECENT.put(new Column(after.id, name), true));
    }
}
