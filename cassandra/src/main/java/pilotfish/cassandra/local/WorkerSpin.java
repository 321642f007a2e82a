package pilotfish.cassandra.local;

import java.lang.reflect.Field;
import java.util.concurrent.TimeUnit;

/**
 * After each task, Cassandra's workers spin for 10 ms in case another comes. That suits a server, but it lets a
 * reader that polls the log keep half a core of a laptop busy.
 */
final class WorkerSpin {
    private static final long NANOS = TimeUnit.MICROSECONDS.toNanos(200);

    private WorkerSpin() {}

    /** The interval is a constant, which only {@code Unsafe} can write, and only before the workers first run. */
    static void shorten() throws ReflectiveOperationException {
        Field interval =
                Class.forName("org.apache.cassandra.concurrent.SEPWorker").getDeclaredField("stopCheckInterval");
        // Naming the class in source would draw a compiler warning that cannot be suppressed.
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Object unsafe = instance.get(null);
        Object base = type.getMethod("staticFieldBase", Field.class).invoke(unsafe, interval);
        Object offset = type.getMethod("staticFieldOffset", Field.class).invoke(unsafe, interval);
        type.getMethod("putLong", Object.class, long.class, long.class).invoke(unsafe, base, offset, NANOS);
    }
}
