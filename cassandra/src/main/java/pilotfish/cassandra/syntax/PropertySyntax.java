package pilotfish.cassandra.syntax;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.cql3.CqlBuilder;
import org.apache.cassandra.exceptions.SyntaxException;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.schema.TtlColumn;

/** The {@code cdc = {...}} and {@code tablets = {...}} properties of tables and keyspaces, and a TTL column. */
final class PropertySyntax {
    private PropertySyntax() {}

    static Map<String, Map<String, String>> lift(Tokens tokens) {
        int last = tokens.size() - 1;
        boolean takesTtl = Dialect.SCYLLADB.isInForce();
        boolean followsName = last == 4 || (last == 6 && tokens.at(3, "."));
        if (takesTtl && tokens.at(0, "alter", "table") && followsName && tokens.at(last - 1, "ttl")) {
            Map<String, String> column =
                    tokens.at(last, "null") ? Map.of() : Map.of(TtlColumn.OPTION, tokens.get(last).value());
            tokens.replace(last - 1, last + 1, "WITH extensions = {}");
            return Map.of(TtlColumn.PROPERTY, column);
        }
        boolean keyspace = tokens.at(1, "keyspace") || tokens.at(1, "schema");
        int with = tokens.find(0, "with");
        if (with < 0 || !(keyspace || tokens.at(1, "table") || tokens.at(1, "columnfamily"))) {
            return Map.of();
        }
        Map<String, Map<String, String>> lifted = new HashMap<>();
        List<String> kept = new ArrayList<>();
        for (Tokens.Span property : tokens.split(new Tokens.Span(with + 1, tokens.size()), "and")) {
            String name = tokens.get(property.from()).value();
            boolean ours = name.equals("tablets")
                    || (!keyspace && (name.equals("cdc") || (takesTtl && name.equals(TtlColumn.PROPERTY))));
            if (!ours || !isMap(tokens, property)) {
                kept.add(tokens.text(property));
            } else if (lifted.put(name, map(tokens, property.from() + 2)) != null) {
                throw new SyntaxException("Multiple definitions for property '" + name + "'");
            }
        }
        if (!lifted.isEmpty()) {
            // WITH needs a property, and these two change nothing.
            String nothing = keyspace ? "replication = {}" : "extensions = {}";
            tokens.replace(with + 1, tokens.size(), kept.isEmpty() ? nothing : String.join(" AND ", kept));
        }
        return lifted;
    }

    /** The properties take the place of the extensions that store them, and of Cassandra's own {@code cdc = false}. */
    static void restore(Tokens tokens, Map<String, Map<String, String>> properties) {
        int with = tokens.find(0, "with");
        List<String> printed = new ArrayList<>();
        for (Tokens.Span property : tokens.split(new Tokens.Span(with + 1, tokens.size()), "and")) {
            boolean replaced = tokens.at(property.from(), "extensions")
                    || (tokens.at(property.from(), "cdc", "=", "false") && properties.containsKey("cdc"));
            if (!replaced) {
                printed.add(tokens.text(property));
            }
        }
        properties.forEach((name, values) -> printed.add(name + " = " + new CqlBuilder().append(values)));
        tokens.replace(with + 1, tokens.size(), String.join("\n    AND ", printed));
    }

    private static boolean isMap(Tokens tokens, Tokens.Span property) {
        return tokens.at(property.from() + 1, "=", "{")
                && tokens.after(property.from() + 2) == property.to()
                && tokens.at(property.to() - 1, "}");
    }

    /** The literal map whose brace opens at {@code open}. Its values may be quoted or bare. */
    static Map<String, String> map(Tokens tokens, int open) {
        Map<String, String> map = new HashMap<>();
        for (Tokens.Span entry : tokens.items(open)) {
            Token key = tokens.get(entry.from());
            if (entry.size() < 3 || key.kind() != Token.Kind.STRING || !tokens.at(entry.from() + 1, ":")) {
                throw new SyntaxException("Expected 'name': value, found " + tokens.text(entry));
            }
            Tokens.Span value = new Tokens.Span(entry.from() + 2, entry.to());
            map.put(key.value(), value.size() == 1 ? tokens.get(value.from()).value() : tokens.text(value));
        }
        return map;
    }
}
