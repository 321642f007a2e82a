package pilotfish.cassandra.search;

import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BytesType;
import org.apache.cassandra.db.marshal.CollectionType;
import org.apache.cassandra.db.marshal.InetAddressType;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.CellPath;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.analyzer.AbstractAnalyzer;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.json.FilterValues;

/** Evaluates a condition on rows, with the outcome that it has in a plain SELECT. */
final class RowCheck {
    private RowCheck() {}

    /**
     * @param bound must have an alternative
     * @param byBytes whether an equality picks partitions. Those differ by their bytes, so 1.0 is not 1.00
     */
    static Predicate<TableRow> of(BoundCondition bound, boolean byBytes) {
        Condition condition = bound.condition();
        List<ByteBuffer> first = bound.alternatives().get(0);
        return switch (condition.subject) {
            case TOKEN -> bound.spansTheRing() ? row -> true : token(condition.operator, first.get(0));
            case MAP_ENTRY -> entry(condition.column(), first.get(0), first.get(1));
            case COLUMN, TUPLE ->
                    condition.isComparison() ? comparison(bound, byBytes) : contains(condition, first.get(0));
        };
    }

    /**
     * What SAI does to both sides before it compares them, if that can change the outcome: it may ignore the case and
     * the accents of text, and it orders IPv4 addresses among those of IPv6.
     */
    private static Optional<UnaryOperator<ByteBuffer>> normalizer(Condition condition) {
        if (!(condition.stockIndex().orElse(null) instanceof StorageAttachedIndex index)) {
            return Optional.empty();
        }
        if (index.hasAnalyzer() && index.analyzer().transformValue()) {
            AbstractAnalyzer analyzer = index.analyzer();
            return Optional.of(text -> {
                analyzer.reset(text.duplicate());
                return analyzer.hasNext() ? analyzer.next() : text;
            });
        }
        return condition.receiver().type.unwrap() == InetAddressType.instance
                ? Optional.of(index.termType()::asIndexBytes)
                : Optional.empty();
    }

    private static Predicate<TableRow> token(Operator operator, ByteBuffer bound) {
        return row -> operator.isSatisfiedBy(
                LongType.instance, LongType.instance.decompose(row.key().getToken().getLongValue()), bound);
    }

    private static Predicate<TableRow> entry(ColumnMetadata map, ByteBuffer key, ByteBuffer value) {
        AbstractType<?> type = ((CollectionType<?>) map.type).valueComparator();
        return row -> {
            Cell<?> cell = row.holding(map).getCell(map, CellPath.create(key));
            return cell != null && type.compare(cell.buffer(), value) == 0;
        };
    }

    private static Predicate<TableRow> contains(Condition condition, ByteBuffer value) {
        UnaryOperator<ByteBuffer> normalizer = normalizer(condition).orElse(UnaryOperator.identity());
        ByteBuffer wanted = normalizer.apply(value);
        AbstractType<?> type = condition.receiver().type;
        boolean keys = condition.operator == Operator.CONTAINS_KEY || condition.column().type instanceof SetType;
        return row -> elements(row, condition.column(), keys)
                .anyMatch(element -> type.compare(normalizer.apply(element), wanted) == 0);
    }

    /** A set's elements count as keys, and a list's as values. */
    private static Stream<ByteBuffer> elements(TableRow row, ColumnMetadata column, boolean keys) {
        if (column.isComplex()) {
            ComplexColumnData cells = row.holding(column).getComplexColumnData(column);
            return cells == null
                    ? Stream.empty()
                    : StreamSupport.stream(cells.spliterator(), false)
                            .map(cell -> keys ? cell.path().get(0) : cell.buffer());
        }
        ByteBuffer frozen = row.value(column);
        List<ByteBuffer> all = frozen == null || !frozen.hasRemaining() ? List.of() : FilterValues.elements(frozen);
        return column.type instanceof MapType
                ? IntStream.range(0, all.size() / 2).mapToObj(entry -> all.get(2 * entry + (keys ? 0 : 1)))
                : all.stream();
    }

    private static Predicate<TableRow> comparison(BoundCondition bound, boolean byBytes) {
        Condition condition = bound.condition();
        UnaryOperator<ByteBuffer> normalizer = normalizer(condition).orElse(UnaryOperator.identity());
        Comparator<List<ByteBuffer>> order = (left, right) -> {
            int outcome = 0;
            for (int i = 0; i < left.size() && outcome == 0; i++) {
                AbstractType<?> type = byBytes ? BytesType.instance : condition.columns.get(i).type.unwrap();
                outcome = type.compare(left.get(i), right.get(i));
            }
            return outcome;
        };
        NavigableSet<List<ByteBuffer>> wanted = new TreeSet<>(order);
        bound.alternatives().forEach(tuple -> wanted.add(tuple.stream().map(normalizer).toList()));
        return row -> {
            List<ByteBuffer> found =
                    condition.columns.stream().map(row::value).filter(Objects::nonNull).map(normalizer).toList();
            return found.size() == condition.columns.size() && switch (condition.operator) {
                case LT -> order.compare(found, wanted.first()) < 0;
                case LTE -> order.compare(found, wanted.first()) <= 0;
                case GT -> order.compare(found, wanted.first()) > 0;
                case GTE -> order.compare(found, wanted.first()) >= 0;
                default -> wanted.contains(found);
            };
        };
    }
}
