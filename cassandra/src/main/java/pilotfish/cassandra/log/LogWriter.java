package pilotfish.cassandra.log;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedMap;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.BTreeRow;
import org.apache.cassandra.db.rows.BufferCell;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.TimeUUID;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.schema.CdcOptions;
import pilotfish.cassandra.schema.EngineIndex;

/** Turns the updates of one table, at one version of its schema, into updates of its log. */
public final class LogWriter {
    private static final long MAX_MICROS_AHEAD = 5_000_000;

    /** A write stamped longer before its arrival may be behind the stretch of the log that a fresh search waits for. */
    private static final long MAX_MICROS_LATE = 1_000_000;

    /** Log rows are larger than the write they describe, so a large write is logged in several mutations. */
    private static final int MUTATION_BYTES = 1 << 20;

    private static final Cache<TableId, LogWriter> WRITERS = Caffeine.newBuilder().maximumSize(4096).build();

    private final TableMetadata base;
    private final TableMetadata log;
    private final boolean logged;
    private final boolean takesAnyTimestamp;
    private final Optional<Set<String>> loggedColumns;
    private final CdcOptions options;
    private final StreamSets streamSets;
    private final Map<String, ColumnMetadata> columns = new HashMap<>();

    private LogWriter(TableMetadata base, TableMetadata log) {
        this.base = base;
        this.log = log;
        this.logged = CdcOptions.isLogged(base);
        this.takesAnyTimestamp = Dialect.CASSANDRA.isInForce() && !EngineIndex.allOf(base).isEmpty();
        this.loggedColumns = LoggedColumns.of(base, log);
        this.options = CdcOptions.of(base);
        this.streamSets = LogTable.streamSets(log);
        log.regularColumns().forEach(column -> columns.put(column.name.toString(), column));
    }

    /** The table's writer by the current schema, which a prepared statement's copy of the table may predate. */
    public static Optional<LogWriter> of(TableMetadata table) {
        KeyspaceMetadata keyspace = Schema.instance.distributedKeyspaces().getNullable(table.keyspace);
        TableMetadata base = keyspace == null ? null : keyspace.tables.getNullable(table.id);
        TableMetadata log = base == null ? null : LogTable.of(keyspace, base).orElse(null);
        if (log == null) {
            return Optional.empty();
        }
        LogWriter writer = WRITERS.getIfPresent(base.id);
        if (writer == null || writer.base != base || writer.log != log) {
            writer = new LogWriter(base, log);
            WRITERS.put(base.id, writer);
        }
        return writer.logged ? Optional.of(writer) : Optional.empty();
    }

    /** Refuses a write that no reader of the log would find in time, as ScyllaDB does. */
    public void checkTimestamps(PartitionUpdate update) {
        SortedMap<Long, List<Change>> changes = Changes.of(update);
        if (changes.isEmpty()) {
            return;
        }
        checkTrue(changes.lastKey() <= FBUtilities.timestampMicros() + MAX_MICROS_AHEAD,
                "The write's timestamp, %s, is over 5 seconds in the future, which the CDC log of %s does not accept; "
                        + "check the client's clock and USING TIMESTAMP", changes.lastKey(), base);
        long oldest = openedAtMicros();
        checkTrue(changes.firstKey() >= oldest,
                "The write's timestamp, %s, is before the oldest CDC stream of %s, which opened at %s; "
                        + "timestamps are in microseconds", changes.firstKey(), base, oldest);
    }

    boolean hasPreimages() {
        return options.preimage() != CdcOptions.Preimage.FALSE;
    }

    private long openedAtMicros() {
        return streamSets.sets().get(0).openedAtMillis() * 1000;
    }

    /**
     * Each change is logged at its own timestamp. If a reader would find it there late or never, its row is named once
     * more at the time of arrival.
     */
    List<PartitionUpdate> updatesFor(PartitionUpdate update, Preimages before) {
        List<PartitionUpdate> updates = new ArrayList<>(1);
        DecoratedKey key = update.partitionKey();
        long arrival = FBUtilities.timestampMicros();
        List<Change> untimely = new ArrayList<>();
        Changes.of(update).forEach((timestamp, changes) -> {
            loggedColumns.ifPresent(names ->
                    changes.removeIf(change -> !change.retain(column -> names.contains(column.name.toString()))));
            boolean beyondLog = timestamp < openedAtMicros() || timestamp > arrival + MAX_MICROS_AHEAD;
            if (takesAnyTimestamp && (beyondLog || timestamp < arrival - MAX_MICROS_LATE)) {
                untimely.addAll(changes);
            }
            if (!changes.isEmpty() && !(takesAnyTimestamp && beyondLog)) {
                append(updates, key, timestamp, rows(key, timestamp, changes, before));
            }
        });
        // A starting node replays its commit log, which has these rows too.
        if (!untimely.isEmpty() && !StorageService.instance.isStarting()) {
            List<SortedMap<String, ByteBuffer>> contents = reminders(key, untimely);
            if (!contents.isEmpty()) {
                append(updates, key, arrival, entry(time(arrival, contents), arrival, contents));
            }
        }
        return updates;
    }

    /**
     * Postimages with no change beside them, which make the engine read those rows from the table. Unlike a code of
     * the plugin's own, they trip no other reader of the log, and only for such readers are their values looked up.
     * A deletion of many rows names none, so the coordinator drops those until the engine's reconciliation does.
     */
    private List<SortedMap<String, ByteBuffer>> reminders(DecoratedKey key, List<Change> changes) {
        return changes.stream()
                .filter(change -> change.isWrite() || change.operation == Change.Operation.ROW_DELETE
                        || base.clusteringColumns().isEmpty())
                .map(change -> (Clustering<?>) change.clustering)
                .distinct()
                .map(row -> options.hasOwnReaders()
                        ? Postimages.read(base, key, row)
                        : new Change(Change.Operation.POSTIMAGE, row, Cell.NO_TTL))
                .map(image -> content(key, image))
                .toList();
    }

    private void append(List<PartitionUpdate> updates, DecoratedKey key, long timestamp, List<Row> entry) {
        ByteBuffer stream = streamSets.at(timestamp).streamFor(key.getToken().getLongValue());
        for (List<Row> rows : inMutations(entry)) {
            PartitionUpdate.Builder builder =
                    new PartitionUpdate.Builder(log, stream, log.regularAndStaticColumns(), rows.size());
            rows.forEach(builder::add);
            updates.add(builder.build());
        }
    }

    private List<Row> rows(DecoratedKey key, long timestamp, List<Change> changes, Preimages before) {
        List<SortedMap<String, ByteBuffer>> contents = new ArrayList<>();
        changes.forEach(change -> contents.add(content(key, change)));
        List<SortedMap<String, ByteBuffer>> deltas = List.copyOf(contents);
        contents.addAll(0, before.of(changes, options.preimage()).stream().map(it -> content(key, it)).toList());
        ByteBuffer time = time(timestamp, contents);
        if (!options.fullDelta()) {
            deltas.forEach(content -> content.keySet().removeIf(name -> !isLoggedWithKeys(name)));
        }
        if (options.postimage()) {
            Postimages.of(base, key, changes).forEach(image -> contents.add(content(key, image)));
        }
        return entry(time, timestamp, contents);
    }

    private ByteBuffer time(long timestamp, List<SortedMap<String, ByteBuffer>> contents) {
        long fingerprint = fingerprint(contents);
        return TimeUUID.atUnixMicrosWithLsb(timestamp, fingerprint ^ Retries.before(base.id, timestamp, fingerprint))
                .toBytes();
    }

    private List<Row> entry(ByteBuffer time, long timestamp, List<SortedMap<String, ByteBuffer>> contents) {
        contents.get(contents.size() - 1).put(LogTable.END_OF_BATCH, BooleanType.instance.decompose(true));
        List<Row> rows = new ArrayList<>();
        for (Map<String, ByteBuffer> content : contents) {
            rows.add(row(Clustering.make(time, Int32Type.instance.decompose(rows.size())), timestamp, content));
        }
        return rows;
    }

    private SortedMap<String, ByteBuffer> content(DecoratedKey key, Change change) {
        SortedMap<String, ByteBuffer> content = change.values();
        ByteBuffer[] partitionKey = SelectStatement.getComponents(base, key);
        for (ColumnMetadata column : base.partitionKeyColumns()) {
            content.put(column.name.toString(), partitionKey[column.position()]);
        }
        for (int i = 0; i < change.clustering.size(); i++) {
            content.put(base.clusteringColumns().get(i).name.toString(), change.clustering.bufferAt(i));
        }
        content.put(LogTable.OPERATION, ByteType.instance.decompose(change.operation.code));
        if (change.ttl != Cell.NO_TTL) {
            content.put(LogTable.TTL, LongType.instance.decompose((long) change.ttl));
        }
        return content;
    }

    private boolean isLoggedWithKeys(String name) {
        ColumnMetadata column = base.getColumn(UTF8Type.instance.decompose(name));
        return name.equals(LogTable.OPERATION) || name.equals(LogTable.TTL)
                || (column != null && column.isPrimaryKeyColumn());
    }

    /**
     * The low half of {@code cdc$time}. It depends on the content alone, so replicas and replays write the same
     * row, while different changes at one timestamp get a row each.
     */
    private static long fingerprint(List<SortedMap<String, ByteBuffer>> contents) {
        Hasher hasher = Hashing.murmur3_128().newHasher();
        for (Map<String, ByteBuffer> content : contents) {
            hasher.putInt(content.size());
            content.forEach((name, value) ->
                    hasher.putUnencodedChars(name).putInt(value.remaining()).putBytes(value.duplicate()));
        }
        long uuidVariant = Long.MIN_VALUE;
        return uuidVariant | hasher.hash().asLong() >>> 2;
    }

    private Row row(Clustering<?> clustering, long timestamp, Map<String, ByteBuffer> content) {
        long now = FBUtilities.nowInSeconds();
        Row.Builder row = BTreeRow.unsortedBuilder();
        row.newRow(clustering);
        content.forEach((name, value) -> {
            ColumnMetadata column = columns.get(name);
            // A write can race with the dropping of one of its columns.
            if (column != null) {
                row.addCell(options.ttl() == 0
                        ? BufferCell.live(column, timestamp, value)
                        : BufferCell.expiring(column, timestamp, options.ttl(), now, value));
            }
        });
        return row.build();
    }

    private static List<List<Row>> inMutations(List<Row> rows) {
        List<List<Row>> mutations = new ArrayList<>(1);
        long bytes = 0;
        for (Row row : rows) {
            bytes += row.dataSize();
            if (mutations.isEmpty() || bytes > MUTATION_BYTES) {
                mutations.add(new ArrayList<>());
                bytes = row.dataSize();
            }
            mutations.get(mutations.size() - 1).add(row);
        }
        return mutations;
    }
}
