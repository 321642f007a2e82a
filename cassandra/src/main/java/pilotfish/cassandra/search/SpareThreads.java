package pilotfish.cassandra.search;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.apache.cassandra.exceptions.OverloadedException;
import org.apache.cassandra.transport.RequestThreads;
import pilotfish.cassandra.SearchMetrics;

/**
 * Makes up for the request threads that wait for an engine. Otherwise searches could hold them all, and stall every
 * other statement, among them the reads of the log that a fresh search is waiting for.
 */
final class SpareThreads {
    /** Cassandra logs each resizing of its pool, so threads are added in steps and taken away all at once. */
    private static final int STEP = 32;

    private static final int MAX_WAITING = 1024;

    private static final AtomicInteger WAITING = new AtomicInteger();
    private static volatile int added;

    private SpareThreads() {}

    static <T> T whileWaiting(Supplier<T> wait) {
        int waiting = WAITING.incrementAndGet();
        try {
            if (waiting > MAX_WAITING) {
                SearchMetrics.OVERLOADS.inc();
                throw new OverloadedException(
                        MAX_WAITING + " searches are already waiting for Pilotfish on this node; try again shortly");
            }
            if (isShort(waiting)) {
                resize();
            }
            long began = System.nanoTime();
            try {
                return wait.get();
            } finally {
                SearchMetrics.ENGINE_LATENCY.update(System.nanoTime() - began, TimeUnit.NANOSECONDS);
            }
        } finally {
            if (WAITING.decrementAndGet() == 0 && added > 0) {
                resize();
            }
        }
    }

    /** Searches may hold half of the threads that the node was given. */
    private static boolean isShort(int waiting) {
        return waiting - added > (RequestThreads.limit() - added) / 2;
    }

    private static synchronized void resize() {
        int waiting = WAITING.get();
        int change = waiting == 0 ? -added : isShort(waiting) ? STEP : 0;
        RequestThreads.setLimit(RequestThreads.limit() + change);
        added += change;
    }
}
