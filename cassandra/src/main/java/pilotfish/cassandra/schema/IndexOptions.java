package pilotfish.cassandra.schema;

import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * The options of a vector index that the coordinator acts on. The rest are checked here and read by the engine.
 *
 * @param rescoring whether to re-rank by exact similarity, which only a quantized index calls for
 */
public record IndexOptions(String similarityFunction, float oversampling, boolean rescoring) {
    static final String CLASS_NAME = "class_name";
    static final String TARGET = "target";
    static final String VERSION = "index_version";

    /** Reads the options of a stored index, or refuses them. */
    public static IndexOptions parse(Map<String, String> stored) {
        Options options = new Options("vector index", typedByUser(stored));
        options.allowOnly("similarity_function", "maximum_node_connections", "construction_beam_width",
                "search_beam_width", "quantization", "oversampling", "rescoring", "source_model");
        options.integer("maximum_node_connections", 1, 512);
        options.integer("construction_beam_width", 1, 4096);
        options.integer("search_beam_width", 1, 4096);
        boolean quantized = !options.choice("quantization", "f32", "f16", "bf16", "i8", "b1").equals("f32");
        return new IndexOptions(
                options.choice("similarity_function", "cosine", "euclidean", "dot_product"),
                options.number("oversampling", 1, 100),
                options.flag("rescoring") && quantized);
    }

    static Map<String, String> typedByUser(Map<String, String> stored) {
        Map<String, String> typed = new TreeMap<>(stored);
        typed.keySet().removeAll(Set.of(CLASS_NAME, TARGET, VERSION));
        return typed;
    }
}
