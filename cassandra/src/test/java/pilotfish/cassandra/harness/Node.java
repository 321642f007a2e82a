package pilotfish.cassandra.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import pilotfish.cassandra.local.LocalNode;

/** A real Cassandra in a child JVM, with its files in {@code target/nodes}. It ends when this JVM does. */
public final class Node implements AutoCloseable {
    private static final Path TARGET = Path.of("target").toAbsolutePath();

    private final Path dir;
    private final int cqlPort = freePort();
    private final int storagePort = freePort();
    private final Map<String, Object> yaml = new TreeMap<>();
    private final Map<String, Object> properties = new TreeMap<>();
    private Process jvm;

    public Node(String name) {
        dir = TARGET.resolve("nodes").resolve(name);
        yaml.putAll(Map.of("partitioner", "Murmur3Partitioner", "endpoint_snitch", "SimpleSnitch",
                "listen_address", "127.0.0.1", "rpc_address", "127.0.0.1",
                "native_transport_port", cqlPort, "storage_port", storagePort,
                "num_tokens", 4, "auto_snapshot", false, "commitlog_sync", "batch"));
        yaml("force_new_prepared_statement_behaviour", true).yaml("write_request_timeout", "10s").seededBy(this);
        properties.putAll(Map.of("cassandra.config", "file:cassandra.yaml", "cassandra.storagedir", ".",
                "cassandra.triggers_dir", ".", "cassandra.auth_bcrypt_gensalt_log2_rounds", 4));
        try (Stream<Path> old = Files.walk(Files.createDirectories(dir))) {
            old.skip(1).sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public Node yaml(String key, Object value) {
        yaml.put(key, value);
        return this;
    }

    public Node property(String key, Object value) {
        properties.put(key, value);
        return this;
    }

    /** Writes a file into the folder that the node runs in. */
    public Node file(String name, String text) {
        try {
            Files.writeString(dir.resolve(name), text);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return this;
    }

    public Node seededBy(Node seed) {
        return yaml("seed_provider", "[{class_name: org.apache.cassandra.locator.SimpleSeedProvider, "
                + "parameters: [{seeds: '127.0.0.1:" + seed.storagePort + "'}]}]");
    }

    /** Quicker, but the node must then be ended with {@link #stop} if its data matters. */
    public Node withoutSyncs() {
        return yaml("commitlog_sync", "periodic").yaml("commitlog_sync_period", "10s")
                .property("cassandra.unsafesystem", true)
                .property("cassandra.test.flush_local_schema_changes", false);
    }

    public Node start() {
        return launch().ready();
    }

    public Node launch() {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "@" + TARGET.resolve("classes/pilotfish/cassandra/local/jvm.options"),
                "-javaagent:" + TARGET.resolve("lib/jamm-0.4.0.jar"),
                "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"));
        properties.forEach((key, value) -> command.add("-D" + key + "=" + value));
        command.addAll(List.of("-cp", TARGET + "/classes:" + TARGET + "/lib/*", LocalNode.class.getName()));
        try {
            Files.write(dir.resolve("cassandra.yaml"),
                    yaml.entrySet().stream().map(entry -> entry.getKey() + ": " + entry.getValue()).toList());
            jvm = new ProcessBuilder(command).directory(dir.toFile())
                    .redirectErrorStream(true).redirectOutput(dir.resolve("console.log").toFile()).start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return this;
    }

    public Node ready() {
        Await.until(() -> assertTrue(!jvm.isAlive() || read("console.log").contains("pilotfish: ready")));
        assertTrue(jvm.isAlive(), () -> read("console.log"));
        return this;
    }

    public Cql connect() {
        return new Cql(cqlPort);
    }

    public String log() {
        return read("cassandra.log");
    }

    /** An orderly stop, which flushes the tables and tells the other nodes. */
    public void stop() throws IOException {
        jvm.getOutputStream().write('\n');
        jvm.getOutputStream().flush();
        assertEquals(0, jvm.onExit().join().exitValue());
    }

    public void kill() {
        jvm.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        if (jvm != null) {
            kill();
        }
    }

    private String read(String file) {
        try {
            return Files.readString(dir.resolve(file));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static int freePort() {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
