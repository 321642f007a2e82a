package pilotfish.cassandra.syntax;

import java.util.Map;
import org.apache.cassandra.exceptions.SyntaxException;
import org.apache.cassandra.index.sai.virtual.ColumnIndexesSystemView;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.system.SystemTables;

/** Additions to SELECT: ScyllaDB's system tables and {@code BYPASS CACHE}, and DataStax's {@code WITH ann_options}. */
final class SelectSyntax {
    private SelectSyntax() {}

    static void rewrite(Tokens tokens) {
        int from = tokens.find(0, "from");
        if (from < 0) {
            return;
        }
        if (readsSystemTable(tokens, from + 1)) {
            tokens.replace(from + 1, from + 2, SystemTables.KEYSPACE);
        }
        int bypass = tokens.find(from + 2, "bypass", "cache");
        if (bypass >= 0) {
            tokens.replace(bypass, bypass + 2, "");
        }
    }

    static Map<String, String> liftAnnOptions(Tokens tokens) {
        int with = tokens.find(0, "with", "ann_options", "=");
        if (with < 0 || Dialect.SCYLLADB.isInForce()) {
            return Map.of();
        }
        int end = tokens.after(with + 3);
        if (!tokens.at(with + 3, "{") || !tokens.at(end - 1, "}")) {
            throw new SyntaxException("ann_options takes a literal map, such as {'ef': 200, 'fresh': true}");
        }
        tokens.replace(with, end, "");
        return PropertySyntax.map(tokens, with + 3);
    }

    private static boolean readsSystemTable(Tokens tokens, int name) {
        if (!tokens.get(name).isName() || !tokens.at(name + 1, ".")) {
            return false;
        }
        String table = tokens.get(name + 2).value();
        return switch (tokens.get(name).value()) {
            case "system" -> SystemTables.OF_SCYLLADB.contains(table);
            // A driver that could list the keyspaces as tablet-based would wait for routing hints that Cassandra
            // never sends. CDC readers ask about one keyspace, so only that form is answered.
            case "system_schema" -> table.equals("scylla_keyspaces") && tokens.find(name, "keyspace_name", "=") >= 0;
            case "system_views" -> table.equals(ColumnIndexesSystemView.NAME) && Dialect.CASSANDRA.isInForce();
            default -> false;
        };
    }
}
