package pilotfish.cassandra.engine;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import pilotfish.cassandra.harness.Await;
import pilotfish.cassandra.harness.MockEngine;

/** Failover, probing and TLS. */
class EnginesTest {
    private static final Truststore JVM_TRUST = new Truststore(Optional.empty());
    private static final String PASSWORD = "for-tests";

    private final MockEngine first = MockEngine.http(0);
    private final MockEngine second = MockEngine.http(0);
    private final Engines bothPrimary = new Engines(List.of(first.uri(), second.uri()), List.of(), JVM_TRUST);
    private final Engines firstPreferred = new Engines(List.of(first.uri()), List.of(second.uri()), JVM_TRUST);

    @AfterEach
    void stop() {
        first.close();
        second.close();
    }

    private static String search(Engines engines, long millis) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        return new String(engines.search("ks", "ix", new byte[] {'{', '}'}, deadline), StandardCharsets.UTF_8);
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
    void withNoEngineTheErrorSaysWhatToCheck() {
        first.close();
        second.close();
        assertFails(bothPrimary, "unavailable; check that `pilotfish serve` is running at " + first.uri());
        assertFails(new Engines(List.of(), List.of(), JVM_TRUST), "disabled");
    }

    @Test
    void httpsNeedsATrustedCertificateAndTheTruststoreIsReloaded(@TempDir Path dir) throws Exception {
        KeyStore identity = selfSigned(dir, "127.0.0.1");
        Path pem = Files.createFile(dir.resolve("trusted.pem"));
        try (MockEngine engine = MockEngine.https(serverContext(identity))) {
            Engines engines = new Engines(List.of(engine.uri()), List.of(), new Truststore(Optional.of(pem)));
            assertFails(engines, "unavailable");
            assertFails(new Engines(List.of(engine.uri()), List.of(), JVM_TRUST), "SSLHandshakeException");
            assertEquals(List.of(), engine.searches);

            Files.writeString(pem, pem(identity));
            Await.until(() -> assertDoesNotThrow(() -> search(engines)));
            assertFalse(engine.searches.isEmpty());
        }
    }

    @Test
    void aTrustedCertificateForAnotherAddressIsRefused(@TempDir Path dir) throws Exception {
        KeyStore identity = selfSigned(dir, "127.0.0.2");
        Path pem = Files.writeString(dir.resolve("trusted.pem"), pem(identity));
        Truststore truststore = new Truststore(Optional.of(pem));
        try (MockEngine engine = MockEngine.https(serverContext(identity))) {
            assertFails(new Engines(List.of(engine.uri()), List.of(), truststore), "No subject alternative names");
        }
    }

    private static KeyStore selfSigned(Path dir, String address) throws IOException, GeneralSecurityException {
        Path file = dir.resolve("engine.p12");
        Process keytool = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-genkeypair", "-alias", "engine", "-keyalg", "EC", "-dname", "CN=engine", "-ext", "san=ip:" + address,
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

    private static String pem(KeyStore identity) throws GeneralSecurityException {
        String body = Base64.getMimeEncoder().encodeToString(identity.getCertificate("engine").getEncoded());
        return "-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----\n";
    }
}
