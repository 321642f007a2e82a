package pilotfish.cassandra.schema;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import pilotfish.cassandra.Dialect;

/**
 * The options of an index that the coordinator acts on. The rest are checked here and read by the engine.
 *
 * @param similarityFunction what it ranks by, which is {@link #BM25} for text
 * @param rescoring whether to re-rank by exact similarity, which only a quantized index calls for
 * @param fresh whether searches wait for acknowledged writes
 * @param likeSai whether the index stands in for a SAI index, whose application expects SAI's behaviour
 */
public record IndexOptions(String similarityFunction, String quantization, float oversampling, boolean rescoring,
        boolean fresh, boolean likeSai) {
    public static final String BM25 = "bm25";

    static final String CLASS_NAME = "class_name";
    static final String TARGET = "target";
    static final String VERSION = "index_version";
    static final String SIMILARITY = "similarity_function";
    static final String LIKE_SAI = "like_sai";

    private static final List<String> OF_SCYLLADB = List.of(SIMILARITY, "maximum_node_connections",
            "construction_beam_width", "search_beam_width", "quantization", "oversampling", "rescoring",
            "source_model");
    private static final List<String> OF_CASSANDRA =
            Stream.concat(OF_SCYLLADB.stream(), Stream.of("fresh", LIKE_SAI, "optimize_for", "target_recall")).toList();

    /** Reads the options of a stored vector index, or refuses them. */
    public static IndexOptions parse(Map<String, String> stored) {
        Options options = new Options("vector index", typedByUser(stored));
        // An index that has a version is stored already, and must load in either dialect.
        boolean strict = Dialect.SCYLLADB.isInForce() && !stored.containsKey(VERSION);
        options.allowOnly((strict ? OF_SCYLLADB : OF_CASSANDRA).toArray(String[]::new));
        options.choice("optimize_for", "latency", "recall");
        options.integer("maximum_node_connections", 1, 512);
        options.integer("construction_beam_width", 1, 4096);
        options.integer("search_beam_width", 1, 4096);
        options.number("target_recall", 0.5f, 0.999f);
        String quantization = options.choice("quantization", "f32", "f16", "bf16", "i8", "b1");
        return new IndexOptions(
                options.choice(SIMILARITY, "cosine", "euclidean", "dot_product"),
                quantization,
                options.number("oversampling", 1, 100),
                options.flag("rescoring") && !quantization.equals("f32"),
                isFresh(options),
                options.flag(LIKE_SAI));
    }

    static boolean isFresh(Options options) {
        return options.flag(options.values().containsKey("fresh") ? "fresh" : LIKE_SAI);
    }

    static Map<String, String> typedByUser(Map<String, String> stored) {
        Map<String, String> typed = new TreeMap<>(stored);
        typed.keySet().removeAll(Set.of(CLASS_NAME, TARGET, VERSION));
        return typed;
    }
}
