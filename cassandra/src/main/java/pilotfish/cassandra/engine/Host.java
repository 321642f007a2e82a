package pilotfish.cassandra.engine;

import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import pilotfish.cassandra.Dialect;

/** One configured URI. It stands for an engine at each of the addresses that its name has. */
final class Host {
    interface Resolver {
        List<InetSocketAddress> resolve(URI uri) throws UnknownHostException;
    }

    static final Resolver DNS = uri -> Stream.of(InetAddress.getAllByName(uri.getHost()))
            .map(address -> new InetSocketAddress(address, uri.getPort()))
            .toList();

    private static final long REFRESH_NANOS = TimeUnit.SECONDS.toNanos(5);

    final URI uri;

    private final Resolver resolver;
    private final TlsSockets tls;
    private final Credentials credentials;
    private final Dialect dialect;
    private final AtomicLong refreshedAt = new AtomicLong(System.nanoTime());
    private volatile Map<URI, Engine> engines = Map.of();

    Host(URI uri, Resolver resolver, Credentials credentials, Dialect dialect) {
        this.uri = uri;
        this.resolver = resolver;
        this.credentials = credentials;
        this.dialect = dialect;
        this.tls = new TlsSockets(uri.getHost(), credentials);
    }

    /** A query waits for a look-up only while no address is known. */
    Collection<Engine> engines() {
        long last = refreshedAt.get();
        if (engines.isEmpty()) {
            refresh();
        } else if (System.nanoTime() - last > REFRESH_NANOS && wantsLookUps()
                && refreshedAt.compareAndSet(last, System.nanoTime())) {
            Engine.BACKGROUND.execute(this::refresh);
        }
        return engines.values();
    }

    /** ScyllaDB keeps to the addresses that it knows until every one of them has failed. */
    boolean wantsLookUps() {
        return dialect == Dialect.CASSANDRA || engines.values().stream().noneMatch(Engine::isUp);
    }

    synchronized void refresh() {
        List<InetSocketAddress> addresses;
        try {
            addresses = resolver.resolve(uri);
        } catch (UnknownHostException e) {
            return; // The last known addresses are the best there is.
        }
        Map<URI, Engine> found = new LinkedHashMap<>();
        for (InetSocketAddress address : addresses) {
            // A lone address is called by name, which a proxy in front of the engine may route by.
            found.computeIfAbsent(addresses.size() == 1 && dialect == Dialect.CASSANDRA ? uri : withAddress(address),
                    key -> engines.containsKey(key) ? engines.get(key) : new Engine(key, tls, credentials));
        }
        engines.values().stream().filter(engine -> !found.containsValue(engine)).forEach(Engine::retire);
        engines = found;
    }

    /** Ends the probing of a URI that is no longer configured. */
    void retire() {
        engines.values().forEach(Engine::retire);
    }

    private URI withAddress(InetSocketAddress address) {
        String host = InetAddresses.toUriString(address.getAddress());
        return URI.create(uri.getScheme() + "://" + host + ":" + address.getPort());
    }

    @Override
    public String toString() {
        return engines.isEmpty()
                ? uri + " (DNS has no address for it)"
                : engines.values().stream().map(Engine::toString).collect(Collectors.joining(", "));
    }
}
