import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.schema.IndexMetadata;
import pilotfish.cassandra.schema.VectorIndex;

/** The class that {@code USING 'vector_index'} names. Cassandra loads it by that name, hence the odd spelling. */
public final class vector_index extends VectorIndex {
    public vector_index(ColumnFamilyStore table, IndexMetadata definition) {
        super(table, definition);
    }
}
