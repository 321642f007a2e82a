package pilotfish.cassandra;

import static org.apache.cassandra.metrics.CassandraMetricsRegistry.Metrics;

import com.codahale.metrics.Counter;
import com.codahale.metrics.Timer;
import org.apache.cassandra.metrics.DefaultNameFactory;
import org.apache.cassandra.metrics.MetricNameFactory;

/** What the plugin adds to Cassandra's metrics, as {@code org.apache.cassandra.metrics:type=Pilotfish}. */
public final class SearchMetrics {
    private static final MetricNameFactory NAMES = new DefaultNameFactory("Pilotfish");

    /** Whole searches, answered or not. */
    public static final Timer LATENCY = Metrics.timer(NAMES.createMetricName("SearchLatency"));

    /** Each wait for an engine. */
    public static final Timer ENGINE_LATENCY = Metrics.timer(NAMES.createMetricName("EngineLatency"));

    /** Calls that found their engine down or starting, and moved on. */
    public static final Counter FAILOVERS = counter("Failovers");

    /** Further requests of a search, made because too few of the rows named existed and passed WHERE. */
    public static final Counter REFILLS = counter("Refills");

    public static final Counter SAI_ANSWERS = counter("SaiAnswers");
    public static final Counter EXACT_SCANS = counter("ExactScans");

    /** Searches that found too many others waiting. */
    public static final Counter OVERLOADS = counter("Overloads");

    private SearchMetrics() {}

    /** Does nothing but load the class, so that the metrics are there before the first search. */
    static void register() {}

    private static Counter counter(String name) {
        return Metrics.counter(NAMES.createMetricName(name));
    }
}
