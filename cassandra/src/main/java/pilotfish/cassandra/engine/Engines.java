package pilotfish.cassandra.engine;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import pilotfish.cassandra.Release.Feature;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.Settings;

/** Sends a search to one of the engines, at random: the primary ones first, the secondary ones if those are down. */
public final class Engines {
    private interface Call {
        Reply on(Engine engine) throws IOException;
    }

    private record Hosts(List<Host> primary, List<Host> secondary) {
        Stream<Host> all() {
            return Stream.concat(primary.stream(), secondary.stream());
        }
    }

    public static final Engines CONFIGURED = new Engines(Settings.PRIMARY_URIS, Settings.SECONDARY_URIS, Host.DNS,
            new Credentials(Settings.TRUSTSTORE, Settings.KEYSTORE, Settings.TOKEN_FILE));

    private static final int ROUNDS = 3;

    private final Host.Resolver resolver;
    private final Credentials credentials;
    private volatile Hosts hosts = new Hosts(List.of(), List.of());

    Engines(List<URI> primaryUris, List<URI> secondaryUris, Host.Resolver resolver, Credentials credentials) {
        // The JDK keeps only five idle connections to a server unless told otherwise.
        System.getProperties().putIfAbsent("http.maxConnections", "128");
        this.resolver = resolver;
        this.credentials = credentials;
        use(primaryUris, secondaryUris);
    }

    /** Replaces the addresses. What is known of those that stay, such as that they are down, is kept. */
    synchronized void use(List<URI> primaryUris, List<URI> secondaryUris) {
        Hosts old = hosts;
        hosts = new Hosts(
                primaryUris.stream().map(this::host).toList(), secondaryUris.stream().map(this::host).toList());
        old.all().filter(host -> hosts.all().noneMatch(host::equals)).forEach(Host::retire);
    }

    public boolean hasAny() {
        return hosts.all().findAny().isPresent();
    }

    private Host host(URI uri) {
        return hosts.all().filter(host -> host.uri.equals(uri)).findFirst()
                .orElseGet(() -> new Host(uri, resolver, credentials, Settings.DIALECT));
    }

    /** Calls a route of an index as ScyllaDB does, and gives the body of the engine's answer. */
    public byte[] post(String keyspace, String index, String route, byte[] request, long deadlineNanos) {
        String path = path(keyspace, index) + "/" + route;
        return succeeded(ask(engine -> engine.call(path, request, left(deadlineNanos)))).body();
    }

    /** Searches on a channel, or over JSON if the engine opens none. */
    public Reply search(Search search, Demands demands, long deadlineNanos) {
        String keyspace = search.keyspace();
        String index = search.index();
        return succeeded(ask(engine -> {
            check(engine, keyspace, demands, left(deadlineNanos));
            Optional<Reply> reply = engine.search(search, deadlineNanos);
            if (reply.isPresent()) {
                return reply.get();
            }
            if (demands.mustBePinned() && !engine.offers("pinned", left(deadlineNanos))) {
                throw new EngineException(EngineException.Kind.OTHER,
                        "This release of the Pilotfish engine chooses among a column's indexes itself; upgrade it to "
                                + "use 'index', 'read_rows' or a threshold");
            }
            return engine.call(path(keyspace, index) + "/" + search.route(), search.json().get(), left(deadlineNanos));
        }));
    }

    private static void check(Engine engine, String keyspace, Demands demands, int millis) throws IOException {
        for (Demands.Extension extension : demands.extensions()) {
            if (!engine.offers(extension.name().toLowerCase(Locale.ROOT), millis)) {
                throw new EngineException(EngineException.Kind.OTHER,
                        "This release of the Pilotfish engine is too old for %s; upgrade it", extension.purpose);
            }
        }
        for (Map.Entry<String, String> index : demands.versions().entrySet()) {
            if (engine.holdsPredecessor(keyspace, index.getKey(), index.getValue(), millis)) {
                throw new EngineException(EngineException.Kind.BUILDING, "Pilotfish has not yet noticed that the "
                        + "index %s.%s was created again", keyspace, index.getKey());
            }
        }
    }

    private static Reply succeeded(Reply reply) {
        if (reply.status() != 200) {
            throw reply.toException();
        }
        return reply;
    }

    /** Whether an engine has built the index. */
    public boolean isServing(String keyspace, String index, long deadlineNanos) {
        Reply reply = ask(engine -> engine.call(path(keyspace, index) + "/status", null, left(deadlineNanos)));
        return reply.json().path("status").asText().equals("SERVING");
    }

    /** Cassandra allows only letters, digits and underscores in these names. */
    private static String path(String keyspace, String index) {
        return "/api/v1/indexes/" + keyspace + "/" + index;
    }

    private Reply ask(Call call) {
        Hosts current = hosts;
        if (!hasAny()) {
            throw new EngineException(EngineException.Kind.OTHER,
                    "Vector search is disabled: start Cassandra with -Dpilotfish.primary_uri=http://host:port");
        }
        return ask(current.primary, call).or(() -> ask(current.secondary, call)).orElseThrow(this::unavailable);
    }

    private static Optional<Reply> ask(List<Host> hosts, Call call) {
        List<Engine> shuffled = new ArrayList<>();
        hosts.forEach(host -> shuffled.addAll(host.engines()));
        Collections.shuffle(shuffled, ThreadLocalRandom.current());
        for (int round = 0; round < ROUNDS; round++) {
            for (Engine engine : shuffled) {
                Optional<Reply> reply = engine.isUp() ? ask(engine, call) : Optional.empty();
                if (reply.isPresent()) {
                    return reply;
                }
            }
        }
        return Optional.empty();
    }

    private static Optional<Reply> ask(Engine engine, Call call) {
        try {
            Reply reply = call.on(engine);
            if (!reply.isBootstrapping() || Feature.FAILOVER_ON_503.isMissing()) {
                return Optional.of(reply);
            }
            engine.markDown("it is still building its indexes");
        } catch (Engine.DeadlineException e) {
            engine.suspect();
            throw aborted();
        } catch (IOException e) {
            engine.markDown(e.toString());
        }
        SearchMetrics.FAILOVERS.inc();
        return Optional.empty();
    }

    /** The milliseconds until the deadline, which must not have passed. */
    private static int left(long deadlineNanos) {
        long millis = TimeUnit.NANOSECONDS.toMillis(deadlineNanos - System.nanoTime());
        if (millis <= 0) {
            throw aborted();
        }
        return (int) Math.min(millis, Integer.MAX_VALUE);
    }

    private static EngineException aborted() {
        return new EngineException(EngineException.Kind.TIMEOUT,
                "The search was aborted: Pilotfish did not answer before the query's timeout");
    }

    private EngineException unavailable() {
        String tried = hosts.all().map(Host::toString).collect(Collectors.joining(", "));
        return new EngineException(EngineException.Kind.OTHER,
                "Pilotfish is unavailable; check that `pilotfish serve` is running at %s", tried);
    }
}
