package pilotfish.cassandra;

import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A release of ScyllaDB, whose coordinator the {@code scylladb} dialect imitates. */
public record Release(int year, int minor, int patch) {
    /** What only some releases do. */
    public enum Feature {
        GRANT_COVERS_LOG("2025.4.2"),
        GRANT_COVERS_STREAMS("2025.4.3"),
        /** WHERE, filtering columns, local indexes and quantization. */
        FILTERS("2026.1.0"),
        ERROR_TEXT("2026.1.2"),
        /** Before it, the coordinator filters again, also on columns that it has not fetched. */
        WHERE_LEFT_TO_ENGINE("2026.1.7", "2026.2.2"),
        FAILOVER_ON_503("2026.1.10", "2026.2.3"),
        SECOND_GLOBAL_INDEX("2026.2.0"),
        SAI_AS_VECTOR_INDEX("2026.2.0"),
        FULL_TEXT("2026.3.0"),
        LOCAL_INDEX_ON_ANY_COLUMN("2026.3.0");

        /** The first release that has it, in each branch that got it later than its start. */
        private final String[] since;

        Feature(String... since) {
            this.since = since;
        }

        /** Whether the plugin is imitating a release that lacks it. */
        public boolean isMissing() {
            return Dialect.SCYLLADB.isInForce() && !Settings.RELEASE.has(this);
        }
    }

    static final String NEWEST = "2026.3.0";

    private static final Pattern FORM = Pattern.compile("(20\\d\\d)\\.(\\d)\\.(\\d{1,3})");

    static Optional<Release> parse(String text) {
        Matcher parts = FORM.matcher(text);
        return parts.matches()
                ? Optional.of(new Release(Integer.parseInt(parts.group(1)), Integer.parseInt(parts.group(2)),
                        Integer.parseInt(parts.group(3))))
                : Optional.empty();
    }

    boolean has(Feature feature) {
        boolean has = false;
        for (String text : feature.since) {
            Release first = parse(text).orElseThrow();
            if (branch() >= first.branch()) {
                has = branch() > first.branch() || patch >= first.patch;
            }
        }
        return has;
    }

    private int branch() {
        return 10 * year + minor;
    }

    @Override
    public String toString() {
        return year + "." + minor + "." + patch;
    }
}
