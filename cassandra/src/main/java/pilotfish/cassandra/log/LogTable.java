package pilotfish.cassandra.log;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.schema.CachingParams;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.CompactionParams;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;

/** The layout of {@code <table>_scylla_cdc_log}. The log's stream sets are kept among its extensions. */
public final class LogTable {
    static final String STREAM_ID = "cdc$stream_id";
    static final String TIME = "cdc$time";
    static final String SEQUENCE = "cdc$batch_seq_no";
    static final String OPERATION = "cdc$operation";
    static final String TTL = "cdc$ttl";
    static final String END_OF_BATCH = "cdc$end_of_batch";
    static final String DELETED = "cdc$deleted_";
    static final String DELETED_ELEMENTS = "cdc$deleted_elements_";

    private static final String SUFFIX = "_scylla_cdc_log";
    private static final String STREAM_SETS = "pilotfish.streams";

    /** Log rows are never deleted and so need no grace period, but it also limits how long a hint lives. */
    private static final int HINT_SECONDS = 3 * 3600;

    private LogTable() {}

    public static boolean isLog(TableMetadata table) {
        return table.params.extensions.containsKey(STREAM_SETS);
    }

    public static String nameFor(TableMetadata base) {
        return base.name + SUFFIX;
    }

    public static String baseName(TableMetadata log) {
        return log.name.substring(0, log.name.length() - SUFFIX.length());
    }

    public static Optional<TableMetadata> of(KeyspaceMetadata keyspace, TableMetadata base) {
        return keyspace.tables.get(nameFor(base)).filter(LogTable::isLog);
    }

    public static StreamSets streamSets(TableMetadata log) {
        return StreamSets.decode(log.params.extensions.get(STREAM_SETS));
    }

    public static TableMetadata withStreamSets(TableMetadata log, StreamSets sets) {
        return withExtension(log, STREAM_SETS, sets.encode());
    }

    public static TableMetadata withExtension(TableMetadata table, String name, ByteBuffer value) {
        Map<String, ByteBuffer> extensions = new TreeMap<>(table.params.extensions);
        extensions.put(name, value);
        return table.withSwapped(table.params.unbuild().extensions(extensions).build());
    }

    public static TableMetadata create(TableMetadata base, StreamSets sets) {
        Map<String, String> hourlyWindows = Map.of("class", "TimeWindowCompactionStrategy",
                "compaction_window_unit", "HOURS", "compaction_window_size", "1");
        TableMetadata log = TableMetadata.builder(base.keyspace, nameFor(base), TableId.generate())
                .addPartitionKeyColumn(STREAM_ID, BytesType.instance)
                .addClusteringColumn(TIME, TimeUUIDType.instance)
                .addClusteringColumn(SEQUENCE, Int32Type.instance)
                .comment("CDC log for " + base)
                .caching(CachingParams.CACHE_NOTHING)
                .compaction(CompactionParams.fromMap(hourlyWindows))
                .gcGraceSeconds(HINT_SECONDS)
                .build();
        return withColumnsOf(base, withStreamSets(log, sets));
    }

    /** The log with columns added and dropped to match its base table. */
    public static TableMetadata withColumnsOf(TableMetadata base, TableMetadata log) {
        Map<String, AbstractType<?>> missing = regularColumns(base);
        TableMetadata.Builder builder = log.unbuild();
        for (ColumnMetadata column : log.regularColumns()) {
            if (missing.remove(column.name.toString()) == null) {
                builder.removeRegularOrStaticColumn(column.name);
                builder.recordColumnDrop(column, ClientState.getTimestamp());
            }
        }
        missing.forEach((name, type) -> builder.addRegularColumn(ColumnIdentifier.getInterned(name, true), type));
        TableMetadata matching = builder.build();
        matching.validate();
        return matching;
    }

    private static Map<String, AbstractType<?>> regularColumns(TableMetadata base) {
        Map<String, AbstractType<?>> columns = new HashMap<>();
        columns.put(OPERATION, ByteType.instance);
        columns.put(TTL, LongType.instance);
        columns.put(END_OF_BATCH, BooleanType.instance);
        for (ColumnMetadata column : base.columns()) {
            String name = column.name.toString();
            checkFalse(name.startsWith("cdc$"), "A table with a CDC log cannot have a column named %s", name);
            columns.put(name, MultiCell.loggedType(column.type.unwrap()));
            if (!column.isPrimaryKeyColumn()) {
                add(columns, DELETED + name, BooleanType.instance);
            }
            if (column.isComplex()) {
                add(columns, DELETED_ELEMENTS + name, SetType.getInstance(MultiCell.keyType(column.type), false));
            }
        }
        return columns;
    }

    private static void add(Map<String, AbstractType<?>> columns, String name, AbstractType<?> type) {
        checkTrue(columns.put(name, type) == null, "Two columns would both be logged as %s; rename one", name);
    }
}
