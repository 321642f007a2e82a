package pilotfish.cassandra.schema;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.TreeMap;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.log.LogTable;

/** ScyllaDB's table properties. Each is kept as a JSON object among the table's extensions. */
enum TableProperty {
    CDC("cdc"),
    ROW_TTL(TtlColumn.PROPERTY),
    TABLETS("tablets");

    final String cqlName;

    TableProperty(String cqlName) {
        this.cqlName = cqlName;
    }

    String extension() {
        return "pilotfish." + cqlName;
    }

    Options of(TableMetadata table) {
        Map<String, String> values = new TreeMap<>();
        ByteBuffer stored = table.params.extensions.get(extension());
        if (stored != null) {
            Json.forEachMember(Json.readStored(UTF8Type.instance.compose(stored)),
                    (name, value) -> values.put(name, value.asText()));
        }
        return new Options(cqlName, values);
    }

    TableMetadata set(TableMetadata table, Map<String, String> values) {
        ObjectNode json = Json.NODES.objectNode();
        new TreeMap<>(values).forEach(json::put);
        return LogTable.withExtension(table, extension(), UTF8Type.instance.decompose(json.toString()));
    }

    /** The number of streams that the table asks for, which is its {@code min_tablet_count}. */
    static int streamCount(TableMetadata table) {
        Options options = TABLETS.of(table);
        // The others size ScyllaDB's tablets from the hardware and the data, and mean nothing here.
        options.allowOnly("min_tablet_count", "min_per_shard_tablet_count", "expected_data_size_in_gb");
        int count = options.integer("min_tablet_count", 0, Settings.MAX_STREAMS).orElse(0);
        return count == 0 ? Settings.STREAMS : count;
    }
}
