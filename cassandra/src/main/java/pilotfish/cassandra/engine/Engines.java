package pilotfish.cassandra.engine;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.InvalidRequestException;
import pilotfish.cassandra.Settings;

/** Sends a search to one of the engines, at random: the primary ones first, the secondary ones if those are down. */
public final class Engines {
    public static final Engines CONFIGURED =
            new Engines(Settings.PRIMARY_URIS, Settings.SECONDARY_URIS, Host.DNS, new Truststore(Settings.TRUSTSTORE));

    private static final int ROUNDS = 3;

    private final List<Host> primary;
    private final List<Host> secondary;

    Engines(List<URI> primaryUris, List<URI> secondaryUris, Host.Resolver resolver, Truststore truststore) {
        // The JDK keeps only five idle connections to a server unless told otherwise.
        System.getProperties().putIfAbsent("http.maxConnections", "128");
        primary = primaryUris.stream().map(uri -> new Host(uri, resolver, truststore)).toList();
        secondary = secondaryUris.stream().map(uri -> new Host(uri, resolver, truststore)).toList();
    }

    /** The body of the engine's answer. Every failure is an invalid request, so that drivers do not retry it. */
    public byte[] search(String keyspace, String index, byte[] request, long deadlineNanos) {
        checkFalse(primary.isEmpty() && secondary.isEmpty(),
                "Vector search is disabled: start Cassandra with -Dpilotfish.primary_uri=http://host:port");
        // Cassandra allows only letters, digits and underscores in these names.
        String path = "/api/v1/indexes/" + keyspace + "/" + index + "/ann";
        Reply reply = ask(primary, path, request, deadlineNanos)
                .or(() -> ask(secondary, path, request, deadlineNanos))
                .orElseThrow(this::unavailable);
        if (reply.status() != 200) {
            throw invalidRequest("Pilotfish answered with HTTP status %d: %s", reply.status(), reply.message());
        }
        return reply.body();
    }

    private static Optional<Reply> ask(List<Host> hosts, String path, byte[] request, long deadlineNanos) {
        List<Engine> shuffled = new ArrayList<>();
        hosts.forEach(host -> shuffled.addAll(host.engines()));
        Collections.shuffle(shuffled, ThreadLocalRandom.current());
        for (int round = 0; round < ROUNDS; round++) {
            for (Engine engine : shuffled) {
                Optional<Reply> reply = engine.isUp() ? ask(engine, path, request, deadlineNanos) : Optional.empty();
                if (reply.isPresent()) {
                    return reply;
                }
            }
        }
        return Optional.empty();
    }

    private static Optional<Reply> ask(Engine engine, String path, byte[] request, long deadlineNanos) {
        long millis = TimeUnit.NANOSECONDS.toMillis(deadlineNanos - System.nanoTime());
        if (millis <= 0) {
            throw aborted();
        }
        try {
            Reply reply = engine.call(path, request, (int) Math.min(millis, Integer.MAX_VALUE));
            if (!reply.isBootstrapping()) {
                return Optional.of(reply);
            }
            engine.markDown("it is still building its indexes");
        } catch (Engine.DeadlineException e) {
            engine.suspect();
            throw aborted();
        } catch (IOException e) {
            engine.markDown(e.toString());
        }
        return Optional.empty();
    }

    private static InvalidRequestException aborted() {
        return invalidRequest("The search was aborted: Pilotfish did not answer before the query's timeout");
    }

    private InvalidRequestException unavailable() {
        String tried = Stream.concat(primary.stream(), secondary.stream())
                .map(Host::toString)
                .collect(Collectors.joining(", "));
        return invalidRequest("Pilotfish is unavailable; check that `pilotfish serve` is running at %s", tried);
    }
}
