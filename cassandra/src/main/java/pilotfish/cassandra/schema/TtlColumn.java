package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.util.List;
import java.util.Optional;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.TimestampType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/** ScyllaDB's per-row TTL: the column that says when each row expires. */
public final class TtlColumn {
    /** The table property that stores it, and its one option. */
    public static final String PROPERTY = "row_ttl";
    public static final String OPTION = "column";

    private TtlColumn() {}

    /** The table's TTL column. Refuses one that cannot be. */
    public static Optional<ColumnMetadata> of(TableMetadata table) {
        Options options = TableProperty.ROW_TTL.of(table);
        options.allowOnly(OPTION);
        return Optional.ofNullable(options.values().get(OPTION)).map(name -> {
            ColumnMetadata column = table.getColumn(UTF8Type.instance.decompose(name));
            checkTrue(column != null && column.isRegular()
                            && List.of(TimestampType.instance, LongType.instance, Int32Type.instance).contains(column.type),
                    "The TTL column of %s, %s, must be a regular column of type timestamp, bigint or int", table, name);
            return column;
        });
    }
}
