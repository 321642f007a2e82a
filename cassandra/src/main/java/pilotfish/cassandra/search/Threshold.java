package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import io.github.jbellis.jvector.vector.VectorSimilarityFunction;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Term;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.IndexOptions;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * {@code function(column, query) > bound}. The coordinator can work out a similarity from the row, and so test any. One
 * that bounds the search's own score from below also ends the search there. Only the engine knows a BM25 score.
 *
 * @param function spelt as an index's {@link IndexOptions#similarityFunction}
 */
record Threshold(String function, ColumnMetadata column, Term query, Operator operator, Term bound) implements Clause {
    /** The least score that a search's rows can have under this function. */
    record Floor(String function, float score) {
        /** Whether the index's scores are by this function. Those of one-bit vectors count differing bits. */
        boolean suits(StoredIndex index) {
            return function.equals(index.options().similarityFunction())
                    && !index.options().quantization().equals("b1");
        }

        /** A little less, so that the index's rounding loses no row that the coordinator would pass. */
        float lowered(StoredIndex index) {
            float slack = index.kind() == IndexKind.TEXT ? 0
                    : index.options().quantization().equals("f32") ? 1e-5f : 1e-2f;
            return Math.max(score - slack * Math.max(1, Math.abs(score)), -Float.MAX_VALUE);
        }
    }

    boolean isOfText() {
        return function.equals(IndexOptions.BM25);
    }

    /** Whether it bounds the score of this one search from below, if it turns out to have the same query. */
    boolean mayBeFloorOf(List<Ranker> rankers) {
        return rankers.size() == 1 && rankers.get(0).column().equals(column)
                && (operator == Operator.GT || operator == Operator.GTE);
    }

    /** Whether an index may end that search there, so that no row beyond is read. */
    boolean mayEnd(List<Ranker> rankers) {
        return mayBeFloorOf(rankers) && rankers.get(0).indexes().stream().anyMatch(new Floor(function, 0)::suits);
    }

    /** Present if its query is that of the search. */
    Optional<Floor> floor(Query search, QueryOptions options) {
        boolean isSame = search.seeks(column, query.bindAndGet(options));
        checkTrue(isSame || !isOfText(), "Every BM25() of a statement must have the same text");
        float least = operator == Operator.GT ? Math.nextUp(bound(options)) : bound(options);
        return isSame ? Optional.of(new Floor(function, Math.min(least, Float.MAX_VALUE))) : Optional.empty();
    }

    private float bound(QueryOptions options) {
        ByteBuffer value = bound.bindAndGet(options);
        checkTrue(value != null && value.remaining() == Float.BYTES && Float.isFinite(ByteBufferUtil.toFloat(value)),
                "The threshold of a score must be a finite number");
        return ByteBufferUtil.toFloat(value);
    }

    @Override
    public Optional<Bound> bind(QueryOptions options) {
        if (isOfText()) {
            return Optional.of(new Bound(this, row -> true, Optional.empty()));
        }
        VectorType<?> type = (VectorType<?>) column.type.unwrap();
        float[] asked = type.composeAsFloat(Ranker.vector(column, "a threshold", () -> query.bindAndGet(options)));
        ByteBuffer limit = ByteBufferUtil.bytes(bound(options));
        VectorSimilarityFunction similarity = VectorSimilarityFunction.valueOf(function.toUpperCase(Locale.ROOT));
        checkTrue(hasScore(asked), "The cosine of a vector of zeros is not defined");
        return Optional.of(new Bound(this, row -> {
            ByteBuffer cell = row.value(column);
            float[] stored = cell == null || !cell.hasRemaining() ? null : type.composeAsFloat(cell);
            // Computed as CQL's function of that name computes it, so a selected score agrees with the threshold.
            return stored != null && hasScore(stored) && operator.isSatisfiedBy(
                    FloatType.instance, ByteBufferUtil.bytes(similarity.compare(stored, asked)), limit);
        }, Optional.empty()));
    }

    private boolean hasScore(float[] vector) {
        double norm = 0;
        for (float component : vector) {
            norm += component * component;
        }
        return Double.isFinite(norm) && (norm > 0 || !function.equals("cosine"));
    }

    @Override
    public boolean suits(StoredIndex index) {
        return false;
    }

    @Override
    public Stream<ColumnMetadata> columns() {
        return isOfText() ? Stream.empty() : Stream.of(column);
    }
}
