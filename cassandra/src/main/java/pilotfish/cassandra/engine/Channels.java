package pilotfish.cassandra.engine;

import java.io.IOException;
import java.net.URI;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import pilotfish.cassandra.Settings;

/** The few channels to one engine. Each is opened when a search first needs it. */
final class Channels {
    /** The engine did not answer a probe either, so another connection would not help. */
    private static final class Silence extends IOException {
        private static final long serialVersionUID = 1;

        Silence(String reason) {
            super(reason);
        }
    }

    /** How long an older engine, or a proxy that passes no upgrade on, is left unasked. */
    private static final long REFUSAL_NANOS = TimeUnit.SECONDS.toNanos(10);

    private final URI uri;
    private final TlsSockets tls;
    private final Credentials credentials;
    private final AtomicReferenceArray<Channel> channels = new AtomicReferenceArray<>(Settings.CHANNELS);
    private volatile long refusedUntilNanos = System.nanoTime();
    private boolean isClosed;

    Channels(URI uri, TlsSockets tls, Credentials credentials) {
        this.uri = uri;
        this.tls = tls;
        this.credentials = credentials;
    }

    /** The engine's reply, unless the search must be sent as JSON. */
    Optional<Reply> search(Search search, long deadlineNanos) throws IOException {
        if (channels.length() == 0 || refusedUntilNanos - System.nanoTime() > 0) {
            return Optional.empty();
        }
        int slot = ThreadLocalRandom.current().nextInt(channels.length());
        Channel known = channels.get(slot);
        if (known != null && known.isUsable() && known.isAnswered()) {
            try {
                return search(known, search, deadlineNanos);
            } catch (Engine.DeadlineException | Silence e) {
                throw e;
            } catch (IOException e) {
                // The end of an old connection says little about the engine. A new one decides.
                known.retire();
            }
        }
        Optional<Channel> opened = open(slot);
        return opened.isEmpty() ? Optional.empty() : search(opened.get(), search, deadlineNanos);
    }

    private Optional<Reply> search(Channel channel, Search search, long deadlineNanos) throws IOException {
        if (channel.awaitUpgrade(deadlineNanos)) {
            return channel.search(search, deadlineNanos);
        }
        refusedUntilNanos = System.nanoTime() + REFUSAL_NANOS;
        channel.retire();
        return Optional.empty();
    }

    private synchronized Optional<Channel> open(int slot) throws IOException {
        if (isClosed) {
            return Optional.empty();
        }
        Channel old = channels.get(slot);
        if (old == null || !old.isUsable()) {
            Optional.ofNullable(old).ifPresent(Channel::retire);
            boolean isSecure = uri.getScheme().equals("https");
            channels.set(slot, new Channel(uri, Optional.ofNullable(isSecure ? tls.createEngine(uri.getPort()) : null),
                    credentials.authorization()));
        }
        return Optional.of(channels.get(slot));
    }

    /** Retires the channels, and opens no more. */
    synchronized void close() {
        isClosed = true;
        retire();
    }

    /** Closes each channel once its searches have ended. */
    void retire() {
        all().forEach(Channel::retire);
    }

    /** Ends the searches that wait. The engine may come back as another release, so it will be asked anew. */
    void fail(String reason) {
        refusedUntilNanos = System.nanoTime();
        all().forEach(channel -> channel.fail(new Silence(reason)));
    }

    private Stream<Channel> all() {
        return IntStream.range(0, channels.length()).mapToObj(channels::get).filter(Objects::nonNull);
    }
}
