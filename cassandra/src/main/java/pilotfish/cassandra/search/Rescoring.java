package pilotfish.cassandra.search;

import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.List;
import org.apache.cassandra.db.partitions.FilteredPartition;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.schema.ColumnMetadata;

/** Orders the candidates of a quantized index by their exact similarity to the query. */
final class Rescoring {
    private record Scored(FilteredPartition row, double similarity) {}

    private Rescoring() {}

    /** Best first. Rows with no vector or no finite similarity come last. */
    static List<FilteredPartition> sort(
            List<FilteredPartition> rows, ColumnMetadata column, float[] query, String function) {
        return rows.stream()
                .map(row -> new Scored(row, score(row.lastRow().getCell(column), query, function)))
                .sorted(Comparator.comparingDouble(Scored::similarity).reversed())
                .map(Scored::row)
                .toList();
    }

    /** Rises with the similarity function's value, which is all that sorting needs. */
    private static double score(Cell<?> cell, float[] query, String function) {
        if (cell == null || cell.valueSize() != query.length * Float.BYTES) {
            return Double.NEGATIVE_INFINITY;
        }
        ByteBuffer stored = cell.buffer().duplicate();
        double dot = 0;
        double norm = 0;
        double distance = 0;
        for (double asked : query) {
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
        return Double.isFinite(score) ? score : Double.NEGATIVE_INFINITY;
    }
}
