package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.schema.LoggingGaps;
import pilotfish.cassandra.schema.StockIndexes;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * An index, and the conditions that are pushed down to it. The coordinator checks every condition on every row that it
 * reads, so pushing one down only saves reads. This is the one place that knows what the engine can evaluate.
 *
 * @param isHopeful whether the engine may refuse the conditions: it may be of an older release, or have yet to read a
 *     column that SAI indexes. A plan that it cannot refuse comes later
 */
record Plan(StoredIndex index, List<BoundCondition> pushed, boolean isHopeful) {
    /** The engine picks the index itself, so this is its order too: most conditions, most local, surest, newest. */
    private static final Comparator<Plan> BEST_FIRST = Comparator.<Plan>comparingInt(plan -> plan.pushed.size())
            .thenComparingInt(plan -> plan.index.columns().partition().size())
            .thenComparing(plan -> !plan.isHopeful)
            .thenComparing(plan -> plan.index.version())
            .reversed();

    /** The plans for each index that can answer, best first. */
    static List<Plan> allFor(List<StoredIndex> indexes, Filter filter) {
        List<BoundCondition> printable = filter.conditions().stream().filter(BoundCondition::isPrintable).toList();
        List<Plan> plans = new ArrayList<>();
        for (StoredIndex index : indexes) {
            List<BoundCondition> all = printable.stream().filter(it -> canFilter(index, it.condition())).toList();
            List<BoundCondition> own = all.stream().filter(it -> isOwn(index, it.condition())).toList();
            List<BoundCondition> sure = own.stream().filter(it -> it.condition().view().equals(View.PLAIN)).toList();
            if (picksLocalPartitions(index, sure)) {
                plans.add(new Plan(index, sure, false));
                if (own.size() > sure.size()) {
                    plans.add(new Plan(index, own, true));
                }
                if (all.size() > own.size()) {
                    plans.add(new Plan(index, all, true));
                }
            }
        }
        plans.sort(BEST_FIRST);
        return plans;
    }

    /** Whether the engine holds what the condition tests, or can work it out from the key. */
    static boolean canFilter(StoredIndex index, Condition condition) {
        return condition.view().isPortable() && (isOwn(index, condition) || isAdopted(condition));
    }

    /** Whether the index can test the condition as soon as it serves, with no column to adopt. */
    private static boolean isOwn(StoredIndex index, Condition condition) {
        return condition.columns.stream().allMatch(ColumnMetadata::isPrimaryKeyColumn)
                || (condition.view().folding().isEmpty() && isListed(index, condition));
    }

    private static boolean isListed(StoredIndex index, Condition condition) {
        return condition.columns.stream().allMatch(
                column -> column.isPrimaryKeyColumn() || index.columns().all().indexOf(column.name.toString()) > 0);
    }

    private static boolean isAdopted(Condition condition) {
        if (condition.column().type.isVector() || LoggingGaps.isRecent(condition.table, condition.column())) {
            return false;
        }
        return StockIndexes.of(condition.table).anyMatch(
                index -> index instanceof StorageAttachedIndex sai && sai.dependsOn(condition.column())
                        && View.of(sai).equals(condition.view()));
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
