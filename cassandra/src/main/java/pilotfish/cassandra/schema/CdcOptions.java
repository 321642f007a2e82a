package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.util.Locale;
import java.util.Optional;
import org.apache.cassandra.cql3.Attributes;
import org.apache.cassandra.schema.TableMetadata;

/**
 * A table's {@code cdc = {...}} property, as it applies to the log.
 *
 * @param enabled absent unless the user said so; an index turns the log on by itself
 * @param ttl seconds that log rows live, or 0 for ever
 */
public record CdcOptions(Optional<Boolean> enabled, boolean fullDelta, Preimage preimage, boolean postimage, int ttl) {
    /** Which columns a preimage has: there is none, those that the write touches, or all. */
    public enum Preimage {
        FALSE,
        TRUE,
        FULL
    }

    private static final int DAY = 86_400;

    public static CdcOptions of(TableMetadata table) {
        Options options = TableProperty.CDC.of(table);
        options.allowOnly("enabled", "delta", "preimage", "postimage", "ttl");
        String preimage = options.choice("preimage", "false", "true", "full");
        return new CdcOptions(
                options.values().containsKey("enabled") ? Optional.of(options.flag("enabled")) : Optional.empty(),
                options.choice("delta", "full", "keys").equals("full"),
                Preimage.valueOf(preimage.toUpperCase(Locale.ROOT)),
                options.flag("postimage"),
                options.integer("ttl", 0, Attributes.MAX_TTL).orElse(DAY));
    }

    /** Whether writes to the table go to its log. */
    public static boolean isLogged(TableMetadata table) {
        return !EngineIndex.allOf(table).isEmpty() || of(table).enabled.orElse(false);
    }

    /** Whether the user asked for the log, so that readers other than the engine may depend on it. */
    public boolean hasOwnReaders() {
        return enabled.orElse(false) || postimage;
    }

    void checkFitForIndex(TableMetadata table) {
        checkTrue(enabled.orElse(true),
                "An index on %s needs CDC, which cannot be disabled: use cdc = {'enabled': true}", table);
        checkTrue(ttl == 0 || ttl >= DAY,
                "An index on %s needs a cdc 'ttl' of at least 86400 seconds, or 0", table);
        checkTrue(fullDelta || postimage,
                "An index on %s needs the cdc option 'delta': 'full' or 'postimage': true", table);
    }
}
