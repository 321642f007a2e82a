package pilotfish.cassandra.syntax;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.system.Grants;

/** Translates one statement. Whatever it does not recognise is left for Cassandra's parser to judge. */
public final class Translator {
    private Translator() {}

    /** @param isOurs decides whether an index belongs to the plugin */
    public static Translation translate(String query, Predicate<IndexClause> isOurs) {
        Tokens tokens = new Tokens(query);
        Optional<Duration> timeout = Optional.empty();
        Map<String, Map<String, String>> properties = Map.of();
        Map<String, String> annOptions = Map.of();
        Optional<IndexClause> index = Optional.empty();
        SearchClauses search = SearchClauses.NONE;
        if (tokens.at(0, "create", "index") || tokens.at(0, "create", "custom", "index")) {
            index = IndexSyntax.lift(tokens, isOurs);
        } else if (tokens.at(0, "create") || tokens.at(0, "alter")) {
            properties = PropertySyntax.lift(tokens);
        } else if (tokens.at(2, "on", "all", "keyspaces") && Dialect.SCYLLADB.isInForce()
                && Grants.INDEXING.values().stream().anyMatch(tokens.get(1)::is)
                && (tokens.at(0, "grant") || tokens.at(0, "revoke"))) {
            tokens.replace(1, 5, "SELECT ON system." + tokens.get(1).value());
        } else {
            timeout = TimeoutSyntax.lift(tokens);
            if (tokens.at(0, "select")) {
                SelectSyntax.rewrite(tokens);
                annOptions = SelectSyntax.liftAnnOptions(tokens);
                search = SearchSyntax.lift(tokens);
            }
        }
        return new Translation(tokens.edited(), timeout, annOptions, properties, index, search);
    }

    /** The other way: puts ScyllaDB's properties into a CREATE TABLE that Cassandra printed. */
    public static String withProperties(String createTable, Map<String, Map<String, String>> properties) {
        Tokens tokens = new Tokens(createTable);
        PropertySyntax.restore(tokens, properties);
        return tokens.edited();
    }
}
