package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.CollectionType;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.schema.IndexColumns;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.StoredIndex;

/** Statements that would make a search possible or quick. Each is one that the plugin accepts as it is printed. */
final class Advice {
    private Advice() {}

    /** For a search that restricts no local index's partition columns. */
    static String globalIndex(TableMetadata table, StoredIndex local) {
        IndexColumns columns = local.columns();
        List<String> filtering = columns.all().subList(1, columns.all().size());
        return "The index %s is local, so WHERE needs = or IN on %s; or create an index of all rows: %s".formatted(
                local.name(), String.join(" and ", columns.partition()),
                local.toCqlWith(table, new IndexColumns(columns.vector(), List.of(), filtering)));
    }

    /** The indexes that would spare the coordinator checking these conditions on row after row. */
    static List<String> indexesFor(List<StoredIndex> searched, List<Condition> conditions) {
        // A full-text index adopts whatever a vector index gains.
        boolean hasVectors = searched.stream().anyMatch(index -> index.kind() == IndexKind.VECTOR);
        return searched.stream().filter(index -> !hasVectors || index.kind() == IndexKind.VECTOR)
                .flatMap(index -> indexesFor(index, conditions).stream())
                .distinct()
                .toList();
    }

    private static List<String> indexesFor(StoredIndex index, List<Condition> conditions) {
        List<String> statements = new ArrayList<>();
        List<Condition> listable = conditions.stream().filter(condition -> isListable(index, condition)).toList();
        if (!listable.isEmpty()) {
            IndexColumns columns = index.columns();
            Stream<String> added = listable.stream().map(condition -> condition.column().name.toString()).distinct();
            statements.add(index.toCqlWith(listable.get(0).table, new IndexColumns(columns.vector(),
                    columns.partition(), Stream.concat(columns.filtering().stream(), added).toList())));
        }
        conditions.stream()
                .filter(condition -> !Plan.canFilter(index, condition) && condition.stockIndex().isEmpty())
                .flatMap(condition -> saiTarget(index, condition).stream()
                        .map(target -> "CREATE INDEX ON " + condition.table + " (" + target + ") USING 'sai'"))
                .distinct()
                .forEach(statements::add);
        return statements;
    }

    private static boolean isListable(StoredIndex index, Condition condition) {
        return !Plan.canFilter(index, condition) && canList(index, condition.column())
                && !(condition.column().isStatic() && !index.columns().partition().isEmpty())
                && condition.view().folding().isEmpty();
    }

    private static boolean canList(StoredIndex index, ColumnMetadata column) {
        return index.kind() == IndexKind.VECTOR && IndexColumns.canList(column);
    }

    /** What a SAI index must be on to evaluate a condition on a column that the index cannot list. */
    private static Optional<String> saiTarget(StoredIndex index, Condition condition) {
        ColumnMetadata column = condition.column();
        String name = column.name.toCQLString();
        if (column.isPrimaryKeyColumn() || column.type.referencesDuration() || column.type.isVector()
                || canList(index, column)) {
            return Optional.empty();
        }
        if (!column.type.isFreezable()) {
            return Optional.of(name)
                    .filter(it -> StorageAttachedIndex.SUPPORTED_TYPES.contains(column.type.asCQL3Type()));
        }
        if (!column.isComplex()) {
            return Optional.of(column.type.isCollection() ? "FULL(" + name + ")" : name)
                    .filter(target -> condition.indexOperator() == Operator.EQ);
        }
        CollectionType<?> type = (CollectionType<?>) column.type;
        boolean entry = condition.subject == Condition.Subject.MAP_ENTRY;
        Stream<AbstractType<?>> indexed =
                entry ? Stream.of(type.nameComparator(), type.valueComparator()) : Stream.of(condition.receiver().type);
        String function = entry ? "ENTRIES" : condition.operator == Operator.CONTAINS_KEY ? "KEYS" : "VALUES";
        boolean supported = indexed.allMatch(
                it -> it.isFreezable() || StorageAttachedIndex.SUPPORTED_TYPES.contains(it.asCQL3Type()));
        return supported ? Optional.of(function + "(" + name + ")") : Optional.empty();
    }
}
