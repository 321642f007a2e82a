package pilotfish.cassandra.search;

import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/** The WHERE clause of one execution. */
record Filter(TableMetadata table, List<BoundCondition> conditions) {
    /** Whether a null or an empty IN rules out every row. */
    boolean matchesNothing() {
        return conditions.stream().anyMatch(bound -> bound.alternatives().isEmpty());
    }

    /** The test of a row, for a filter that can match some. */
    Predicate<TableRow> toPredicate() {
        boolean picksPartitions = partitionEqualities().isPresent();
        List<Predicate<TableRow>> checks = conditions.stream()
                .map(bound -> RowCheck.of(bound,
                        picksPartitions && bound.condition().isEquality() && bound.condition().rank() == 0))
                .toList();
        return row -> checks.stream().allMatch(check -> check.test(row));
    }

    /** An {@code =} or IN for each column of the partition key, in its order, if all have one. */
    Optional<List<BoundCondition>> partitionEqualities() {
        List<BoundCondition> equalities = table.partitionKeyColumns().stream()
                .flatMap(column -> conditions.stream()
                        .filter(bound -> bound.condition().isEquality() && bound.condition().column().equals(column))
                        .limit(1))
                .toList();
        return equalities.size() == table.partitionKeyColumns().size() ? Optional.of(equalities) : Optional.empty();
    }

    Stream<ColumnMetadata> columns() {
        return conditions.stream().flatMap(bound -> bound.condition().columns.stream());
    }
}
