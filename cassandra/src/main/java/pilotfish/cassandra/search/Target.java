package pilotfish.cassandra.search;

import java.nio.ByteBuffer;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.schema.IndexOptions;

/**
 * What a search looks for: the {@code limit} rows whose {@code column} is nearest to {@code vector}.
 *
 * @param vector as CQL packs it
 */
record Target(ColumnMetadata column, ByteBuffer vector, int limit, SearchOptions options) {
    /** The score of a row with no vector, or with one that cannot be indexed. */
    static final double UNRANKED = Double.NEGATIVE_INFINITY;

    boolean hasVector(TableRow row) {
        ByteBuffer cell = row.value(column);
        return cell != null && cell.remaining() == vector.remaining();
    }

    /** Rises with the exact value of the similarity function, which is all that sorting needs. */
    double score(TableRow row, String function) {
        if (!hasVector(row)) {
            return UNRANKED;
        }
        ByteBuffer stored = row.value(column);
        double dot = 0;
        double norm = 0;
        double distance = 0;
        for (int at = 0; at < vector.remaining(); at += Float.BYTES) {
            double asked = vector.getFloat(vector.position() + at);
            double value = stored.getFloat(stored.position() + at);
            dot += asked * value;
            norm += value * value;
            distance += (asked - value) * (asked - value);
        }
        double score = switch (function) {
            case "euclidean" -> -distance;
            case "dot_product" -> dot;
            default -> dot / Math.sqrt(norm);
        };
        return Double.isFinite(score) ? score : UNRANKED;
    }

    /** How many rows to ask this index for. */
    int oversampled(IndexOptions index) {
        return (int) Math.ceil(limit * index.oversampling());
    }
}
