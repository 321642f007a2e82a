package pilotfish.cassandra.schema;

import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.IndexRegistry;
import org.apache.cassandra.index.TargetParser;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/** The indexes of a table that Cassandra keeps itself: SAI, and the older kinds. */
public final class StockIndexes {
    private static final Set<String> SAI_NAMES =
            Set.of("sai", "storageattachedindex", "org.apache.cassandra.index.sai.storageattachedindex");

    private StockIndexes() {}

    /** Whether the class that CREATE INDEX names is SAI's. */
    public static boolean isSai(String className) {
        return SAI_NAMES.contains(className.toLowerCase(Locale.ROOT));
    }

    public static Stream<Index> of(TableMetadata table) {
        return IndexRegistry.obtain(table).listIndexes().stream().filter(index -> !(index instanceof EngineIndex));
    }

    /** An index that evaluates this operator on the column, SAI for preference. */
    public static Optional<Index> supporting(TableMetadata table, ColumnMetadata column, Operator operator) {
        return of(table).filter(index -> index.supportsExpression(column, operator))
                .max(Comparator.comparing(index -> index instanceof StorageAttachedIndex));
    }

    /** The columns outside the key that a SAI index lets a search filter on, by the schema alone. */
    public static Stream<String> saiColumns(TableMetadata table) {
        return table.indexes.stream()
                .filter(index -> index.getIndexClassName().equals(StorageAttachedIndex.class.getName()))
                .map(index -> TargetParser.parse(table, index).left)
                .filter(column -> !column.isPrimaryKeyColumn() && !column.type.isVector())
                .map(column -> column.name.toString());
    }

    /** Whether this node has finished building the index. */
    public static boolean isBuilt(TableMetadata table, Index index) {
        return Keyspace.openAndGetStore(table).indexManager.isIndexQueryable(index);
    }

    /** The similarity function of a SAI index on a vector, spelt as in {@link IndexOptions}. */
    public static String similarityFunction(Index index) {
        return index.getIndexMetadata().options.getOrDefault(IndexOptions.SIMILARITY, "cosine")
                .toLowerCase(Locale.ROOT);
    }
}
