package pilotfish.cassandra.schema;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.ColumnSpecification;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.syntax.Translator;

/** Turns Cassandra's DESCRIBE output into CQL that creates the same schema through the plugin. */
public final class Describe {
    private static final int KEYSPACE = 0;
    private static final int TYPE = 1;
    private static final int NAME = 2;
    private static final int STATEMENT = 3;

    private Describe() {}

    public static void amend(ResultSet result) {
        List<ColumnSpecification> columns = result.metadata.names;
        if (columns.size() <= STATEMENT || !columns.get(STATEMENT).name.toString().equals("create_statement")) {
            return;
        }
        for (int i = 0; i < result.rows.size(); i++) {
            List<ByteBuffer> row = new ArrayList<>(result.rows.get(i));
            List<String> fields = row.stream().map(UTF8Type.instance::compose).toList();
            row.set(STATEMENT, UTF8Type.instance.decompose(amend(fields)));
            result.rows.set(i, row);
        }
    }

    private static String amend(List<String> fields) {
        String statement = fields.get(STATEMENT);
        for (KeyspaceMetadata keyspace : Schema.instance.distributedKeyspaces()) {
            if (!isNamed(keyspace.name, fields.get(KEYSPACE))) {
                continue;
            }
            for (TableMetadata table : keyspace.tables) {
                if (fields.get(TYPE).equals("table") && isNamed(table.name, fields.get(NAME))) {
                    return table(table, statement);
                }
                for (IndexMetadata index : EngineIndex.allOf(table)) {
                    if (fields.get(TYPE).equals("index") && isNamed(index.name, fields.get(NAME))) {
                        return StoredIndex.of(index).toCql(table) + ";";
                    }
                }
            }
        }
        return statement;
    }

    private static boolean isNamed(String name, String described) {
        return ColumnIdentifier.maybeQuote(name).equals(described);
    }

    private static String table(TableMetadata table, String statement) {
        if (LogTable.isLog(table)) {
            String commented = statement.lines().map(line -> "-- " + line).collect(Collectors.joining("\n"));
            return "-- This CDC log is created with its table's vector index or cdc option.\n" + commented;
        }
        Map<String, Map<String, String>> properties = new TreeMap<>();
        for (TableProperty property : TableProperty.values()) {
            if (table.params.extensions.containsKey(property.extension())) {
                properties.put(property.cqlName, property.of(table).values());
            }
        }
        return properties.isEmpty() ? statement : Translator.withProperties(statement, properties);
    }
}
