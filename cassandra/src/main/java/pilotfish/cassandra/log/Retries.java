package pilotfish.cassandra.log;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import org.apache.cassandra.schema.TableId;
import org.apache.cassandra.service.StorageService;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.Settings;

/**
 * ScyllaDB logs a write again when its client sends it again. A single node in that dialect does so too; replicas
 * could not tell a retry from a hint, and their logs would differ.
 */
final class Retries {
    private record Write(TableId table, long timestamp, long fingerprint) {}

    private static final Cache<Write, Integer> RECENT =
            Caffeine.newBuilder().maximumSize(4096).executor(Runnable::run).build();

    private Retries() {}

    /** Notes a write, and says how many entries it has had already. */
    static int before(TableId table, long timestamp, long fingerprint) {
        boolean counts = Dialect.SCYLLADB.isInForce() && Settings.LOCAL && !StorageService.instance.isStarting();
        return counts ? RECENT.asMap().merge(new Write(table, timestamp, fingerprint), 1, Integer::sum) - 1 : 0;
    }
}
