package pilotfish.cassandra.engine;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.UnknownHostException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.MockEngine;

/** Failover, probing and TLS. */
class EnginesTest {
    private static final Credentials JVM_TRUST = credentials(Optional.empty());
    private static final URI NAMED = URI.create("http://engines.test:1");
    private static final String PASSWORD = "for-tests";

    private final MockEngine first = MockEngine.http(0);
    private final MockEngine second = MockEngine.http(0);
    private final Engines bothPrimary = engines(List.of(first.uri(), second.uri()), List.of(), JVM_TRUST);
    private final Engines firstPreferred = engines(List.of(first.uri()), List.of(second.uri()), JVM_TRUST);

    @AfterEach
    void stop() {
        first.close();
        second.close();
    }

    private static Credentials credentials(Optional<Path> truststore) {
        return new Credentials(truststore, Optional.empty(), Optional.empty());
    }

    private static Engines engines(List<URI> primary, List<URI> secondary, Credentials truststore) {
        return new Engines(primary, secondary, Host.DNS, truststore);
    }

    private static List<InetSocketAddress> addresses(MockEngine... mocks) {
        return Stream.of(mocks).map(mock -> new InetSocketAddress("127.0.0.1", mock.uri().getPort())).toList();
    }

    private static String search(Engines engines, long millis) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        return new String(engines.post("ks", "ix", "ann", new byte[] {'{', '}'}, deadline), StandardCharsets.UTF_8);
    }

    private static String search(Engines engines) {
        return search(engines, 30_000);
    }

    private static void assertFails(Engines engines, String words) {
        String message = assertThrows(InvalidRequestException.class, () -> search(engines)).getMessage();
        assertTrue(message.contains(words), message);
    }

    @Test
    void primariesShareTheLoadAndSecondariesTakeNone() {
        IntStream.range(0, 40).forEach(i -> search(firstPreferred));
        assertEquals(List.of(), second.searches);
        IntStream.range(0, 40).forEach(i -> search(bothPrimary));
        assertTrue(first.searches.size() > 40 && !second.searches.isEmpty());
        assertEquals(0, first.probes.get() + second.probes.get(), "healthy engines are not probed");
    }

    @Test
    void aStoppedEngineFailsNoQueryAndIsUsedAgainWhenItReturns() {
        search(firstPreferred);
        first.close();
        search(firstPreferred);
        assertEquals(1, second.searches.size());
        try (MockEngine returned = MockEngine.http(first.uri().getPort())) {
            returned.answers(200, "returned");
            Await.until(() -> assertEquals("returned", search(firstPreferred)));
        }
    }

    @Test
    void anAnswerThatIsCutOffIsAskedForElsewhere() {
        first.answers(exchange -> {
            exchange.sendResponseHeaders(200, 100);
            exchange.getResponseBody().write('{');
            exchange.getResponseBody().flush();
            throw new IOException("the server closes the connection on this");
        });
        second.answers(200, "whole");
        assertEquals("whole", search(firstPreferred));
    }

    @Test
    void aBootstrappingEngineGetsNoQueriesUntilItsStatusIsServing() {
        first.status = "\"BOOTSTRAPPING\"";
        first.answers(503, "{\"reason\":\"NODE_BOOTSTRAPPING\"}");
        search(firstPreferred);
        Await.until(() -> assertTrue(first.probes.get() >= 2));
        search(firstPreferred);
        assertEquals(1, first.searches.size());

        first.answers(200, "built");
        first.status = "\"SERVING\"";
        Await.until(() -> assertEquals("built", search(firstPreferred)));
    }

    @Test
    void noOtherFailureMovesAQueryOrMarksTheEngineDown() {
        for (int status : new int[] {404, 429, 500, 503}) {
            first.answers(status, "\"no\"");
            assertFails(firstPreferred, "HTTP status " + status + ": no");
        }
        first.answers(exchange -> {});
        assertTrue(assertThrows(InvalidRequestException.class, () -> search(firstPreferred, 100))
                .getMessage().contains("aborted"));
        first.answers(200, "still here");
        assertEquals("still here", search(firstPreferred));
        assertEquals(List.of(), second.searches);
    }

    @Test
    void aFrozenEngineIsMarkedDownEvenIfEveryQueryIsImpatient() throws IOException {
        // The kernel completes connections to a socket that never accepts them.
        try (ServerSocket frozen = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            URI uri = URI.create("http://127.0.0.1:" + frozen.getLocalPort());
            Engines engines = engines(List.of(uri), List.of(second.uri()), JVM_TRUST);
            second.answers(200, "awake");
            Await.until(() -> assertEquals("awake", assertDoesNotThrow(() -> search(engines, 200))));
        }
    }

    @Test
    void withNoEngineTheErrorSaysWhatToCheck() {
        first.close();
        second.close();
        assertFails(bothPrimary, "unavailable; check that `pilotfish serve` is running at " + first.uri());
        assertFails(engines(List.of(), List.of(), JVM_TRUST), "disabled");
    }

    @Test
    void aNameStandsForAllItsAddresses() {
        Engines engines = new Engines(List.of(NAMED), List.of(), uri -> addresses(first, second), JVM_TRUST);
        IntStream.range(0, 40).forEach(i -> search(engines));
        assertFalse(first.searches.isEmpty() || second.searches.isEmpty());
        first.close();
        IntStream.range(0, 10).forEach(i -> search(engines));
    }

    @Test
    void scyllaDbLooksANameUpAgainOnlyOnceEveryAddressHasFailed() {
        Host host = new Host(NAMED, uri -> addresses(first, second), JVM_TRUST, Dialect.SCYLLADB);
        first.status = "\"BOOTSTRAPPING\"";
        second.status = first.status;
        for (Engine engine : host.engines()) {
            assertFalse(host.wantsLookUps());
            engine.markDown("it is starting");
        }
        assertTrue(host.wantsLookUps());
        host.retire();
    }

    @Test
    void aNameIsFollowedAsItChangesAndKeepsItsAddressesIfDnsFails() {
        List<InetSocketAddress> answer = new ArrayList<>();
        Host host = new Host(NAMED, uri -> {
            if (answer.isEmpty()) {
                throw new UnknownHostException();
            }
            return answer;
        }, JVM_TRUST, Dialect.CASSANDRA);
        assertTrue(host.engines().isEmpty() && host.toString().contains("DNS"));

        answer.addAll(addresses(first, second));
        List<Engine> before = List.copyOf(host.engines());
        answer.clear();
        host.refresh();
        assertEquals(before, List.copyOf(host.engines()));

        try (MockEngine third = MockEngine.http(0)) {
            answer.addAll(addresses(second, third));
            host.refresh();
            assertEquals(before.get(1), host.engines().iterator().next());
            assertTrue(host.toString().contains(third.uri() + " ") && !host.toString().contains(first.uri() + " "));
        }
    }

    @Test
    void eachAddressOfANameShowsThatNamesCertificate(@TempDir Path dir) throws Exception {
        KeyStore identity = selfSigned(dir, "dns:engines.test");
        Credentials truststore = trusting(dir, identity);
        try (MockEngine one = MockEngine.https(serverContext(identity));
                MockEngine two = MockEngine.https(serverContext(identity))) {
            Function<String, Engines> named = name -> new Engines(
                    List.of(URI.create("https://" + name + ":1")), List.of(), uri -> addresses(one, two), truststore);
            assertTrue(search(named.apply("engines.test")).contains("primary_keys"));
            assertFails(named.apply("other.test"), "No subject alternative DNS name matching other.test");
        }
    }

    @Test
    void httpsNeedsATrustedCertificateAndTheTruststoreIsReloaded(@TempDir Path dir) throws Exception {
        KeyStore identity = selfSigned(dir, "ip:127.0.0.1");
        Path pem = dir.resolve("trusted.pem");
        try (MockEngine engine = MockEngine.https(serverContext(identity))) {
            Engines engines = engines(List.of(engine.uri()), List.of(), credentials(Optional.of(pem)));
            assertFails(engines, "cannot read the truststore");
            assertFails(engines(List.of(engine.uri()), List.of(), JVM_TRUST), "SSLHandshakeException");
            assertEquals(List.of(), engine.searches);

            Files.writeString(pem, pem(identity));
            Await.until(() -> assertDoesNotThrow(() -> search(engines)));
            assertFalse(engine.searches.isEmpty());
        }
    }

    @Test
    void aTrustedCertificateForAnotherAddressIsRefused(@TempDir Path dir) throws Exception {
        KeyStore identity = selfSigned(dir, "ip:127.0.0.2");
        Credentials truststore = trusting(dir, identity);
        try (MockEngine engine = MockEngine.https(serverContext(identity))) {
            assertFails(engines(List.of(engine.uri()), List.of(), truststore), "No subject alternative names");
        }
    }

    private static KeyStore selfSigned(Path dir, String name) throws IOException, GeneralSecurityException {
        Path file = dir.resolve("engine.p12");
        Process keytool = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-genkeypair", "-alias", "engine", "-keyalg", "EC", "-dname", "CN=engine", "-ext", "san=" + name,
                "-keystore", file.toString(), "-storepass", PASSWORD).start();
        assertEquals(0, keytool.onExit().join().exitValue());
        return KeyStore.getInstance(file.toFile(), PASSWORD.toCharArray());
    }

    private static SSLContext serverContext(KeyStore identity) throws GeneralSecurityException {
        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(identity, PASSWORD.toCharArray());
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), null, null);
        return context;
    }

    private static Credentials trusting(Path dir, KeyStore identity) throws IOException, GeneralSecurityException {
        return credentials(Optional.of(Files.writeString(dir.resolve("trusted.pem"), pem(identity))));
    }

    private static String pem(KeyStore identity) throws GeneralSecurityException {
        String body = Base64.getMimeEncoder().encodeToString(identity.getCertificate("engine").getEncoded());
        return "-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----\n";
    }
}
