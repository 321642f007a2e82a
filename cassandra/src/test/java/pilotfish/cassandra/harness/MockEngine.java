package pilotfish.cassandra.harness;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import javax.net.ssl.SSLContext;
import pilotfish.cassandra.json.Json;

/** Stands in for the engine on a loopback port: it records searches and answers what the test tells it to. */
public final class MockEngine implements AutoCloseable {
    public record Search(String path, String body) {
        public JsonNode json() {
            return Json.readStored(body);
        }
    }

    static {
        System.setProperty("sun.net.httpserver.nodelay", "true");
    }

    public final List<Search> searches = new CopyOnWriteArrayList<>();
    public final AtomicInteger probes = new AtomicInteger();
    public volatile String status = "\"SERVING\"";
    public volatile String indexStatus = "SERVING";
    public volatile String shardReport = "{}";
    public volatile List<String> extensions = List.of();

    private final HttpServer server;
    private volatile HttpHandler answer;

    private MockEngine(HttpServer server, int port) throws IOException {
        this.server = server;
        finds(0, "{}");
        server.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 0);
        server.createContext("/api/v1/status", exchange -> {
            probes.incrementAndGet();
            reply(exchange, 200, status);
        });
        server.createContext("/api/v1/shard", exchange -> reply(exchange, 200, shardReport));
        server.createContext("/api/v1/info",
                exchange -> reply(exchange, 200, "{\"extensions\":" + Json.MAPPER.valueToTree(extensions) + "}"));
        server.createContext("/api/v1/indexes", exchange -> {
            if (exchange.getRequestMethod().equals("GET")) {
                reply(exchange, 200, "{\"status\":\"" + indexStatus + "\"}");
                return;
            }
            String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
            searches.add(new Search(exchange.getRequestURI().getPath(), body));
            answer.handle(exchange);
        });
        server.start();
    }

    /** Port 0 is any free one. */
    public static MockEngine http(int port) {
        try {
            return new MockEngine(HttpServer.create(), port);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static MockEngine https(SSLContext context) throws IOException {
        HttpsServer server = HttpsServer.create();
        server.setHttpsConfigurator(new HttpsConfigurator(context));
        return new MockEngine(server, 0);
    }

    public URI uri() {
        String scheme = server instanceof HttpsServer ? "https" : "http";
        return URI.create(scheme + "://127.0.0.1:" + server.getAddress().getPort());
    }

    /** Answers with this many rows, given as the {@code primary_keys} object. */
    public void finds(int rows, String primaryKeys) {
        answers(200, answer(rows, primaryKeys));
    }

    /** Answers with as many of these values of the key {@code p} as are asked for, whatever the filter. */
    public void ranks(List<Integer> keys) {
        answers(exchange -> {
            int rows = Math.min(lastSearch().json().get("limit").asInt(), keys.size());
            reply(exchange, 200, answer(rows, "{\"p\":" + keys.subList(0, rows) + "}"));
        });
    }

    public static String answer(int rows, String primaryKeys) {
        return "{\"primary_keys\":%s,\"distances\":%s,\"similarity_scores\":%2$s}"
                .formatted(primaryKeys, Collections.nCopies(rows, "0.5"));
    }

    /** Answers a search of text, or a fused one, with these values of the key {@code p} and their scores. */
    public void scores(List<Integer> keys, List<Double> scores) {
        answers(200, "{\"primary_keys\":{\"p\":%s},\"scores\":%s}".formatted(keys, scores));
    }

    public void answers(int code, String body) {
        answers(exchange -> reply(exchange, code, body));
    }

    public void answers(HttpHandler handler) {
        answer = handler;
    }

    public Search lastSearch() {
        return searches.get(searches.size() - 1);
    }

    public static void reply(HttpExchange exchange, int code, String body) throws IOException {
        byte[] bytes = body.getBytes(StandardCharsets.UTF_8);
        exchange.sendResponseHeaders(code, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
