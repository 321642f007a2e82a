package pilotfish.cassandra.engine;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.collect.Streams;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import javax.net.ssl.HttpsURLConnection;
import org.apache.cassandra.concurrent.ExecutorFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import pilotfish.cassandra.Settings;

/** One engine address. Once it fails it gets no queries until a probe finds it serving. */
final class Engine {
    /** The engine did not answer in time. That may be the query's fault, so a probe decides. */
    static final class DeadlineException extends IOException {
        private static final long serialVersionUID = 1;

        @Override
        public String toString() {
            return "it does not answer";
        }
    }

    private record Extensions(List<String> names, long readAtNanos) {}

    static final ScheduledExecutorService BACKGROUND =
            ExecutorFactory.Global.executorFactory().scheduled(false, "PilotfishProbe");

    static final int MAX_REPLY_BYTES = 64 << 20;

    private static final Logger LOGGER = LoggerFactory.getLogger(Engine.class);
    private static final String STATUS = "/api/v1/status";
    private static final long FIRST_PROBE_MS = 100;

    /** For how long its list of extensions is trusted. An older release can take its place between two searches. */
    private static final long EXTENSIONS_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final URI uri;
    private final TlsSockets tls;
    private final Credentials credentials;
    private final Channels channels;
    private final AtomicReference<String> failure = new AtomicReference<>();
    private final AtomicBoolean suspected = new AtomicBoolean();
    private final Set<String> knownVersions = Collections.newSetFromMap(
            Caffeine.newBuilder().maximumSize(1024).<String, Boolean>build().asMap());
    private volatile Extensions extensions = new Extensions(List.of(), 0);
    private volatile boolean retired;

    Engine(URI uri, TlsSockets tls, Credentials credentials) {
        this.uri = uri;
        this.tls = tls;
        this.credentials = credentials;
        this.channels = new Channels(uri, tls, credentials);
    }

    /** Ends the probing of an address that its name no longer has. */
    void retire() {
        retired = true;
        channels.close();
    }

    boolean isUp() {
        return failure.get() == null;
    }

    void markDown(String reason) {
        if (failure.getAndSet(reason) == null) {
            LOGGER.warn("Pilotfish at {} is down: {}", uri, reason);
            // What the probe finds serving may be another process behind the same address.
            channels.retire();
            probeAfter(FIRST_PROBE_MS);
        }
    }

    /** A frozen process or a dead host refuses nothing. Left alone, it would hold a thread for every search. */
    void suspect() {
        if (suspected.compareAndSet(false, true)) {
            BACKGROUND.execute(() -> {
                try {
                    call(STATUS, null, Settings.UNREACHABLE_DETECTION_MS);
                } catch (IOException e) {
                    markDown(e.toString());
                    channels.fail(e.toString());
                } finally {
                    suspected.set(false);
                }
            });
        }
    }

    private void probeAfter(long millis) {
        BACKGROUND.schedule(() -> {
            if (probe()) {
                LOGGER.info("Pilotfish at {} is serving", uri);
                failure.set(null);
            } else if (!retired) {
                probeAfter(Math.min(2 * millis, 2L * Settings.UNREACHABLE_DETECTION_MS));
            }
        }, millis, TimeUnit.MILLISECONDS);
    }

    private boolean probe() {
        try {
            Reply reply = call(STATUS, null, Settings.UNREACHABLE_DETECTION_MS);
            failure.set("its status is " + reply.message());
            return reply.isServing();
        } catch (IOException | RuntimeException e) {
            failure.set(e.toString());
            return false;
        }
    }

    /**
     * Whether the engine still holds a dropped index under this one's name. A search names no version, so that index
     * would answer it. The engine's report to its peers is the one place that shows versions.
     */
    boolean holdsPredecessor(String keyspace, String index, String version, int timeoutMillis) throws IOException {
        if (knownVersions.contains(version)) {
            return false;
        }
        for (JsonNode held : call("/api/v1/shard", null, timeoutMillis).json().path("indexes")) {
            if (held.path("keyspace").asText().equals(keyspace) && held.path("index").asText().equals(index)) {
                if (!held.path("version").asText().contains(version)) {
                    return true;
                }
                knownVersions.add(version);
            }
        }
        return false;
    }

    /** Whether {@code /api/v1/info} lists an extension. */
    boolean offers(String extension, int timeoutMillis) throws IOException {
        Extensions known = extensions;
        if (known.names.contains(extension) && System.nanoTime() - known.readAtNanos < EXTENSIONS_NANOS) {
            return true;
        }
        JsonNode listed = call("/api/v1/info", null, timeoutMillis).json().path("extensions");
        known = new Extensions(Streams.stream(listed).map(JsonNode::asText).toList(), System.nanoTime());
        extensions = known;
        return known.names.contains(extension);
    }

    /** Searches on a channel, if the engine opens one. */
    Optional<Reply> search(Search search, long deadlineNanos) throws IOException {
        return channels.search(search, deadlineNanos);
    }

    /** Sends a POST, or a GET if there is no body, on a kept-alive connection. */
    Reply call(String path, byte[] body, int timeoutMillis) throws IOException {
        HttpURLConnection http = (HttpURLConnection) uri.resolve(path).toURL().openConnection(Proxy.NO_PROXY);
        if (http instanceof HttpsURLConnection https) {
            https.setSSLSocketFactory(tls);
        }
        http.setInstanceFollowRedirects(false);
        http.setConnectTimeout(Math.min(timeoutMillis, Settings.UNREACHABLE_DETECTION_MS));
        http.setReadTimeout(timeoutMillis);
        credentials.authorization().ifPresent(value -> http.setRequestProperty("Authorization", value));
        if (body != null) {
            http.setDoOutput(true);
            http.setRequestProperty("Content-Type", "application/json");
        }
        boolean connected = false;
        try {
            http.connect();
            connected = true;
            if (body != null) {
                http.getOutputStream().write(body);
            }
            return read(http);
        } catch (SocketTimeoutException e) {
            http.disconnect();
            // One impatient query must not take the engine away from all the others.
            throw connected || timeoutMillis < Settings.UNREACHABLE_DETECTION_MS ? new DeadlineException() : e;
        } catch (UncheckedIOException e) {
            throw e.getCause();
        }
    }

    private Reply read(HttpURLConnection http) throws IOException {
        int status = http.getResponseCode();
        try (InputStream in = status < 400 ? http.getInputStream() : http.getErrorStream()) {
            byte[] body = in == null ? new byte[0] : in.readNBytes(MAX_REPLY_BYTES);
            // The JDK does not report a body that ends early, as when the engine is killed.
            if (body.length < Math.min(http.getContentLengthLong(), MAX_REPLY_BYTES)) {
                throw new EOFException("the connection closed in the middle of an answer");
            }
            return new Reply(uri, status, body, false);
        }
    }

    @Override
    public String toString() {
        return uri + " (" + Objects.requireNonNullElse(failure.get(), "just back") + ")";
    }
}
