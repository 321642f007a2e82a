package pilotfish.cassandra.search;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.collect.Streams;
import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.engine.Reply;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.json.KeyValues;

/**
 * A row that the engine named.
 *
 * @param key the value of each column of the partition key, and then of each clustering column
 * @param statistics what a page of a keyword search was scored by, which its cursor hands on. Empty for any other
 */
record Hit(ByteBuffer[] key, double score, String statistics) {
    PrimaryKey primaryKey(TableMetadata table) {
        int split = table.partitionKeyColumns().size();
        ByteBuffer partition =
                split == 1 ? key[0] : Clustering.make(Arrays.copyOf(key, split)).serializeAsPartitionKey();
        QueryProcessor.validateKey(partition);
        return new PrimaryKey(table.partitioner.decorateKey(partition),
                split == key.length ? Clustering.EMPTY : Clustering.make(Arrays.copyOfRange(key, split, key.length)));
    }

    /** The first {@code limit} rows of the engine's answer, best match first. */
    static List<Hit> parse(Reply answer, Target target, TableMetadata table, int limit) {
        return answer.isPacked()
                ? parsePacked(answer.body(), target, table)
                : parseJson(answer.body(), target, table, limit);
    }

    private static List<Hit> parsePacked(byte[] body, Target target, TableMetadata table) {
        int columns = table.partitionKeyColumns().size() + table.clusteringColumns().size();
        List<Hit> hits = new ArrayList<>();
        try {
            ByteBuffer rest = ByteBuffer.wrap(body);
            String statistics = target.page().isPresent() && target.first().isText() && !target.isFused()
                    ? StandardCharsets.US_ASCII.decode(ByteBufferUtil.readBytesWithShortLength(rest)).toString()
                    : "";
            while (rest.hasRemaining()) {
                Hit hit = new Hit(new ByteBuffer[columns], rest.getFloat(), statistics);
                Arrays.setAll(hit.key, column -> ByteBufferUtil.readBytesWithShortLength(rest));
                hits.add(hit);
            }
        } catch (BufferUnderflowException | IllegalArgumentException e) {
            throw new EngineException(EngineException.Kind.OTHER, "Pilotfish answered with keys of another table");
        }
        return hits;
    }

    static List<Hit> parseJson(byte[] body, Target target, TableMetadata table, int limit) {
        JsonNode answer = read(body);
        JsonNode columns = answer.path("primary_keys");
        String scoresName = target.isByOneVector() ? "similarity_scores" : "scores";
        JsonNode scores = answer.path(scoresName);
        require(columns.isObject(), "primary_keys is not an object");
        require(scores.isArray() && Streams.stream(scores).allMatch(JsonNode::isNumber),
                scoresName + " is not an array of numbers");
        // Older ScyllaDB releases count the results by this array.
        require(!target.isByOneVector()
                        || (answer.path("distances").isArray() && answer.path("distances").size() == scores.size()),
                "distances does not match similarity_scores");
        String statistics = answer.path("cursor").asText().replaceFirst("[^.]*\\.?", "");
        List<Hit> hits = new ArrayList<>();
        for (int row = 0; row < Math.min(limit, scores.size()); row++) {
            List<ByteBuffer> key = new ArrayList<>();
            for (ColumnMetadata column : table.primaryKeyColumns()) {
                JsonNode value = columns.path(column.name.toString()).path(row);
                require(!value.isMissingNode(), "primary_keys has too few values of " + column.name);
                key.add(KeyValues.parse(column.type, value));
            }
            hits.add(new Hit(key.toArray(ByteBuffer[]::new), scores.get(row).doubleValue(), statistics));
        }
        return hits;
    }

    static JsonNode read(byte[] body) {
        try {
            return Json.MAPPER.readTree(body);
        } catch (IOException e) {
            throw invalid("it does not parse");
        }
    }

    static void require(boolean condition, String problem) {
        if (!condition) {
            throw invalid(problem);
        }
    }

    private static EngineException invalid(String problem) {
        return new EngineException(EngineException.Kind.OTHER, "Pilotfish answered with invalid JSON: %s", problem);
    }
}
