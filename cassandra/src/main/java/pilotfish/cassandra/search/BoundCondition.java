package pilotfish.cassandra.search;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.cassandra.cql3.Operator;
import pilotfish.cassandra.json.FilterValues;
import pilotfish.cassandra.json.Json;

/**
 * A condition with the values of one execution.
 *
 * @param bound what stands on the right: one tuple, or any number of them after IN. A single value is a tuple of one,
 *     and a map's entry is its key and its value. A null can stand for the list, for a tuple or for a value
 */
record BoundCondition(Condition condition, List<List<ByteBuffer>> bound) {
    /** The tuples that a row could match: a null matches nothing. */
    List<List<ByteBuffer>> alternatives() {
        return bound == null
                ? List.of()
                : bound.stream().filter(tuple -> tuple != null && tuple.stream().allMatch(Objects::nonNull)).toList();
    }

    /** Whether {@link #toJson} says just what the condition says. */
    boolean isPrintable() {
        return condition.isComparison() && alternatives().stream().allMatch(tuple -> IntStream.range(0, tuple.size())
                .allMatch(i -> FilterValues.isPrintable(condition.columns.get(i).type, tuple.get(i))));
    }

    /** A comparison as ScyllaDB's coordinator sends it. */
    JsonNode toJson() {
        String symbol = condition.operator == Operator.EQ ? "==" : condition.operator.toString();
        ObjectNode json = Json.NODES.objectNode().put("type", isTuple() ? "()" + symbol + "()" : symbol);
        if (isTuple()) {
            condition.columns.stream().map(column -> column.name.toString()).forEach(json.putArray("lhs")::add);
        } else {
            json.put("lhs", condition.column().name.toString());
        }
        return json.set("rhs", rightHandSide());
    }

    private JsonNode rightHandSide() {
        if (bound == null) {
            return NullNode.instance;
        }
        if (condition.operator == Operator.IN) {
            return Json.NODES.arrayNode().addAll(bound.stream().map(this::nested).toList());
        }
        return isTuple() ? nested(bound.get(0)) : FilterValues.scalar(condition.column().type, bound.get(0).get(0));
    }

    private JsonNode nested(List<ByteBuffer> tuple) {
        if (tuple == null) {
            return NullNode.instance;
        }
        ArrayNode array = Json.NODES.arrayNode();
        for (int i = 0; i < tuple.size(); i++) {
            array.add(FilterValues.nested(condition.columns.get(i).type, tuple.get(i)));
        }
        return isTuple() ? array : array.get(0);
    }

    private boolean isTuple() {
        return condition.subject == Condition.Subject.TUPLE;
    }
}
