package pilotfish.cassandra.schema;

import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.CqlBuilder;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.TimeUUID;

/** An index of the plugin as the schema defines it. */
public record StoredIndex(
        IndexMetadata metadata, IndexKind kind, IndexColumns columns, IndexOptions options, TimeUUID version) {
    /** For this long after its creation, searches wait for an index to be built. */
    private static final long NEW_MILLIS = TimeUnit.MINUTES.toMillis(1);

    /** The table's vector and full-text indexes, by name. */
    public static List<StoredIndex> allOf(TableMetadata table) {
        return EngineIndex.allOf(table).stream().map(StoredIndex::of).toList();
    }

    /** The indexes on one column, by name. Its type decides their kind. */
    public static List<StoredIndex> on(TableMetadata table, String column) {
        return allOf(table).stream().filter(index -> index.columns.vector().equals(column)).toList();
    }

    static StoredIndex of(IndexMetadata index) {
        IndexKind kind = IndexKind.of(index).orElseThrow();
        return new StoredIndex(index, kind, IndexColumns.of(index),
                kind == IndexKind.TEXT ? TextOptions.parse(index.options) : IndexOptions.parse(index.options),
                TimeUUID.fromString(index.options.get(IndexOptions.VERSION)));
    }

    public String name() {
        return metadata.name;
    }

    public boolean isNew() {
        return System.currentTimeMillis() - version.unix(TimeUnit.MILLISECONDS) < NEW_MILLIS;
    }

    /** The statement that creates this index. */
    String toCql(TableMetadata table) {
        return toCql(ColumnIdentifier.maybeQuote(name()) + " ", table, columns);
    }

    /** The statement that creates an index with the same options on other columns. */
    public String toCqlWith(TableMetadata table, IndexColumns others) {
        return toCql("", table, others);
    }

    private String toCql(String name, TableMetadata table, IndexColumns listed) {
        CqlBuilder cql = new CqlBuilder()
                .append("CREATE CUSTOM INDEX " + name + "ON " + table + " (" + listed.toCql() + ") USING ")
                .appendWithSingleQuotes(kind.className);
        Map<String, String> typed = IndexOptions.typedByUser(metadata.options);
        if (!typed.isEmpty()) {
            cql.append(" WITH OPTIONS = ").append(typed);
        }
        return cql.toString();
    }
}
