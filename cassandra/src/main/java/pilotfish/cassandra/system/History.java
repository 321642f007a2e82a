package pilotfish.cassandra.system;

import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.TimeUUID;

/**
 * The rows of {@code system.group0_history}: one for each schema change, which includes each new stream set, and one
 * for each truncation. Like ScyllaDB's, they name no table and last an hour.
 */
public final class History {
    private static final String TRUNCATION = "Truncating table";
    private static final String SCHEMA_CHANGE = "Changing schema";
    private static final long KEPT_MILLIS = TimeUnit.HOURS.toMillis(1);
    private static final int MAX_ENTRIES = 10_000;

    private static final NavigableMap<TimeUUID, String> ENTRIES = new TreeMap<>();

    /** Tables whose truncation this node coordinates right now, and has therefore already noted. */
    private static final List<List<String>> TRUNCATING = new CopyOnWriteArrayList<>();

    private static UUID schemaVersion;

    private History() {}

    /** Adds a row if the schema has changed since the last one. */
    public static synchronized void noteSchemaVersion() {
        if (schemaVersion == null) {
            recallTruncations();
        }
        UUID current = Schema.instance.getVersion();
        if (!current.equals(schemaVersion)) {
            schemaVersion = current;
            add(SCHEMA_CHANGE);
        }
    }

    /** As on ScyllaDB, the row marks the request: the table may still be full when a reader sees it. */
    public static <T> T whileTruncating(String keyspace, String table, Supplier<T> truncation) {
        List<String> name = List.of(keyspace, table);
        noteTruncation(keyspace, table);
        TRUNCATING.add(name);
        try {
            return truncation.get();
        } finally {
            TRUNCATING.remove(name);
        }
    }

    public static synchronized void noteTruncation(String keyspace, String table) {
        if (!TRUNCATING.contains(List.of(keyspace, table))) {
            noteSchemaVersion();
            add(TRUNCATION);
        }
    }

    static synchronized Map<TimeUUID, String> entries() {
        // Changes made through another node are noticed here.
        noteSchemaVersion();
        long oldest = System.currentTimeMillis() - KEPT_MILLIS;
        while (ENTRIES.size() > 1 && ENTRIES.firstKey().unix(TimeUnit.MILLISECONDS) < oldest) {
            ENTRIES.pollFirstEntry();
        }
        return new TreeMap<>(ENTRIES);
    }

    private static void add(String description) {
        ENTRIES.put(TimeUUID.Generator.nextTimeUUID(), description);
        if (ENTRIES.size() > MAX_ENTRIES) {
            ENTRIES.pollFirstEntry();
        }
    }

    /** Cassandra remembers when each table was last truncated, so those rows outlive a restart. */
    private static void recallTruncations() {
        for (KeyspaceMetadata keyspace : Schema.instance.distributedKeyspaces()) {
            for (TableMetadata table : keyspace.tables) {
                long truncatedAt = SystemKeyspace.getTruncatedAt(table.id);
                if (truncatedAt > 0) {
                    ENTRIES.put(TimeUUID.minAtUnixMillis(truncatedAt), TRUNCATION);
                }
            }
        }
    }
}
