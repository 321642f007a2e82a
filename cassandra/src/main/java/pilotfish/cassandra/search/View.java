package pilotfish.cassandra.search;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.marshal.InetAddressType;
import org.apache.cassandra.index.sai.StorageAttachedIndex;
import org.apache.cassandra.index.sai.utils.IndexTermType;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.json.Json;

/**
 * How a condition looks at its column, in the engine's words.
 *
 * @param part what is compared: the {@code whole} value, its {@code values}, {@code keys} or {@code entries}, or the
 *     partition's {@code token}
 * @param folding the differences that the comparison overlooks
 */
record View(String part, List<String> folding) {
    static final View PLAIN = new View("whole", List.of());

    /** SAI puts text in lower case by the JVM's locale, and in these that is not what the engine does. */
    private static final boolean HAS_OWN_LOWER_CASE =
            Set.of("az", "lt", "tr").contains(Locale.getDefault().getLanguage());

    /** The view in which a plain SELECT evaluates the condition. */
    static View of(Condition condition) {
        String part = switch (condition.subject) {
            case TOKEN -> "token";
            case MAP_ENTRY -> "entries";
            case COLUMN, TUPLE ->
                    condition.isComparison() ? "whole" : condition.operator == Operator.CONTAINS ? "values" : "keys";
        };
        return new View(part, condition.stockIndex().orElse(null) instanceof StorageAttachedIndex index
                ? of(index).folding
                : List.of());
    }

    /** The view that the index holds of its column, and that the engine adopts. */
    static View of(StorageAttachedIndex index) {
        IndexTermType terms = index.termType();
        String part = !terms.isNonFrozenCollection() ? "whole"
                : terms.supports(Operator.CONTAINS) ? "values"
                : terms.supports(Operator.CONTAINS_KEY) ? "keys"
                : "entries";
        Map<String, String> options = index.getIndexMetadata().options;
        List<String> folding = new ArrayList<>();
        if (!Boolean.parseBoolean(options.getOrDefault("case_sensitive", "true"))) {
            folding.add("lowercase");
        }
        if (Boolean.parseBoolean(options.get("normalize"))) {
            folding.add("nfc");
        }
        if (Boolean.parseBoolean(options.get("ascii"))) {
            folding.add("ascii");
        }
        if (terms.indexType().unwrap() == InetAddressType.instance) {
            folding.add("ipv6");
        }
        return new View(part, List.copyOf(folding));
    }

    /** Whether the engine finds the same rows in this view as Cassandra does. */
    boolean isPortable() {
        return !(HAS_OWN_LOWER_CASE && folding.contains("lowercase"));
    }

    /** The left-hand side of a restriction. */
    JsonNode toJson(ColumnMetadata column) {
        if (equals(PLAIN)) {
            return TextNode.valueOf(column.name.toString());
        }
        ObjectNode json = Json.NODES.objectNode().put("column", column.name.toString()).put("part", part);
        if (!folding.isEmpty()) {
            ObjectNode flags = json.putObject("folding");
            folding.forEach(name -> flags.put(name, true));
        }
        return json;
    }
}
