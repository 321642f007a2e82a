package pilotfish.cassandra.log;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.StorageService;

/** When each table was last written. An engine that has read its log since can answer fresh searches at once. */
public final class LastWrites {
    /** A table that is not known counts as written just now. */
    private static final LoadingCache<TableId, AtomicLong> NANOS =
            Caffeine.newBuilder().maximumSize(4096).build(table -> new AtomicLong(System.nanoTime()));

    private LastWrites() {}

    /** To be called once the log rows can be read, and before the write is acknowledged. */
    static void note(TableId table) {
        NANOS.get(table).accumulateAndGet(System.nanoTime(), (last, now) -> now - last > 0 ? now : last);
    }

    /** For how long the table is known to have had no write. A node sees them all only if it is alone in its ring. */
    public static Duration quietTime(TableId table) {
        if (StorageService.instance.getTokenMetadata().getSizeOfAllEndpoints() != 1) {
            note(table);
            return Duration.ZERO;
        }
        long last = NANOS.get(table).get();
        return Duration.ofNanos(System.nanoTime() - last);
    }
}
