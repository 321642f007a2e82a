package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.NavigableSet;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.db.Clustering;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.filter.ClusteringIndexNamesFilter;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.FBUtilities;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.json.KeyValues;

/** A row that the engine named. */
record PrimaryKey(DecoratedKey partition, Clustering<?> clustering) {
    /** The first {@code limit} keys of the engine's answer, best match first. */
    static List<PrimaryKey> parseAnswer(byte[] body, TableMetadata table, int limit) {
        JsonNode answer = read(body);
        JsonNode columns = answer.path("primary_keys");
        JsonNode scores = answer.path("similarity_scores");
        require(columns.isObject(), "primary_keys is not an object");
        require(scores.isArray() && scores.valueStream().allMatch(JsonNode::isNumber),
                "similarity_scores is not an array of numbers");
        // Older ScyllaDB releases count the results by this array.
        require(answer.path("distances").isArray() && answer.path("distances").size() == scores.size(),
                "distances does not match similarity_scores");
        List<PrimaryKey> keys = new ArrayList<>();
        for (int row = 0; row < Math.min(limit, scores.size()); row++) {
            ByteBuffer[] partition = values(columns, table.partitionKeyColumns(), row);
            ByteBuffer[] clustering = values(columns, table.clusteringColumns(), row);
            ByteBuffer key = Clustering.make(partition).serializeAsPartitionKey();
            QueryProcessor.validateKey(key);
            keys.add(new PrimaryKey(table.partitioner.decorateKey(key),
                    clustering.length == 0 ? Clustering.EMPTY : Clustering.make(clustering)));
        }
        return keys;
    }

    SinglePartitionReadCommand read(TableMetadata table, ColumnFilter columns, long nowInSec) {
        NavigableSet<Clustering<?>> row = FBUtilities.singleton(clustering, table.comparator);
        return SinglePartitionReadCommand.create(
                table, nowInSec, partition, columns, new ClusteringIndexNamesFilter(row, false));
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

    private static InvalidRequestException invalid(String problem) {
        return invalidRequest("Pilotfish answered with invalid JSON: %s", problem);
    }
}
