package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * The WHERE clause of one execution.
 *
 * @param conditions the plain relations that must all hold
 * @param clauses the rest, which must all hold too
 * @param floors for those clauses that bound the search's own score from below
 * @param lacksClause whether a clause is left out because no row can pass it
 */
record Filter(TableMetadata table, List<BoundCondition> conditions, List<Clause.Bound> clauses,
        Map<Clause.Bound, Threshold.Floor> floors, boolean lacksClause) {
    /** Whether a null or an empty IN rules out every row. */
    boolean matchesNothing() {
        return lacksClause || conditions.stream().anyMatch(bound -> bound.alternatives().isEmpty());
    }

    /** The test of a row, for a filter that can match some. */
    Predicate<TableRow> toPredicate() {
        boolean picksPartitions = partitionEqualities().isPresent();
        List<Predicate<TableRow>> checks = new ArrayList<>();
        conditions.forEach(bound -> checks.add(RowCheck.of(bound,
                picksPartitions && bound.condition().isEquality() && bound.condition().rank() == 0)));
        clauses.forEach(bound -> checks.add(bound.test()));
        return row -> checks.stream().allMatch(check -> check.test(row));
    }

    /** The full-text indexes that its {@code :} operators use. With any, the coordinator cannot answer by itself. */
    List<StoredIndex> textIndexes() {
        return clauses.isEmpty() ? List.of() : clauses.stream().flatMap(it -> it.clause().textIndexes()).toList();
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
        return Stream.concat(conditions.stream().flatMap(bound -> bound.condition().columns.stream()),
                clauses.stream().flatMap(bound -> bound.clause().columns()));
    }
}
