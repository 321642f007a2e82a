package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.stream.Stream;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.MockEngine;
import pilotfish.cassandra.harness.Node;

/** The stand-in for an older release of ScyllaDB. */
class ReleaseTest {
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 2 ALLOW FILTERING";

    @Test
    void aLaterBranchCanLackWhatAnEarlierOneWasGiven() {
        assertEquals(List.of("2026.1.10", "2026.2.3", "2026.3.0"),
                Stream.of("2025.4.12", "2026.1.9", "2026.1.10", "2026.2.2", "2026.2.3", "2026.3.0")
                        .filter(text -> Release.parse(text).orElseThrow().has(Release.Feature.FAILOVER_ON_503))
                        .toList());
    }

    @Test
    void anOlderCoordinatorFiltersAgainSaysLittleAndStaysWithAStartingEngine() {
        try (MockEngine engine = MockEngine.http(0);
                MockEngine secondary = MockEngine.http(0);
                Node node = new Node("older").withoutSyncs()
                        .property("pilotfish.dialect", "scylladb")
                        .property("pilotfish.scylladb_release", "2026.1.0")
                        .property("pilotfish.primary_uri", engine.uri())
                        .property("pilotfish.secondary_uri", secondary.uri())
                        .start();
                Cql cql = node.connect()) {
            cql.run("CREATE KEYSPACE ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}");
            cql.run("CREATE TABLE ks.t (p int PRIMARY KEY, f int, v vector<float, 2>)");
            cql.run("CREATE INDEX ON ks.t (v, f) USING 'vector_index'");
            cql.refuses("CREATE INDEX second ON ks.t (v) USING 'vector_index'", "duplicate");
            cql.refuses("CREATE INDEX ON ks.t ((f), v) USING 'vector_index'", "outside the partition key");
            List.of(1, 2).forEach(p -> cql.run("INSERT INTO ks.t (p, f) VALUES (" + p + ", " + p + ")"));

            engine.finds(2, "{\"p\":[1,2]}");
            assertEquals(List.of("p=2 f=2"), cql.lines("SELECT p, f FROM ks.t WHERE f = 2" + ANN));
            cql.refuses("SELECT p FROM ks.t WHERE f = 2" + ANN, "without fetching it");

            engine.answers(503, "{\"reason\":\"NODE_BOOTSTRAPPING\",\"message\":\"it is starting\"}");
            String message = assertThrows(InvalidRequestException.class, () -> cql.run("SELECT p FROM ks.t" + ANN))
                    .getMessage();
            assertTrue(message.endsWith("HTTP status 503"), message);
            assertEquals(List.of(), secondary.searches);
        }
    }
}
