package pilotfish.cassandra.system;

import java.util.concurrent.TimeUnit;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.virtual.SimpleDataSet;
import org.apache.cassandra.index.sai.virtual.ColumnIndexesSystemView;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.StoredIndex;

/** {@code system_views.sai_column_indexes}, which applications poll, with the indexes that stand in for SAI. */
final class SaiIndexes extends ColumnIndexesSystemView {
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(2);

    SaiIndexes() {
        super(SystemTables.KEYSPACE);
    }

    @Override
    public DataSet data() {
        return rows(Schema.instance.distributedKeyspaces());
    }

    /** Each such index costs a call to an engine, so those of other keyspaces are left out. */
    @Override
    public DataSet data(DecoratedKey key) {
        String keyspace = UTF8Type.instance.compose(key.getKey());
        return rows(Schema.instance.distributedKeyspaces().get(keyspace).stream().toList());
    }

    private DataSet rows(Iterable<KeyspaceMetadata> keyspaces) {
        SimpleDataSet rows = (SimpleDataSet) super.data();
        long deadline = System.nanoTime() + PATIENCE_NANOS;
        for (KeyspaceMetadata keyspace : keyspaces) {
            for (TableMetadata table : keyspace.tables) {
                StoredIndex.allOf(table).stream().filter(index -> index.options().likeSai()).forEach(index -> {
                    boolean serving = isServing(table, index, deadline);
                    boolean isText = index.kind() == IndexKind.TEXT;
                    rows.row(keyspace.name, index.name())
                            .column("table_name", table.name)
                            .column("column_name", index.columns().vector())
                            .column("is_queryable", serving)
                            .column("is_building", !serving)
                            .column("is_string", isText)
                            .column("analyzer", isText ? index.metadata().options.get("analyzer") : "NoOpAnalyzer");
                });
            }
        }
        return rows;
    }

    private static boolean isServing(TableMetadata table, StoredIndex index, long deadline) {
        try {
            return Engines.CONFIGURED.isServing(table.keyspace, index.name(), deadline);
        } catch (EngineException unreachable) {
            return false;
        }
    }
}
