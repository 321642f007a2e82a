package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.google.common.collect.Iterables;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.utils.TimeUUID;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.log.CaptureHook;
import pilotfish.cassandra.syntax.IndexClause;

/** Completes the index that Cassandra created from a CREATE INDEX whose column list was lifted out. */
public final class CreateIndex {
    private static final Set<String> SAI_NAMES =
            Set.of("sai", "storageattachedindex", "org.apache.cassandra.index.sai.storageattachedindex");

    private CreateIndex() {}

    /** Whether the statement creates one of the plugin's indexes. */
    public static boolean claims(IndexClause clause, ClientState client) {
        String className = clause.className().toLowerCase(Locale.ROOT);
        checkFalse(className.equals("fulltext_index"), "Pilotfish has no full-text indexes, only 'vector_index'");
        return className.equals(VectorIndex.CLASS_NAME)
                || (Settings.SAI_AS_VECTOR_INDEX && SAI_NAMES.contains(className) && isOnVector(clause, client));
    }

    private static boolean isOnVector(IndexClause clause, ClientState client) {
        String keyspace = clause.keyspace().orElseGet(client::getKeyspace);
        TableMetadata table = Schema.instance.getTableMetadata(keyspace, clause.table());
        if (table == null || clause.columns().isEmpty()) {
            return false;
        }
        ColumnMetadata column = table.getColumn(new ColumnIdentifier(clause.columns().get(0), true));
        return column != null && column.type.isVector();
    }

    static KeyspaceMetadata complete(IndexClause clause, KeyspaceMetadata before, KeyspaceMetadata after) {
        CaptureHook.checkInstalled();
        TableMetadata table = before.getTableNullable(clause.table());
        IndexColumns columns = IndexColumns.of(clause);
        columns.validate(table);
        Optional<IndexMetadata> twin =
                VectorIndex.allOf(table).stream().filter(index -> IndexColumns.of(index).equals(columns)).findFirst();
        if (!clause.named() && twin.isPresent()) {
            checkTrue(clause.ifNotExists(),
                    "The index is a duplicate of %s; give it a name to keep both", twin.get().name);
            return before;
        }
        IndexMetadata draft = Iterables.find(
                after.getTableNullable(clause.table()).indexes, index -> !table.indexes.has(index.name));
        checkFalse(draft.options.containsKey(IndexOptions.VERSION),
                "The vector index option '%s' is set by the database; leave it out", IndexOptions.VERSION);
        Map<String, String> options = new HashMap<>(draft.options);
        options.put(IndexOptions.TARGET, columns.toTarget());
        options.put(IndexOptions.VERSION, TimeUUID.Generator.nextTimeUUID().toString());
        String name = clause.named() ? draft.name : defaultName(before, table, columns);
        IndexMetadata index = IndexMetadata.fromSchemaMetadata(name, IndexMetadata.Kind.CUSTOM, options);
        return before.withSwapped(before.tables.withSwapped(table.withSwapped(table.indexes.with(index))));
    }

    /** Refuses an index whose column list is not made of plain names, so that it was never lifted. */
    static KeyspaceMetadata checkUnclaimed(KeyspaceMetadata before, KeyspaceMetadata after) {
        checkTrue(after.tables.stream().flatMap(table -> VectorIndex.allOf(table).stream())
                        .allMatch(index -> before.hasIndex(index.name)),
                "A vector index takes plain column names: ((partition columns), vector, filtering columns)");
        return after;
    }

    private static String defaultName(KeyspaceMetadata keyspace, TableMetadata table, IndexColumns columns) {
        ColumnIdentifier column = new ColumnIdentifier(columns.vector(), true);
        return keyspace.findAvailableIndexName(IndexMetadata.generateDefaultIndexName(table.name, column));
    }
}
