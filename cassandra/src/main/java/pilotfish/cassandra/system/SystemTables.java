package pilotfish.cassandra.system;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Set;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CompositeType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.ReversedType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.virtual.AbstractVirtualTable;
import org.apache.cassandra.db.virtual.SimpleDataSet;
import org.apache.cassandra.db.virtual.VirtualKeyspace;
import org.apache.cassandra.db.virtual.VirtualKeyspaceRegistry;
import org.apache.cassandra.db.virtual.VirtualTable;
import org.apache.cassandra.dht.LocalPartitioner;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.log.CaptureHook;
import pilotfish.cassandra.log.StreamSet;
import pilotfish.cassandra.log.StreamSets;

/** The virtual tables that SELECTs on ScyllaDB's system tables, and on one of Cassandra's, are redirected to. */
public final class SystemTables {
    public static final String KEYSPACE = "system_pilotfish";

    /** The tables that are asked for in {@code system}. Only the stand-in for ScyllaDB claims one of its versions. */
    public static final Set<String> OF_SCYLLADB = Dialect.SCYLLADB.isInForce()
            ? Set.of("cdc_timestamps", "cdc_streams", "group0_history", "versions")
            : Set.of("cdc_timestamps", "cdc_streams", "group0_history");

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
        List<VirtualTable> tables = new ArrayList<>(List.of(
                new SaiIndexes(),
                plugin(),
                new PerLogTable(timestamps, SystemTables::addTimestamps),
                new PerLogTable(streams, SystemTables::addStreams),
                new AbstractVirtualTable.SimpleTable(keyspaces, () -> keyspaceRows(keyspaces)),
                new AbstractVirtualTable.SimpleTable(history, () -> historyRows(history))));
        if (Dialect.SCYLLADB.isInForce()) {
            tables.addAll(List.of(versions(), logReads()));
        }
        VirtualKeyspaceRegistry.instance.register(new VirtualKeyspace(KEYSPACE, tables));
    }

    /** How the plugin is set up on this node, for {@code pilotfish doctor}. */
    private static VirtualTable plugin() {
        TableMetadata table = table("plugin", UTF8Type.instance)
                .addPartitionKeyColumn("key", UTF8Type.instance)
                .addRegularColumn("dialect", UTF8Type.instance)
                .addRegularColumn("has_storage_hook", BooleanType.instance)
                .addRegularColumn("has_engines", BooleanType.instance)
                .build();
        return new AbstractVirtualTable.SimpleTable(table, () -> new SimpleDataSet(table).row("local")
                .column("dialect", Settings.DIALECT.name())
                .column("has_storage_hook", CaptureHook.isInstalled())
                .column("has_engines", Engines.CONFIGURED.hasAny()));
    }

    private static VirtualTable versions() {
        TableMetadata table = table("versions", UTF8Type.instance)
                .addPartitionKeyColumn("key", UTF8Type.instance)
                .addRegularColumn("version", UTF8Type.instance)
                .build();
        return new AbstractVirtualTable.SimpleTable(
                table, () -> new SimpleDataSet(table).row("local").column("version", Settings.RELEASE.toString()));
    }

    private static VirtualTable logReads() {
        TableMetadata table = keyedByTable("log_reads")
                .addRegularColumn("rows_read", LongType.instance)
                .addRegularColumn("rows_returned", LongType.instance)
                .addRegularColumn("later_pages_of_in", LongType.instance)
                .build();
        return new PerLogTable(table, (rows, keyspace, base, sets) -> {
            LogReads reads = LogReads.of(keyspace, base);
            rows.row(keyspace, base)
                    .column("rows_read", reads.rowsRead().get())
                    .column("rows_returned", reads.rowsReturned().get())
                    .column("later_pages_of_in", reads.laterPagesOfIn().get());
        });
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
