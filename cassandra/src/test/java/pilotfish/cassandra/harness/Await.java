package pilotfish.cassandra.harness;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Waiting with a deadline. */
public final class Await {
    private static final long PATIENCE = TimeUnit.SECONDS.toNanos(120);

    private Await() {}

    /** Repeats the assertions until they hold, or fails with their last failure. */
    public static void until(Runnable assertions) {
        long deadline = System.nanoTime() + PATIENCE;
        while (true) {
            try {
                assertions.run();
                return;
            } catch (AssertionError e) {
                if (System.nanoTime() - deadline > 0) {
                    throw e;
                }
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
            }
        }
    }
}
