package pilotfish.cassandra;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.cassandra.exceptions.ConfigurationException;

/** The releases of Cassandra whose internals the plugin fits. */
final class Versions {
    private static final int OLDEST_PATCH = 4;
    private static final int NEWEST_PATCH = 9;
    private static final Pattern RELEASE = Pattern.compile("5\\.0\\.(\\d{1,4})([-+.].*)?");

    private Versions() {}

    /** On another release a hook could fail in the middle of a write, so the node does not start. */
    static void check(String release) {
        Matcher parts = RELEASE.matcher(release);
        int patch = parts.matches() ? Integer.parseInt(parts.group(1)) : -1;
        if (patch < OLDEST_PATCH || patch > NEWEST_PATCH) {
            throw new ConfigurationException(("The Pilotfish plugin supports Cassandra 5.0.%d to 5.0.%d, but this is "
                    + "%s. Use a supported release, or try this one with -Dpilotfish.check_version=false")
                    .formatted(OLDEST_PATCH, NEWEST_PATCH, release), false);
        }
    }
}
