package pilotfish.cassandra.local;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.cassandra.auth.CassandraRoleManager;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.db.commitlog.CommitLog;
import org.apache.cassandra.service.CassandraDaemon;
import pilotfish.cassandra.Handler;
import pilotfish.cassandra.log.CaptureHook;

/**
 * Runs Cassandra for as long as the parent process holds this one's standard input open.
 *
 * <p>A byte on standard input asks for an orderly stop. The end of input means that the parent is gone.
 */
public final class LocalNode {
    /** The parent waits for this line on standard output. */
    private static final String READY = "pilotfish: ready";

    private static final long LAST_SYNC_MS = 1000;

    private static volatile boolean started;

    private LocalNode() {}

    public static void main(String[] args) throws InterruptedException, ReflectiveOperationException {
        System.getProperties().putIfAbsent("pilotfish.local", "true");
        System.setProperty("cassandra.custom_query_handler_class", Handler.class.getName());
        System.setProperty("cassandra.storage_hook", CaptureHook.class.getName());
        inBackground(LocalNode::watchParent);
        WorkerSpin.shorten();
        CassandraDaemon.main(args);
        // The first login is created in the background.
        while (DatabaseDescriptor.getAuthenticator().requireAuthentication()
                && !CassandraRoleManager.hasExistingRoles()) {
            Thread.sleep(20);
        }
        started = true;
        System.out.println(READY);
    }

    private static void watchParent() {
        try {
            while (System.in.read() >= 0) {
                inBackground(() -> System.exit(0));
            }
            if (started) {
                inBackground(LocalNode::syncCommitLog).join(LAST_SYNC_MS);
            }
        } catch (IOException | InterruptedException e) {
            System.err.println("Lost the parent process: " + e);
        }
        Runtime.getRuntime().halt(1);
    }

    /** Keeps the writes that were acknowledged since the last periodic sync. */
    private static void syncCommitLog() {
        try {
            CommitLog.instance.sync(true);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static Thread inBackground(Runnable task) {
        Thread thread = new Thread(task, "PilotfishParent");
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
