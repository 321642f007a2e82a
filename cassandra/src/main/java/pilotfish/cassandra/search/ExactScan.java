package pilotfish.cassandra.search;

import com.google.common.collect.Lists;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DataRange;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.PartitionPosition;
import org.apache.cassandra.db.PartitionRangeReadQuery;
import org.apache.cassandra.db.Slices;
import org.apache.cassandra.db.filter.ClusteringIndexSliceFilter;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.db.filter.RowFilter;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.dht.AbstractBounds;
import org.apache.cassandra.dht.Bounds;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.dht.Range;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.pager.QueryPager;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.utils.ByteBufferUtil;
import org.apache.cassandra.utils.FBUtilities;
import pilotfish.cassandra.schema.StockIndexes;

/**
 * Answers without the engine, by comparing the query with every row that passes WHERE. It finds them through the
 * partition key, the token range and Cassandra's own indexes, as far as those apply. That is quick for the filters
 * that refilling gives up on, since they pass few rows.
 */
final class ExactScan {
    private static final int PAGE = 4 * RowReader.BATCH;
    private static final int MAX_PARTITIONS = 1000;

    private final TableMetadata table;
    private final Filter filter;
    private final Optional<List<DecoratedKey>> partitions;
    private final List<BoundCondition> indexed;

    ExactScan(Filter filter) {
        this.table = filter.table();
        this.filter = filter;
        this.partitions = filter.partitionEqualities().flatMap(this::partitions);
        this.indexed = indexedConditions();
    }

    /** Whether it reads less than a stretch of the whole table. */
    boolean isNarrow() {
        return partitions.isPresent() || !indexed.isEmpty();
    }

    /** The answer, unless time runs out first. */
    Optional<List<TableRow>> run(Target target, String similarityFunction, RowReader selected) {
        if (partitions.isEmpty() && !indexed.isEmpty()) {
            Guardrails.nonPartitionRestrictedIndexQueryEnabled.ensureEnabled(selected.client());
        }
        RowReader reader = selected.including(Stream.concat(filter.columns(), target.columns()));
        Predicate<TableRow> where = filter.toPredicate();
        Ranking ranking = new Ranking(target.limit(), TableRow.keyOrder(table));
        PartitionRanking grouped = new PartitionRanking(ranking, target.perPartition());
        for (AbstractBounds<PartitionPosition> range : ranges()) {
            DataRange rows = new DataRange(range, new ClusteringIndexSliceFilter(Slices.ALL, false));
            QueryPager pager = PartitionRangeReadQuery
                    .create(table, reader.nowInSec(), reader.columns(), rowFilter(reader), DataLimits.NONE, rows)
                    .getPager(null, ProtocolVersion.CURRENT);
            while (!pager.isExhausted()) {
                if (!reader.deadline().allowsReads()) {
                    return Optional.empty();
                }
                Dispatcher.RequestTime now = Dispatcher.RequestTime.forImmediateExecution();
                TableRow.forEach(pager.fetchPage(PAGE, reader.level(), reader.client(), now), row -> {
                    double score = where.test(row) ? target.score(row, similarityFunction) : Target.UNRANKED;
                    if (score != Target.UNRANKED) {
                        grouped.offer(row, score);
                    }
                });
            }
        }
        return Optional.of(grouped.best());
    }

    private Optional<List<DecoratedKey>> partitions(List<BoundCondition> equalities) {
        List<List<ByteBuffer>> choices = equalities.stream()
                .map(bound -> bound.alternatives().stream().map(tuple -> tuple.get(0)).distinct().toList())
                .toList();
        if (choices.stream().mapToDouble(List::size).reduce(1, (a, b) -> a * b) > MAX_PARTITIONS) {
            return Optional.empty();
        }
        return Optional.of(Lists.cartesianProduct(choices).stream()
                .map(values -> Clustering.make(values.toArray(ByteBuffer[]::new)).serializeAsPartitionKey())
                .filter(ByteBuffer::hasRemaining)
                .map(table.partitioner::decorateKey)
                .toList());
    }

    private List<AbstractBounds<PartitionPosition>> ranges() {
        if (partitions.isPresent()) {
            return partitions.get().stream().<AbstractBounds<PartitionPosition>>map(key -> new Bounds<>(key, key))
                    .toList();
        }
        // Both ends are included. The check of each row takes care of those that should not be.
        long first = Long.MIN_VALUE;
        long last = Long.MAX_VALUE;
        for (BoundCondition bound : filter.conditions()) {
            ByteBuffer value = bound.alternatives().get(0).get(0);
            if (bound.condition().subject != Condition.Subject.TOKEN || !value.hasRemaining()) {
                continue;
            }
            long token = ByteBufferUtil.toLong(value);
            Operator operator = bound.condition().operator;
            if (operator != Operator.LT && operator != Operator.LTE) {
                first = Math.max(first, token);
            }
            if (operator != Operator.GT && operator != Operator.GTE && token != Long.MIN_VALUE) {
                last = Math.min(last, token);
            }
        }
        return first > last ? List.of() : List.of(new Range<>(
                new Murmur3Partitioner.LongToken(first).minKeyBound(),
                new Murmur3Partitioner.LongToken(last).maxKeyBound()));
    }

    /**
     * The conditions to hand to Cassandra's indexes. One read uses either SAI indexes or a single older one. SAI merges
     * the comparisons of a column into one range, and can only be given one bound for each end of it.
     */
    private List<BoundCondition> indexedConditions() {
        List<BoundCondition> bySai = new ArrayList<>();
        List<BoundCondition> byOthers = new ArrayList<>();
        for (BoundCondition bound : filter.conditions()) {
            Optional<Index> index = bound.condition().stockIndex().filter(it -> StockIndexes.isBuilt(table, it));
            if (index.isEmpty() || !bound.alternatives().get(0).stream().allMatch(ExactScan::isIndexable)) {
                continue;
            }
            if (!(index.get() instanceof StorageAttachedIndex)) {
                byOthers.add(bound);
            } else if (bySai.stream().noneMatch(other -> shareABound(other.condition(), bound.condition()))) {
                bySai.add(bound);
            }
        }
        return bySai.isEmpty() ? byOthers.stream().limit(1).toList() : bySai;
    }

    private static boolean isIndexable(ByteBuffer value) {
        return value.hasRemaining() && value.remaining() <= FBUtilities.MAX_UNSIGNED_SHORT;
    }

    private static boolean shareABound(Condition one, Condition other) {
        return one.isComparison() && other.isComparison() && one.column().equals(other.column())
                && (one.isEquality() || other.isEquality() || isUpperBound(one) == isUpperBound(other));
    }

    private static boolean isUpperBound(Condition condition) {
        return condition.operator == Operator.LT || condition.operator == Operator.LTE;
    }

    private RowFilter rowFilter(RowReader reader) {
        RowFilter expressions = RowFilter.create(reader.level().needsReconciliation()
                && Keyspace.open(table.keyspace).getReplicationStrategy().getReplicationFactor().allReplicas > 1);
        for (BoundCondition bound : indexed) {
            Condition condition = bound.condition();
            List<ByteBuffer> values = bound.alternatives().get(0);
            if (condition.subject == Condition.Subject.MAP_ENTRY) {
                expressions.addMapEquality(condition.column(), values.get(0), Operator.EQ, values.get(1));
            } else {
                expressions.add(condition.column(), condition.indexOperator(), values.get(0));
            }
        }
        return expressions;
    }
}
