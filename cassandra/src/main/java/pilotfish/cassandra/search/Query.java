package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.syntax.SearchClauses.Method;

/**
 * One of the searches that rank the rows, with the value of one execution.
 *
 * @param value a vector or a text, as CQL packs it
 */
record Query(Method method, ColumnMetadata column, ByteBuffer value) {
    /** What the engine takes. */
    private static final int MAX_TEXT_BYTES = 16 << 10;

    boolean isText() {
        return method != Method.ANN;
    }

    /** Whether it looks for this value in this column. */
    boolean seeks(ColumnMetadata other, ByteBuffer otherValue) {
        return column.name.equals(other.name) && value.equals(otherValue);
    }

    /** Whether the row has something for this search to rank. */
    boolean canRank(TableRow row) {
        ByteBuffer cell = row.value(column);
        return cell != null && (isText() || cell.remaining() == value.remaining());
    }

    /** Decodes the text of a search or of a {@code :}, or refuses it. */
    static String text(ByteBuffer value) {
        checkTrue(value != null && value != ByteBufferUtil.UNSET_BYTE_BUFFER, "The text of a search must not be null");
        checkTrue(value.remaining() <= MAX_TEXT_BYTES,
                "The text of a search can have %s bytes at most, not %s", MAX_TEXT_BYTES, value.remaining());
        return UTF8Type.instance.compose(value);
    }
}
