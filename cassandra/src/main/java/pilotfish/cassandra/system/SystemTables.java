package pilotfish.cassandra.system;

import java.nio.ByteBuffer;
import java.util.Date;
import java.util.List;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CompositeType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.ReversedType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.virtual.AbstractVirtualTable;
import org.apache.cassandra.db.virtual.SimpleDataSet;
import org.apache.cassandra.db.virtual.VirtualKeyspace;
import org.apache.cassandra.db.virtual.VirtualKeyspaceRegistry;
import org.apache.cassandra.dht.LocalPartitioner;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.log.StreamSet;
import pilotfish.cassandra.log.StreamSets;

/** The virtual tables that SELECTs on ScyllaDB's system tables, and on one of Cassandra's, are redirected to. */
public final class SystemTables {
    public static final String KEYSPACE = "system_pilotfish";

    private static final byte CURRENT = 0;
    private static final byte CLOSED = 1;
    private static final byte OPENED = 2;

    private SystemTables() {}

    public static void register() {
        TableMetadata timestamps = keyedByTable("cdc_timestamps")
                .addClusteringColumn("timestamp", ReversedType.getInstance(TimestampType.instance))
                .build();
        TableMetadata streams = keyedByTable("cdc_streams")
                .addClusteringColumn("timestamp", TimestampType.instance)
                .addClusteringColumn("stream_state", ByteType.instance)
                .addClusteringColumn("stream_id", BytesType.instance)
                .build();
        TableMetadata keyspaces = table("scylla_keyspaces", UTF8Type.instance)
                .addPartitionKeyColumn("keyspace_name", UTF8Type.instance)
                .addRegularColumn("initial_tablets", Int32Type.instance)
                .build();
        TableMetadata history = table("group0_history", UTF8Type.instance)
                .addPartitionKeyColumn("key", UTF8Type.instance)
                .addClusteringColumn("state_id", ReversedType.getInstance(TimeUUIDType.instance))
                .addRegularColumn("description", UTF8Type.instance)
                .build();
        VirtualKeyspaceRegistry.instance.register(new VirtualKeyspace(KEYSPACE, List.of(
                new SaiIndexes(),
                new PerLogTable(timestamps, SystemTables::addTimestamps),
                new PerLogTable(streams, SystemTables::addStreams),
                new AbstractVirtualTable.SimpleTable(keyspaces, () -> keyspaceRows(keyspaces)),
                new AbstractVirtualTable.SimpleTable(history, () -> historyRows(history)))));
    }

    private static TableMetadata.Builder table(String name, AbstractType<?> keyType) {
        return TableMetadata.builder(KEYSPACE, name)
                .kind(TableMetadata.Kind.VIRTUAL)
                .partitioner(new LocalPartitioner(keyType));
    }

    private static TableMetadata.Builder keyedByTable(String name) {
        return table(name, CompositeType.getInstance(UTF8Type.instance, UTF8Type.instance))
                .addPartitionKeyColumn("keyspace_name", UTF8Type.instance)
                .addPartitionKeyColumn("table_name", UTF8Type.instance);
    }

    private static void addTimestamps(SimpleDataSet rows, String keyspace, String table, StreamSets sets) {
        sets.sets().forEach(set -> rows.row(keyspace, table, new Date(set.openedAtMillis())));
    }

    private static void addStreams(SimpleDataSet rows, String keyspace, String table, StreamSets sets) {
        List<ByteBuffer> previous = List.of();
        for (StreamSet set : sets.sets()) {
            Date opened = new Date(set.openedAtMillis());
            previous.forEach(id -> rows.row(keyspace, table, opened, CLOSED, id));
            for (ByteBuffer id : set.ids()) {
                rows.row(keyspace, table, opened, CURRENT, id).row(keyspace, table, opened, OPENED, id);
            }
            previous = set.ids();
        }
    }

    private static SimpleDataSet keyspaceRows(TableMetadata table) {
        SimpleDataSet rows = new SimpleDataSet(table);
        Schema.instance.getUserKeyspaces().forEach(keyspace -> rows.row(keyspace).column("initial_tablets", 0));
        return rows;
    }

    private static SimpleDataSet historyRows(TableMetadata table) {
        SimpleDataSet rows = new SimpleDataSet(table);
        History.entries().forEach((id, description) -> rows.row("history", id).column("description", description));
        return rows;
    }
}
