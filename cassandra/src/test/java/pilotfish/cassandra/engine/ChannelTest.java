package pilotfish.cassandra.engine;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.harness.MockEngine;

/** The plugin's end of a channel, against a socket that the test answers by hand. */
class ChannelTest {
    private static final Demands NO_DEMANDS = new Demands(Map.of(), List.of(), false);
    private static final int PATIENCE_MS = 60_000;

    /** The engine's end. */
    private record Peer(Socket socket, String head) {
        /** The number of the next search, its timeout, and the rest of it in hexadecimal. */
        Frame next() throws IOException {
            DataInputStream in = new DataInputStream(socket.getInputStream());
            int length = in.readInt();
            return new Frame(in.readInt(), in.readInt(), HexFormat.of().formatHex(in.readNBytes(length - 4)));
        }

        void answer(Frame search, int status, String body) throws IOException {
            DataOutputStream out = new DataOutputStream(socket.getOutputStream());
            out.writeInt(Short.BYTES + body.length());
            out.writeInt(search.number);
            out.writeShort(status);
            out.writeBytes(body);
        }
    }

    private record Frame(int number, int millis, String contents) {}

    private final MockEngine older = MockEngine.http(0);
    private ServerSocket listener;
    private Credentials credentials;
    private URI uri;

    @BeforeEach
    void listen(@TempDir Path dir) throws IOException {
        listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        listener.setSoTimeout(PATIENCE_MS);
        uri = URI.create("http://127.0.0.1:" + listener.getLocalPort());
        Path token = Files.writeString(dir.resolve("token"), "\uFEFFsecret\r\n");
        credentials = new Credentials(Optional.empty(), Optional.empty(), Optional.of(token));
    }

    @AfterEach
    void stop() throws IOException {
        listener.close();
        older.close();
    }

    private Peer accept() throws IOException {
        Socket socket = listener.accept();
        socket.setSoTimeout(PATIENCE_MS);
        StringBuilder head = new StringBuilder();
        while (head.indexOf("\r\n\r\n") < 0) {
            head.append((char) new DataInputStream(socket.getInputStream()).readByte());
        }
        socket.getOutputStream().write("HTTP/1.1 101 Switching Protocols\r\n\r\n".getBytes(UTF_8));
        return new Peer(socket, head.toString());
    }

    private static Search search() {
        return new Search("ks", "ix", "ann", ByteBuffer.allocate(4).putFloat(0, 1), "\"é\":1", Duration.ofMillis(9),
                () -> "{}".getBytes(UTF_8));
    }

    private static long after(long millis) {
        return System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
    }

    private interface Call {
        Reply run() throws IOException;
    }

    private static CompletableFuture<String> inBackground(Call call) {
        return CompletableFuture.supplyAsync(() -> {
            try {
                return new String(call.run().body(), UTF_8);
            } catch (IOException e) {
                throw new CompletionException(e);
            }
        }, task -> new Thread(task).start());
    }

    private Channel open() throws IOException {
        return new Channel(uri, Optional.empty(), credentials.authorization());
    }

    @Test
    void answersFindTheirSearchesInAnyOrder() throws IOException {
        Channel channel = open();
        Peer peer = accept();
        assertTrue(channel.awaitUpgrade(after(PATIENCE_MS)) && peer.head.contains("Bearer secret\r\n"), peer.head);
        CompletableFuture<String> first = inBackground(() -> channel.search(search(), after(PATIENCE_MS)).get());
        Frame one = peer.next();
        assertEquals("00000009" + "0002" + "6b73" + "0002" + "6978" + "0001" + "3f800000" + "7b22c3a9223a317d",
                one.contents);
        assertEquals(PATIENCE_MS, one.millis, PATIENCE_MS / 2.0);
        CompletableFuture<String> second = inBackground(() -> channel.search(search(), after(PATIENCE_MS)).get());
        peer.answer(peer.next(), 200, "second");
        assertEquals("second", second.join());
        peer.answer(one, 400, "first");
        assertEquals("first", first.join());
    }

    @Test
    void aChannelThatStaysSilentThroughASearchIsClosed() throws IOException {
        Channel channel = open();
        Peer peer = accept();
        assertTrue(channel.awaitUpgrade(after(PATIENCE_MS)));
        assertThrows(Engine.DeadlineException.class, () -> channel.search(search(), after(50)));
        peer.next();
        assertEquals(List.of(false, -1), List.of(channel.isUsable(), peer.socket.getInputStream().read()));
    }

    @Test
    void aSearchWhoseOldChannelBreaksTriesANewOneBeforeItBlamesTheEngine() throws IOException {
        Engines engines = new Engines(List.of(uri), List.of(), Host.DNS, credentials);
        Call call = () -> engines.search(search(), NO_DEMANDS, after(PATIENCE_MS));
        CompletableFuture<String> first = inBackground(call);
        Peer old = accept();
        old.answer(old.next(), 200, "first");
        assertEquals("first", first.join());

        CompletableFuture<String> second = inBackground(call);
        old.next();
        old.socket.close();
        Peer replacement = accept();
        replacement.answer(replacement.next(), 200, "second");
        assertEquals("second", second.join());

        engines.use(List.of(), List.of());
        assertEquals(-1, replacement.socket.getInputStream().read());
    }

    @Test
    void aSearchWhoseChannelBreaksGoesToAnotherEngineEvenAnOlderOne() throws IOException {
        Engines engines = new Engines(List.of(uri), List.of(older.uri()), Host.DNS, credentials);
        older.answers(200, "over JSON");
        long failovers = SearchMetrics.FAILOVERS.getCount();
        CompletableFuture<String> answer =
                inBackground(() -> engines.search(search(), NO_DEMANDS, after(PATIENCE_MS)));
        Peer peer = accept();
        peer.next();
        peer.socket.close();
        assertEquals("over JSON", answer.join());
        assertEquals(failovers + 1, SearchMetrics.FAILOVERS.getCount());
        engines.use(List.of(), List.of());
    }
}
