package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.google.common.collect.Iterables;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.exceptions.RequestValidationException;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.Indexes;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.utils.TimeUUID;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.log.CaptureHook;
import pilotfish.cassandra.syntax.IndexClause;

/** Completes the index that Cassandra created from a CREATE INDEX whose column list was lifted out. */
public final class CreateIndex {
    private CreateIndex() {}

    /** Whether the statement creates one of the plugin's indexes. */
    public static boolean claims(IndexClause clause, ClientState client) {
        if (!Settings.SAI_AS_VECTOR_INDEX || !StockIndexes.isSai(clause.className())) {
            return IndexKind.named(clause.className()).isPresent();
        }
        TableMetadata table =
                Schema.instance.getTableMetadata(clause.keyspace().orElseGet(client::getKeyspace), clause.table());
        return table != null && isOnVector(clause, table) && (Dialect.SCYLLADB.isInForce() || canServe(clause, table));
    }

    private static boolean isOnVector(IndexClause clause, TableMetadata table) {
        ColumnMetadata column = clause.columns().isEmpty()
                ? null
                : table.getColumn(new ColumnIdentifier(clause.columns().get(0), true));
        return column != null && column.type.unwrap().isVector();
    }

    /** Tries the index on a copy of the schema, and warns the client if that fails. */
    private static boolean canServe(IndexClause clause, TableMetadata table) {
        try {
            IndexColumns columns = IndexColumns.of(clause);
            columns.validate(table, IndexKind.VECTOR);
            KeyspaceMetadata keyspace = Schema.instance.getKeyspaceMetadata(table.keyspace);
            if (keyspace.hasTable(table.name) && EngineIndex.allOf(table).isEmpty()) {
                Map<String, String> options = Map.of(IndexOptions.CLASS_NAME, IndexKind.VECTOR.className);
                String name = defaultName(keyspace, table, columns);
                LogRules.apply(keyspace, with(keyspace, table, name, columns, options));
            }
            return true;
        } catch (RequestValidationException e) {
            ClientWarn.instance.warn("Pilotfish cannot serve this index, so it is left to SAI. " + e.getMessage());
            return false;
        }
    }

    static KeyspaceMetadata complete(IndexClause clause, KeyspaceMetadata before, KeyspaceMetadata after) {
        CaptureHook.checkInstalled();
        TableMetadata table = before.getTableNullable(clause.table());
        IndexColumns columns = IndexColumns.of(clause);
        IndexKind kind = IndexKind.of(clause);
        columns.validate(table, kind);
        Optional<IndexMetadata> twin =
                EngineIndex.allOf(table).stream().filter(index -> IndexColumns.of(index).equals(columns)).findFirst();
        if (!clause.named() && twin.isPresent()) {
            checkTrue(clause.ifNotExists(),
                    "The index is a duplicate of %s; give it a name to keep both", twin.get().name);
            return before;
        }
        IndexMetadata draft = Iterables.find(
                after.getTableNullable(clause.table()).indexes, index -> !table.indexes.has(index.name));
        Map<String, String> options = new HashMap<>(draft.options);
        boolean askedAsSai = StockIndexes.isSai(clause.className());
        if (Dialect.SCYLLADB.isInForce()) {
            OlderIndexRules.check(table, kind, columns, options, askedAsSai);
            if (OlderIndexRules.hasDuplicate(table, columns)) {
                checkTrue(clause.ifNotExists(), "The index is a duplicate of another on %s", columns.vector());
                return before;
            }
            checkFalse(options.containsKey(IndexOptions.VERSION),
                    "The %s option '%s' is set by the database; leave it out", kind, IndexOptions.VERSION);
        } else if (options.containsKey(TextOptions.INDEX_ANALYZER)) {
            String analyzer = TextOptions.analyzer(options);
            if (clause.ifNotExists() && StoredIndex.on(table, columns.vector()).stream()
                    .anyMatch(index -> TextOptions.analyzer(index.metadata().options).equals(analyzer))) {
                return before;
            }
            options.remove(TextOptions.INDEX_ANALYZER);
            options.put(TextOptions.ANALYZER, analyzer);
            options.putIfAbsent(IndexOptions.LIKE_SAI, "true");
        } else if (kind == IndexKind.VECTOR) {
            String similarity = IndexOptions.parse(options).similarityFunction();
            if (askedAsSai) {
                if (clause.ifNotExists() && isServedAlready(table, columns, similarity)) {
                    return before;
                }
                options.putIfAbsent(IndexOptions.LIKE_SAI, "true");
            }
            warnOfOtherRanking(table, columns, similarity);
        }
        return with(before, table, clause.named() ? draft.name : defaultName(before, table, columns), columns, options);
    }

    /** Frameworks ask for their SAI index at every start, by a name that need not be that of its replacement. */
    private static boolean isServedAlready(TableMetadata table, IndexColumns columns, String similarity) {
        return StoredIndex.on(table, columns.vector()).stream().anyMatch(index ->
                index.columns().partition().equals(columns.partition())
                        && index.columns().filtering().containsAll(columns.filtering())
                        && index.options().similarityFunction().equals(similarity));
    }

    private static void warnOfOtherRanking(TableMetadata table, IndexColumns columns, String similarity) {
        ColumnMetadata column = table.getColumn(new ColumnIdentifier(columns.vector(), true));
        Stream.concat(
                        StoredIndex.on(table, columns.vector()).stream().map(it -> it.options().similarityFunction()),
                        StockIndexes.supporting(table, column, Operator.ANN).map(StockIndexes::similarityFunction)
                                .stream())
                .filter(other -> !other.equals(similarity))
                .findFirst()
                .ifPresent(other -> ClientWarn.instance.warn(("Another index ranks %s by %s, but searches that this "
                        + "one can answer will rank by %s. To keep their order, create it with the option "
                        + "'similarity_function': '%2$s'").formatted(column.name, other, similarity)));
    }

    private static KeyspaceMetadata with(KeyspaceMetadata keyspace, TableMetadata table, String name,
            IndexColumns columns, Map<String, String> typed) {
        Map<String, String> options = new HashMap<>(typed);
        options.put(IndexOptions.TARGET, columns.toTarget());
        IndexMetadata index = withNewVersion(name, options);
        return keyspace.withSwapped(keyspace.tables.withSwapped(table.withSwapped(table.indexes.with(index))));
    }

    /** The table with the plugin's indexes made anew, so that engines build them again. */
    static TableMetadata withNewVersions(TableMetadata table) {
        Indexes indexes = table.indexes;
        for (IndexMetadata index : EngineIndex.allOf(table)) {
            indexes = indexes.replace(withNewVersion(index.name, index.options));
        }
        return table.withSwapped(indexes);
    }

    private static IndexMetadata withNewVersion(String name, Map<String, String> others) {
        Map<String, String> options = new HashMap<>(others);
        options.put(IndexOptions.VERSION, TimeUUID.Generator.nextTimeUUID().toString());
        return IndexMetadata.fromSchemaMetadata(name, IndexMetadata.Kind.CUSTOM, options);
    }

    /** Refuses an index whose column list is not made of plain names, so that it was never lifted. */
    static KeyspaceMetadata checkUnclaimed(KeyspaceMetadata before, KeyspaceMetadata after) {
        checkTrue(after.tables.stream().flatMap(table -> EngineIndex.allOf(table).stream())
                        .allMatch(index -> before.hasIndex(index.name)),
                "A vector index takes plain column names: ((partition columns), vector, filtering columns). "
                        + "A full-text index takes one");
        return after;
    }

    private static String defaultName(KeyspaceMetadata keyspace, TableMetadata table, IndexColumns columns) {
        ColumnIdentifier column = new ColumnIdentifier(columns.vector(), true);
        return keyspace.findAvailableIndexName(IndexMetadata.generateDefaultIndexName(table.name, column));
    }
}
