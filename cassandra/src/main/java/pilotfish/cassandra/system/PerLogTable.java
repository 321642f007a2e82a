package pilotfish.cassandra.system;

import java.nio.ByteBuffer;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.virtual.AbstractVirtualTable;
import org.apache.cassandra.db.virtual.SimpleDataSet;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.log.StreamSets;

/** A virtual table with a partition for each table that has a log, made from the log's stream sets. */
final class PerLogTable extends AbstractVirtualTable {
    interface Content {
        void add(SimpleDataSet rows, String keyspace, String table, StreamSets sets);
    }

    private final Content content;

    PerLogTable(TableMetadata metadata, Content content) {
        super(metadata);
        this.content = content;
    }

    @Override
    public DataSet data() {
        SimpleDataSet rows = new SimpleDataSet(metadata);
        for (KeyspaceMetadata keyspace : Schema.instance.distributedKeyspaces()) {
            keyspace.tables.forEach(table -> add(rows, keyspace, table));
        }
        return rows;
    }

    @Override
    public DataSet data(DecoratedKey key) {
        SimpleDataSet rows = new SimpleDataSet(metadata);
        ByteBuffer[] names = SelectStatement.getComponents(metadata, key);
        Schema.instance.distributedKeyspaces().get(UTF8Type.instance.compose(names[0])).ifPresent(keyspace ->
                keyspace.tables.get(UTF8Type.instance.compose(names[1])).ifPresent(base -> add(rows, keyspace, base)));
        return rows;
    }

    /** A log is listed only once it takes rows, so a reader that has found its streams misses no later write. */
    private void add(SimpleDataSet rows, KeyspaceMetadata keyspace, TableMetadata base) {
        Keyspace open = Schema.instance.getKeyspaceInstance(keyspace.name);
        LogTable.of(keyspace, base)
                .filter(log -> open != null && open.hasColumnFamilyStore(log.id))
                .ifPresent(log -> content.add(rows, keyspace.name, base.name, LogTable.streamSets(log)));
    }
}
