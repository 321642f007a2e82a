import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.schema.IndexMetadata;
import pilotfish.cassandra.schema.TextIndex;

/** The class that {@code USING 'fulltext_index'} names. Cassandra loads it by that name, hence the odd spelling. */
public final class fulltext_index extends TextIndex {
    public fulltext_index(ColumnFamilyStore table, IndexMetadata definition) {
        super(table, definition);
    }
}
