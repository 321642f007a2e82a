package pilotfish.cassandra;

import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.ConfigurationException;

/** The plugin's settings: system properties that start with {@code pilotfish.}, read once. */
public final class Settings {
    /** Finding ids for n streams takes about n * n hashes. */
    public static final int MAX_STREAMS = 1024;

    /** The greatest {@code limit} that an engine takes. */
    public static final int MAX_ENGINE_LIMIT = 100_000;

    public static final Dialect DIALECT = dialect();
    public static final Release RELEASE = release();
    public static final int MAX_CANDIDATES = (int) number("max_candidates", 10_000, 1, MAX_ENGINE_LIMIT);
    public static final List<URI> PRIMARY_URIS = uris("primary_uri");
    public static final List<URI> SECONDARY_URIS = uris("secondary_uri");
    public static final Optional<Path> ENGINES_FILE = text("engines_file").map(Path::of);
    public static final Optional<Path> TRUSTSTORE = text("truststore").map(Path::of);
    public static final Optional<Path> KEYSTORE = text("keystore").map(Path::of);
    public static final Optional<Path> TOKEN_FILE = text("token_file").map(Path::of);
    public static final int CHANNELS = (int) number("channels", defaultChannels(), 0, 256);
    public static final int UNREACHABLE_DETECTION_MS = (int) number("unreachable_detection_ms", 3_000, 1, 600_000);
    public static final int STREAMS = (int) number("streams", defaultStreams(), 1, MAX_STREAMS);
    public static final long STREAM_SET_DELAY_MS = number("stream_set_delay_ms", 65_000, 0, 86_400_000);
    public static final long FIRST_STREAM_SET_AGE_MS = number("first_stream_set_age_ms", 5_000, 0, Long.MAX_VALUE);
    public static final boolean SAI_AS_VECTOR_INDEX = flag("sai_as_vector_index", false);
    public static final boolean PROTECT_INDEXED_COLUMNS = flag("protect_indexed_columns", true);
    public static final boolean CHECK_VERSION = flag("check_version", true);

    /** Whether this is a single development node, as {@code LocalNode} starts it. */
    public static final boolean LOCAL = flag("local", false);

    private Settings() {}

    /** Does nothing but load the class, so that a bad setting stops the node as it starts. */
    static void load() {}

    private static Optional<String> text(String name) {
        return Optional.ofNullable(System.getProperty("pilotfish." + name))
                .map(String::strip)
                .filter(value -> !value.isEmpty());
    }

    /** An engine searches on one core for each channel, and that feeds about four of Cassandra's. */
    private static int defaultChannels() {
        return (Runtime.getRuntime().availableProcessors() + 3) / 4;
    }

    /** ScyllaDB gives a new table about this many tablets on three nodes of 16 shards. */
    private static int defaultStreams() {
        return DIALECT == Dialect.SCYLLADB ? 256 : 16;
    }

    private static Release release() {
        String value = text("scylladb_release").orElse(Release.NEWEST);
        return Release.parse(value).orElseThrow(() -> invalid("scylladb_release", "a release like 2026.1.0", value));
    }

    private static Dialect dialect() {
        String value = text("dialect").orElse("cassandra");
        return Stream.of(Dialect.values())
                .filter(dialect -> dialect.name().equalsIgnoreCase(value))
                .findFirst()
                .orElseThrow(() -> invalid("dialect", "cassandra or scylladb", value));
    }

    private static boolean flag(String name, boolean fallback) {
        String value = text(name).orElse(Boolean.toString(fallback));
        if (!value.equalsIgnoreCase("true") && !value.equalsIgnoreCase("false")) {
            throw invalid(name, "true or false", value);
        }
        return Boolean.parseBoolean(value);
    }

    private static long number(String name, long fallback, long min, long max) {
        String value = text(name).orElse(Long.toString(fallback));
        if (!value.matches("\\d{1,18}") || Long.parseLong(value) < min || Long.parseLong(value) > max) {
            throw invalid(name, "a whole number from " + min + " to " + max, value);
        }
        return Long.parseLong(value);
    }

    private static List<URI> uris(String name) {
        return uris("-Dpilotfish." + name, text(name).orElse(""));
    }

    /** Reads a list of engines. The error names {@code source} as the place where it was written. */
    public static List<URI> uris(String source, String list) {
        return list.isBlank() ? List.of() : Stream.of(list.split(",")).map(uri -> uri(source, uri)).toList();
    }

    private static URI uri(String source, String text) {
        String expected = "a comma-separated list of http(s)://host:port";
        try {
            URI uri = new URI(text.strip());
            if (uri.getPort() < 1 || uri.getPort() > 65_535 || !uri.toString().matches("https?://[^/?#@]+/?")) {
                throw invalidAt(source, expected, text);
            }
            return uri;
        } catch (URISyntaxException e) {
            throw invalidAt(source, expected, text);
        }
    }

    private static ConfigurationException invalid(String name, String expected, String value) {
        return invalidAt("-Dpilotfish." + name, expected, value);
    }

    private static ConfigurationException invalidAt(String source, String expected, String value) {
        return new ConfigurationException(source + " must be " + expected + ", not '" + value + "'");
    }
}
