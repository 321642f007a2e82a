package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import javax.management.JMException;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;
import org.apache.cassandra.exceptions.SyntaxException;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.junit.jupiter.api.Test;
import pilotfish.cassandra.harness.Cql;
import pilotfish.cassandra.harness.OnDefaultNode;

/** {@code WITH ann_options}, and the metrics of searches. */
class SearchOptionsTest extends OnDefaultNode {
    private static final String ROWS = "(p int PRIMARY KEY, n int, loose int, v vector<float, 2>)";
    private static final String INDEX = "CREATE INDEX %s_ours ON %s (v, n) USING 'vector_index'";
    private static final String ANN = " ORDER BY v ANN OF [1, 0] LIMIT 2 ALLOW FILTERING";
    private static final String NO_ROWS = ANN + " WITH ann_options = {'read_rows': false}";

    @Test
    void theOptionsReachTheEngine() {
        String search = "SELECT p FROM " + table(ROWS, "CREATE INDEX ON %s (v) USING 'sai'") + ANN;
        Map.of("{}", ",\"fresh\":true}",
                        "{'read_rows': false}", ",\"pinned\":true,\"fresh\":true}",
                        "{'fresh': false}", "}",
                        "{'ef': 200, 'exact': 'true'}", ",\"fresh\":true,\"exact\":true,\"ef\":200}",
                        "{'rerank_k': '9', 'use_pruning': true} USING TIMEOUT 1m;", ",\"fresh\":true,\"ef\":9}")
                .forEach((options, members) -> {
                    CQL.run(CQL.prepare(search + " WITH ann_options = " + options));
                    assertEquals("{\"vector\":[1,0],\"limit\":2" + members, ENGINE.lastSearch().body());
                });
    }

    @Test
    void aBadOptionIsRefusedByName() {
        String table = table(ROWS, INDEX);
        String search = "SELECT p FROM " + table + ANN + " WITH ann_options = ";
        Map.of("{'beam': 1}", "Unknown ANN option 'beam'",
                        "{'ef': 0}", "from 1 to 100000",
                        "{'ef': 1, 'rerank_k': 1}", "mean the same",
                        "{'fresh': 1}", "false, true",
                        "{'index': 'other'}", table + "_ours")
                .forEach((options, words) -> CQL.refuses(search + options, words));
        assertThrows(SyntaxException.class, () -> CQL.run(search + "?"));
        CQL.refuses("SELECT p FROM " + table + " WITH ann_options = {'ef': 1}", "for a search");
    }

    @Test
    void anEngineThatChoosesForItselfIsNotAskedForOneIndexOfSeveral() {
        String table = table(ROWS, INDEX, "CREATE INDEX ON %s (v) USING 'vector_index'");
        CQL.refuses("SELECT p FROM " + table + ANN + " WITH ann_options = {'index': '" + table + "_ours'}", "upgrade");
    }

    @Test
    void withoutRowsTheEnginesKeysAndScoresAreTheAnswer() {
        ResultMessage.Prepared search = CQL.prepare("SELECT similarity_cosine(v, ?) AS s, p FROM " + table(ROWS, INDEX)
                + " WHERE n = 1" + NO_ROWS.replace("[1, 0]", "?"));
        ENGINE.ranks(List.of(7, 8, 9));
        ByteBuffer query = ByteBuffer.allocate(8).putFloat(0, 1);
        assertEquals(List.of("s=0.5 p=7", "s=0.5 p=8"), Cql.lines(CQL.run(search, query, query)));
    }

    @Test
    void withoutRowsWhatWouldNeedOneIsRefused() {
        String table = table(ROWS, INDEX);
        for (String selected : List.of("*", "n", "v", "JSON p", "token(p)", "similarity_euclidean(v, [1, 0])",
                "similarity_cosine(v, [0, 1])", "similarity_cosine(v, v)")) {
            CQL.refuses("SELECT " + selected + " FROM " + table + NO_ROWS, "selects only key columns");
        }
        CQL.refuses("SELECT p FROM " + table + " WHERE loose = 1" + NO_ROWS, "must evaluate all of WHERE");
        assertEquals(List.of(), ENGINE.searches);

        ENGINE.answers(400, "cannot filter");
        CQL.refuses("SELECT p FROM " + table + " WHERE token(p) > 0" + NO_ROWS, "cannot filter");
    }

    @Test
    void saiStandsInOnlyForASearchThatItCanHonour() {
        String table = table(ROWS, "CREATE INDEX ON %s (v) USING 'stock_sai'", INDEX);
        awaitSai(table);
        ENGINE.answers(429, "busy");
        String search = "SELECT p FROM " + table + ANN + " WITH ann_options = ";
        assertTrue(warnings(search + "{'read_rows': false}").contains("answered this search"));
        CQL.refuses(search + "{'exact': true}", "busy");
    }

    @Test
    void searchesAndRefillsAreCountedAmongCassandrasMetrics() throws IOException, JMException {
        String table = table(ROWS, INDEX, "INSERT INTO %s (p, v) VALUES (3, [1, 0])");
        List<String> names = List.of("SearchLatency", "EngineLatency", "Refills");
        long[] before = {count(names.get(0)), count(names.get(1)), count(names.get(2))};
        ENGINE.ranks(List.of(1, 2, 3));
        assertFalse(keys("SELECT p FROM " + table + ANN).isEmpty());
        assertEquals(List.of(1L, 2L, 1L), List.of(count(names.get(0)) - before[0], count(names.get(1)) - before[1],
                count(names.get(2)) - before[2]));
    }

    private static long count(String metric) throws IOException, JMException {
        JMXServiceURL url = new JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + JMX_PORT + "/jmxrmi");
        try (JMXConnector jmx = JMXConnectorFactory.connect(url)) {
            ObjectName name = new ObjectName("org.apache.cassandra.metrics:type=Pilotfish,name=" + metric);
            return (Long) jmx.getMBeanServerConnection().getAttribute(name, "Count");
        }
    }
}
