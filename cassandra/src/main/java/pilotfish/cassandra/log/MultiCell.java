package pilotfish.cassandra.log;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.Stream;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.CollectionType;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.ShortType;
import org.apache.cassandra.db.marshal.TimeUUIDType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.serializers.CollectionSerializer;
import org.apache.cassandra.utils.ByteBufferUtil;

/** How a non-frozen collection or user type is logged: the elements written, frozen into one value. */
final class MultiCell {
    private MultiCell() {}

    /** A list is logged as a map, because its elements are addressed by hidden keys. */
    static AbstractType<?> loggedType(AbstractType<?> type) {
        if (type.isMultiCell() && type instanceof ListType<?> list) {
            return MapType.getInstance(TimeUUIDType.instance, list.getElementsType(), false);
        }
        return type.isMultiCell() ? type.freeze() : type;
    }

    static AbstractType<?> keyType(AbstractType<?> type) {
        return type instanceof CollectionType<?> collection ? collection.nameComparator() : ShortType.instance;
    }

    /** The live cells of one column, in their own order, as a value of {@link #loggedType}. */
    static ByteBuffer value(AbstractType<?> type, List<Cell<?>> cells) {
        if (type instanceof UserType userType) {
            ByteBuffer[] fields = new ByteBuffer[userType.size()];
            cells.forEach(cell -> fields[ByteBufferUtil.toShort(cell.path().get(0))] = cell.buffer());
            return TupleType.buildValue(fields);
        }
        if (type instanceof SetType) {
            return keys(cells);
        }
        List<ByteBuffer> entries = cells.stream().flatMap(c -> Stream.of(c.path().get(0), c.buffer())).toList();
        return CollectionSerializer.pack(entries, cells.size());
    }

    /** The cells' keys as a frozen set. */
    static ByteBuffer keys(List<Cell<?>> cells) {
        return CollectionSerializer.pack(cells.stream().map(cell -> cell.path().get(0)).toList(), cells.size());
    }
}
