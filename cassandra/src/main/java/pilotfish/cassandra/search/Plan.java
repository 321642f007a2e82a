package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.LoggingGaps;
import pilotfish.cassandra.schema.StockIndexes;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * An index for each of a search's queries, and the conditions that are pushed down to them. The coordinator checks
 * every condition but {@code :} on every row that it reads, so pushing one down only saves reads. This is the one place
 * that knows what the engine can evaluate.
 *
 * @param isHopeful whether the engine may refuse the conditions: it may be of an older release, or have yet to read a
 *     column that another index has. A plan that it cannot refuse comes later
 */
record Plan(List<StoredIndex> indexes, List<BoundCondition> pushed, List<Clause.Bound> clauses, boolean isHopeful) {
    /** The engine picks the index itself, so this is its order too: most conditions, most local, surest, newest. */
    private static final Comparator<Plan> BEST_FIRST = Comparator.comparingInt(Plan::size)
            .thenComparingInt(plan -> plan.index().columns().partition().size())
            .thenComparing(plan -> !plan.isHopeful)
            .thenComparing(plan -> plan.index().version())
            .reversed();

    /** The index of the first query, which the request names. */
    StoredIndex index() {
        return indexes.get(0);
    }

    private int size() {
        return pushed.size() + clauses.size();
    }

    /** The filter's thresholds that the engine's scores can be held to. */
    Stream<Threshold.Floor> floors(Filter filter) {
        return filter.floors().values().stream().filter(floor -> floor.suits(index()));
    }

    /** Whether the engine evaluates all of the filter. */
    boolean isWhole(Filter filter) {
        long floors = filter.floors().isEmpty() ? 0 : floors(filter).count();
        return size() + floors == filter.conditions().size() + filter.clauses().size();
    }

    /** The plans that can answer, best first. Each query but the first takes the index that suits it best. */
    static List<Plan> allFor(List<Ranker> rankers, Filter filter) {
        List<StoredIndex> fused = new ArrayList<>();
        for (Ranker ranker : rankers.subList(1, rankers.size())) {
            List<Plan> alone = allFor(List.of(ranker), filter);
            if (alone.isEmpty()) {
                return List.of();
            }
            fused.add(alone.get(0).index());
        }
        List<BoundCondition> printable = filter.conditions().stream().filter(BoundCondition::isPrintable).toList();
        List<Plan> plans = new ArrayList<>();
        for (StoredIndex first : rankers.get(0).indexes()) {
            addPlans(fused.isEmpty() ? List.of(first) : Stream.concat(Stream.of(first), fused.stream()).toList(),
                    printable, filter, plans);
        }
        plans.sort(BEST_FIRST);
        return plans;
    }

    /** Adds the plan that every engine takes, and then ones that push down more and more. */
    private static void addPlans(
            List<StoredIndex> indexes, List<BoundCondition> printable, Filter filter, List<Plan> plans) {
        List<BoundCondition> all =
                select(printable, it -> indexes.stream().allMatch(i -> canFilter(i, it.condition())));
        List<BoundCondition> own = select(all, it -> indexes.stream().allMatch(i -> isOwn(i, it.condition())));
        List<BoundCondition> sure = select(own, it -> it.condition().view().equals(View.PLAIN));
        List<Clause.Bound> clauses =
                select(filter.clauses(), it -> it.json().isPresent() && indexes.stream().allMatch(it.clause()::suits));
        List<Clause.Bound> needed = select(filter.clauses(), it -> it.clause().needsEngine());
        if (!clauses.containsAll(needed)) {
            return;
        }
        int pushedSoFar = -1;
        for (Plan plan : List.of(new Plan(indexes, sure, needed, false), new Plan(indexes, own, needed, true),
                new Plan(indexes, all, needed, true), new Plan(indexes, all, clauses, true))) {
            if (plan.size() > pushedSoFar && indexes.stream().allMatch(plan::picksLocalPartitions)) {
                plans.add(plan);
                pushedSoFar = plan.size();
            }
        }
    }

    private static <T> List<T> select(List<T> items, Predicate<T> wanted) {
        return items.isEmpty() ? items : items.stream().filter(wanted).toList();
    }

    private boolean picksLocalPartitions(StoredIndex index) {
        return index.columns().partition().isEmpty()
                || picksLocalPartitions(index, select(pushed, it -> it.condition().view().equals(View.PLAIN)));
    }

    /** Whether the engine holds what the condition tests, or can work it out from the key. */
    static boolean canFilter(StoredIndex index, Condition condition) {
        return condition.view().isPortable()
                && (lenders(index, condition.table).anyMatch(it -> isOwn(it, condition)) || isAdopted(condition));
    }

    /** Whether the engine holds something of the column, and so knows where it is null. */
    static boolean holds(StoredIndex index, TableMetadata table, ColumnMetadata column) {
        return lenders(index, table).anyMatch(lender -> isListed(lender, column))
                || (StockIndexes.saiColumns(table).anyMatch(column.name.toString()::equals)
                        && !LoggingGaps.isRecent(table, column));
    }

    /** The indexes whose listed columns this one filters on. A full-text index lists none, and adopts them all. */
    private static Stream<StoredIndex> lenders(StoredIndex index, TableMetadata table) {
        return index.kind() == IndexKind.TEXT ? StoredIndex.allOf(table).stream() : Stream.of(index);
    }

    /** Whether the index can test the condition as soon as it serves, with no column to adopt. */
    private static boolean isOwn(StoredIndex index, Condition condition) {
        return condition.columns.stream().allMatch(ColumnMetadata::isPrimaryKeyColumn)
                || (condition.view().folding().isEmpty()
                        && condition.columns.stream().allMatch(column -> isListed(index, column)));
    }

    private static boolean isListed(StoredIndex index, ColumnMetadata column) {
        return column.isPrimaryKeyColumn() || index.columns().all().indexOf(column.name.toString()) > 0;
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
