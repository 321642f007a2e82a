package pilotfish.cassandra.search;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.transport.Dispatcher;

/** When a search must stop waiting for the engine, and when it must stop reading rows, by {@code System.nanoTime}. */
record Deadline(long forEngine, long forReads) {
    /** While SAI stands by, an engine gets this long, so that SAI still answers within a driver's usual timeout. */
    private static final long BESIDE_SAI_NANOS = TimeUnit.SECONDS.toNanos(1);

    /** @param timeout that of {@code USING TIMEOUT} */
    static Deadline of(Dispatcher.RequestTime time, Optional<Duration> timeout, boolean saiStandsBy) {
        long engine = timeout.map(Duration::toNanos).orElseGet(() -> saiStandsBy
                ? BESIDE_SAI_NANOS
                : DatabaseDescriptor.getReadRpcTimeout(TimeUnit.NANOSECONDS));
        long reads = Math.max(engine, DatabaseDescriptor.getRangeRpcTimeout(TimeUnit.NANOSECONDS));
        return new Deadline(time.startedAtNanos() + engine, time.startedAtNanos() + reads);
    }

    boolean allowsReads() {
        return forReads - System.nanoTime() > 0;
    }
}
