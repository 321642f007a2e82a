package pilotfish.cassandra.log;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.cassandra.db.ClusteringPrefix;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.schema.ColumnMetadata;

/** One row of the log before it has a key: an operation on a clustering or a prefix of one, and its cells. */
final class Change {
    enum Operation {
        PARTITION_EXPIRY(-4),
        ROW_EXPIRY(-3),
        PREIMAGE(0),
        UPDATE(1),
        INSERT(2),
        ROW_DELETE(3),
        PARTITION_DELETE(4),
        RANGE_START_INCLUSIVE(5),
        RANGE_START_EXCLUSIVE(6),
        RANGE_END_INCLUSIVE(7),
        RANGE_END_EXCLUSIVE(8),
        POSTIMAGE(9);

        final byte code;

        Operation(int code) {
            this.code = (byte) code;
        }
    }

    final Operation operation;
    final ClusteringPrefix<?> clustering;
    final int ttl;

    private final List<ColumnMetadata> cleared = new ArrayList<>();
    private final Map<ColumnMetadata, List<Cell<?>>> cells = new HashMap<>();

    Change(Operation operation, ClusteringPrefix<?> clustering, int ttl) {
        this.operation = operation;
        this.clustering = clustering;
        this.ttl = ttl;
    }

    void add(Cell<?> cell) {
        cells.computeIfAbsent(cell.column(), column -> new ArrayList<>(1)).add(cell);
    }

    /** Notes that a whole collection was deleted. */
    void clear(ColumnMetadata column) {
        cleared.add(column);
    }

    boolean touches(ColumnMetadata column) {
        return cells.containsKey(column) || cleared.contains(column);
    }

    boolean isWrite() {
        return operation == Operation.UPDATE || operation == Operation.INSERT;
    }

    /** Forgets what it did to all other columns, and says whether anything is left of it. */
    boolean retain(Predicate<ColumnMetadata> kept) {
        cleared.removeIf(kept.negate());
        cells.keySet().removeIf(kept.negate());
        return !isWrite() || !cleared.isEmpty() || !cells.isEmpty();
    }

    /** The values of the non-key columns, by their names in the log. */
    SortedMap<String, ByteBuffer> values() {
        SortedMap<String, ByteBuffer> values = new TreeMap<>();
        cleared.forEach(column -> values.put(LogTable.DELETED + column.name, BooleanType.instance.decompose(true)));
        cells.forEach((column, written) -> {
            if (column.isComplex()) {
                putElements(values, column, written);
            } else if (written.get(0).isTombstone()) {
                values.put(LogTable.DELETED + column.name, BooleanType.instance.decompose(true));
            } else {
                values.put(column.name.toString(), written.get(0).buffer());
            }
        });
        return values;
    }

    private static void putElements(Map<String, ByteBuffer> values, ColumnMetadata column, List<Cell<?>> written) {
        Map<Boolean, List<Cell<?>>> deleted = written.stream().collect(Collectors.partitioningBy(Cell::isTombstone));
        if (!deleted.get(true).isEmpty()) {
            values.put(LogTable.DELETED_ELEMENTS + column.name, MultiCell.keys(deleted.get(true)));
        }
        if (!deleted.get(false).isEmpty()) {
            values.put(column.name.toString(), MultiCell.value(column.type, deleted.get(false)));
        }
    }
}
