package example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.datastax.oss.driver.api.core.CqlSession;
import com.datastax.oss.driver.api.core.type.DataTypes;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.Embedding;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.embedding.EmbeddingRequest;
import org.springframework.ai.embedding.EmbeddingResponse;
import org.springframework.ai.vectorstore.SearchRequest;
import org.springframework.ai.vectorstore.VectorStore;
import org.springframework.ai.vectorstore.cassandra.CassandraVectorStore;
import org.springframework.ai.vectorstore.cassandra.CassandraVectorStore.SchemaColumn;
import org.springframework.ai.vectorstore.cassandra.CassandraVectorStore.SchemaColumnTags;

/** Spring AI's store with metadata filters, against a {@code pilotfish dev} of its own. See {@code make examples}. */
class VectorStoreTest {
    /** Embeds a text by its length, so a shorter one lies nearer to the query. */
    private static final class Lengths implements EmbeddingModel {
        @Override
        public EmbeddingResponse call(EmbeddingRequest request) {
            return new EmbeddingResponse(request.getInstructions().stream()
                    .map(text -> new Embedding(new float[] {40, text.length()}, 0))
                    .toList());
        }

        @Override
        public float[] embed(Document document) {
            return embed(document.getText());
        }
    }

    private int cqlPort;
    private int enginePort;
    private Process pilotfish;

    @BeforeEach
    void startPilotfish(@TempDir Path folder) throws IOException {
        cqlPort = freePort();
        enginePort = freePort();
        pilotfish = new ProcessBuilder("pilotfish", "dev", "--plugin", "sai_as_vector_index=true",
                "--dir", folder.toString(), "--cql-port", "" + cqlPort, "--listen", "127.0.0.1:" + enginePort)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        assertTrue(pilotfish.inputReader().lines().anyMatch(line -> line.startsWith("ready")));
    }

    @AfterEach
    void stopPilotfish() throws InterruptedException {
        pilotfish.destroy();
        pilotfish.waitFor();
    }

    @Test
    @Timeout(120)
    void theStoreFiltersByMetadataAndReadsItsOwnWrites() throws IOException, InterruptedException {
        try (CqlSession session = CqlSession.builder()
                .addContactPoint(new InetSocketAddress(InetAddress.getLoopbackAddress(), cqlPort))
                .withLocalDatacenter("datacenter1")
                .build()) {
            VectorStore store = CassandraVectorStore.builder(new Lengths())
                    .session(session)
                    .addMetadataColumns(new SchemaColumn("parity", DataTypes.TEXT, SchemaColumnTags.INDEXED),
                            new SchemaColumn("size", DataTypes.INT, SchemaColumnTags.INDEXED))
                    .initializeSchema(true)
                    .build();
            store.add(IntStream.rangeClosed(1, 40)
                    .mapToObj(n -> new Document("" + n, "x".repeat(n),
                            Map.of("parity", n % 2 == 0 ? "even" : "odd", "size", n)))
                    .toList());
            assertEquals(List.of("2", "4"), nearest(store, "parity == 'even'"));
            assertEquals(List.of("37", "39"), nearest(store, "parity == 'odd' && size > 35"));
            store.delete(List.of("37"));
            assertEquals(List.of("39"), nearest(store, "parity == 'odd' && size > 35"));
        }
        assertTrue(index().path("searches").asInt() >= 3);
        while (index().path("filter_columns").size() < 2) {
            Thread.sleep(50);
        }
    }

    private static List<String> nearest(VectorStore store, String filter) {
        SearchRequest request = SearchRequest.builder().query("x").topK(2).filterExpression(filter).build();
        return store.similaritySearch(request).stream().map(Document::getId).toList();
    }

    private JsonNode index() throws IOException {
        URI overview = URI.create("http://127.0.0.1:" + enginePort + "/api/v1/overview");
        return new ObjectMapper().readTree(overview.toURL().openStream()).at("/indexes/0");
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
