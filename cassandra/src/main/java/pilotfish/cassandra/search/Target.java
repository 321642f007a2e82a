package pilotfish.cassandra.search;

import java.nio.ByteBuffer;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.schema.IndexOptions;

/** What a search looks for: the {@code limit} rows whose {@code column} is nearest to {@code vector}. */
record Target(ColumnMetadata column, float[] vector, int limit) {
    /** The score of a row with no vector, or with one that cannot be indexed. */
    static final double UNRANKED = Double.NEGATIVE_INFINITY;

    /** Rises with the exact value of the similarity function, which is all that sorting needs. */
    double score(TableRow row, String function) {
        ByteBuffer cell = row.value(column);
        if (cell == null || cell.remaining() != vector.length * Float.BYTES) {
            return UNRANKED;
        }
        ByteBuffer stored = cell.duplicate();
        double dot = 0;
        double norm = 0;
        double distance = 0;
        for (double asked : vector) {
            double value = stored.getFloat();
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
    int oversampled(IndexOptions options) {
        return (int) Math.ceil(limit * options.oversampling());
    }
}
