package pilotfish.cassandra.syntax;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;

/**
 * A statement as Cassandra's parser takes it, and the clauses that were lifted out of it.
 *
 * @param annOptions the map of {@code WITH ann_options}
 * @param properties the {@code cdc} and {@code tablets} maps of a WITH clause
 * @param index present if the statement creates one of the plugin's indexes; the text then names no column
 */
public record Translation(
        String text,
        Optional<Duration> timeout,
        Map<String, String> annOptions,
        Map<String, Map<String, String>> properties,
        Optional<IndexClause> index,
        SearchClauses search) {}
