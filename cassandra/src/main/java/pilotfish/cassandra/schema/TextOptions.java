package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.collect.Streams;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.json.Json;

/** The options of a full-text index, which the engine reads, and DataStax's way to give its analyzer. */
public final class TextOptions {
    public static final String INDEX_ANALYZER = "index_analyzer";
    static final String ANALYZER = "analyzer";

    private static final List<String> LANGUAGES =
            List.of("english", "german", "french", "spanish", "italian", "portuguese", "russian");

    private TextOptions() {}

    /** Reads the options of a stored index, or refuses them. */
    static IndexOptions parse(Map<String, String> stored) {
        Options options = new Options(IndexKind.TEXT.toString(), IndexOptions.typedByUser(stored));
        if (Dialect.SCYLLADB.isInForce() && !stored.containsKey(IndexOptions.VERSION)) {
            options.allowOnly(ANALYZER, "positions");
        } else {
            options.allowOnly(ANALYZER, "positions", "fresh", IndexOptions.LIKE_SAI, INDEX_ANALYZER);
        }
        analyzer(stored);
        options.flag("positions");
        return new IndexOptions(IndexOptions.BM25, "f32", 1, false, IndexOptions.isFresh(options),
                options.flag(IndexOptions.LIKE_SAI));
    }

    /** The engine's analyzer that the options ask for. */
    static String analyzer(Map<String, String> stored) {
        String given = stored.get(INDEX_ANALYZER);
        if (given == null) {
            return new Options(IndexKind.TEXT.toString(), stored).choice(ANALYZER,
                    Stream.concat(Stream.of("standard", "simple", "whitespace"), LANGUAGES.stream())
                            .toArray(String[]::new));
        }
        checkFalse(stored.containsKey(ANALYZER), "Give either '%s' or '%s', not both", ANALYZER, INDEX_ANALYZER);
        String lowered = given.strip().toLowerCase(Locale.ROOT);
        return (lowered.startsWith("{") ? nearestToPipeline(lowered) : nearestToName(lowered))
                .orElseThrow(() -> invalidRequest("Pilotfish has no analyzer like the '%s' %s. It takes standard, "
                        + "simple, whitespace, %s, or the standard tokenizer with the filters lowercase, stop and "
                        + "porterstem", INDEX_ANALYZER, given, String.join(", ", LANGUAGES)));
    }

    /** Lucene's standard analyzer keeps stop words, which the engine's drops. */
    private static Optional<String> nearestToName(String name) {
        return switch (name) {
            case "standard", "simple" -> Optional.of("simple");
            case "whitespace" -> Optional.of(name);
            default -> Optional.of(name).filter(LANGUAGES::contains);
        };
    }

    private static Optional<String> nearestToPipeline(String json) {
        JsonNode pipeline;
        try {
            pipeline = Json.MAPPER.readTree(json);
        } catch (JsonProcessingException e) {
            return Optional.empty();
        }
        String tokenizer = pipeline.path("tokenizer").path("name").asText();
        Set<String> filters = Streams.stream(pipeline.path("filters")).map(filter -> filter.path("name").asText())
                .collect(Collectors.toSet());
        if (!pipeline.path("charfilters").isEmpty()
                || pipeline.findValues("args").stream().anyMatch(arguments -> !arguments.isEmpty())) {
            return Optional.empty();
        }
        if (tokenizer.equals("whitespace") && filters.isEmpty()) {
            return Optional.of(tokenizer);
        }
        if (!tokenizer.equals("standard") || !Set.of("lowercase", "stop", "porterstem").containsAll(filters)) {
            return Optional.empty();
        }
        return Optional.of(
                filters.contains("porterstem") ? "english" : filters.contains("stop") ? "standard" : "simple");
    }
}
