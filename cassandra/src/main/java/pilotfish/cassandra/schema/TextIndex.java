package pilotfish.cassandra.schema;

import java.util.Map;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.TableMetadata;

/** A {@code fulltext_index}. */
public class TextIndex extends EngineIndex {
    public TextIndex(ColumnFamilyStore table, IndexMetadata definition) {
        super(table, definition);
    }

    /** Cassandra calls this by reflection. It returns the unknown options, but here those throw a fuller message. */
    public static Map<String, String> validateOptions(Map<String, String> options, TableMetadata table) {
        checkHandlerIsInstalled(options);
        TextOptions.parse(options);
        return Map.of();
    }

    /** Cassandra has no operator for a search of text. */
    @Override
    public boolean supportsExpression(ColumnMetadata column, Operator operator) {
        return false;
    }
}
