package pilotfish.cassandra.search;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.collect.Streams;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.json.KeyValues;

/** A row that the engine named. */
record Hit(PrimaryKey key, double score) {
    /** The first {@code limit} rows of the engine's answer, best match first. */
    static List<Hit> parseAnswer(byte[] body, TableMetadata table, int limit) {
        JsonNode answer = read(body);
        JsonNode columns = answer.path("primary_keys");
        JsonNode scores = answer.path("similarity_scores");
        require(columns.isObject(), "primary_keys is not an object");
        require(scores.isArray() && Streams.stream(scores).allMatch(JsonNode::isNumber),
                "similarity_scores is not an array of numbers");
        // Older ScyllaDB releases count the results by this array.
        require(answer.path("distances").isArray() && answer.path("distances").size() == scores.size(),
                "distances does not match similarity_scores");
        List<Hit> hits = new ArrayList<>();
        for (int row = 0; row < Math.min(limit, scores.size()); row++) {
            ByteBuffer[] partition = values(columns, table.partitionKeyColumns(), row);
            ByteBuffer[] clustering = values(columns, table.clusteringColumns(), row);
            ByteBuffer key = Clustering.make(partition).serializeAsPartitionKey();
            QueryProcessor.validateKey(key);
            PrimaryKey found = new PrimaryKey(table.partitioner.decorateKey(key),
                    clustering.length == 0 ? Clustering.EMPTY : Clustering.make(clustering));
            hits.add(new Hit(found, scores.get(row).doubleValue()));
        }
        return hits;
    }

    private static ByteBuffer[] values(JsonNode columns, List<ColumnMetadata> wanted, int row) {
        ByteBuffer[] values = new ByteBuffer[wanted.size()];
        for (ColumnMetadata column : wanted) {
            JsonNode value = columns.path(column.name.toString()).path(row);
            if (value.isMissingNode()) {
                throw invalid("primary_keys has too few values of " + column.name);
            }
            values[column.position()] = KeyValues.parse(column.type, value);
        }
        return values;
    }

    private static JsonNode read(byte[] body) {
        try {
            return Json.MAPPER.readTree(body);
        } catch (IOException e) {
            throw invalid("it does not parse");
        }
    }

    private static void require(boolean condition, String problem) {
        if (!condition) {
            throw invalid(problem);
        }
    }

    private static EngineException invalid(String problem) {
        return new EngineException(EngineException.Kind.OTHER, "Pilotfish answered with invalid JSON: %s", problem);
    }
}
