package pilotfish.cassandra.search;

import java.util.Comparator;
import java.util.List;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * An index, and the conditions that are pushed down to it. The coordinator checks every condition on every row that it
 * reads, so pushing one down only saves reads. This is the one place that knows what the engine can evaluate.
 */
record Plan(StoredIndex index, List<BoundCondition> pushed) {
    /** The engine picks the index itself, so this is its order too: most conditions, then most local, then newest. */
    private static final Comparator<Plan> BEST_FIRST = Comparator.<Plan>comparingInt(plan -> plan.pushed.size())
            .thenComparingInt(plan -> plan.index.columns().partition().size())
            .thenComparing(plan -> plan.index.version())
            .reversed();

    /** A plan for each index that can answer, best first. */
    static List<Plan> allFor(List<StoredIndex> indexes, Filter filter) {
        List<BoundCondition> expressible = filter.conditions().stream()
                .filter(bound -> bound.isPrintable() && RowCheck.normalizer(bound.condition()).isEmpty())
                .toList();
        return indexes.stream()
                .map(index -> new Plan(
                        index, expressible.stream().filter(bound -> canFilter(index, bound.condition())).toList()))
                .filter(plan -> picksLocalPartitions(plan.index, plan.pushed))
                .sorted(BEST_FIRST)
                .toList();
    }

    /** Whether the engine holds the values that the condition tests. */
    static boolean canFilter(StoredIndex index, Condition condition) {
        return condition.isComparison() && condition.columns.stream().allMatch(
                column -> column.isPrimaryKeyColumn() || index.columns().all().indexOf(column.name.toString()) > 0);
    }

    /** A local index needs an equality for each of its partition columns. */
    static boolean picksLocalPartitions(StoredIndex index, List<BoundCondition> conditions) {
        return index.columns().partition().stream().allMatch(name -> conditions.stream()
                .map(BoundCondition::condition)
                .filter(Condition::isEquality)
                .flatMap(condition -> condition.columns.stream())
                .anyMatch(column -> column.name.toString().equals(name)));
    }
}
