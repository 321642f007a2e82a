package pilotfish.cassandra.search;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.Stream;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.schema.IndexOptions;

/**
 * What a search looks for: the best {@code limit} rows by its one query, or by the fusion of several.
 *
 * @param limit that of the page, if the search is paged
 * @param perPartition the most rows of one partition
 */
record Target(List<Query> queries, int limit, OptionalInt perPartition, Optional<Page> page, SearchOptions options) {
    /** The score of a row with no vector, or with one that cannot be indexed. */
    static final double UNRANKED = Double.NEGATIVE_INFINITY;

    /** The query on the index that the request names. */
    Query first() {
        return queries.get(0);
    }

    boolean isFused() {
        return queries.size() > 1;
    }

    /** Whether it ranks by one vector, which the coordinator can also do from the rows. */
    boolean isByOneVector() {
        return !isFused() && !first().isText();
    }

    Stream<ColumnMetadata> columns() {
        return queries.stream().map(Query::column);
    }

    /** Whether the row has something for one of the queries to rank. */
    boolean canRank(TableRow row) {
        return isFused() ? queries.stream().anyMatch(query -> query.canRank(row)) : first().canRank(row);
    }

    /** Rises with the exact value of the similarity function, which is all that sorting needs. */
    double score(TableRow row, String function) {
        if (!canRank(row)) {
            return UNRANKED;
        }
        ByteBuffer vector = first().value();
        ByteBuffer stored = row.value(first().column());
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
