package org.apache.cassandra.transport;

/** The pool that runs clients' statements. It lives in Cassandra's package because the pool is package-private. */
public final class RequestThreads {
    private RequestThreads() {}

    public static int limit() {
        return Dispatcher.requestExecutor.getMaximumPoolSize();
    }

    public static void setLimit(int threads) {
        Dispatcher.requestExecutor.setMaximumPoolSize(threads);
    }
}
