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
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.LongType;
import pilotfish.cassandra.json.FilterValues;
import pilotfish.cassandra.json.Json;

/**
 * A condition with the values of one execution.
 *
 * @param bound what stands on the right: one tuple, or any number of them after IN. A single value is a tuple of one,
 *     and a map's entry is its key and its value. A null can stand for the list, for a tuple or for a value
 */
record BoundCondition(Condition condition, List<List<ByteBuffer>> bound) {
    private static final ByteBuffer LEAST_TOKEN = LongType.instance.decompose(Long.MIN_VALUE);

    /** The tuples that a row could match: a null matches nothing. */
    List<List<ByteBuffer>> alternatives() {
        return bound == null
                ? List.of()
                : bound.stream().filter(tuple -> tuple != null && tuple.stream().allMatch(Objects::nonNull)).toList();
    }

    /** Whether it is a token's bound that all rows pass. As an upper bound, the least token ends the ring. */
    boolean spansTheRing() {
        return condition.subject == Condition.Subject.TOKEN && alternatives().contains(List.of(LEAST_TOKEN));
    }

    /** Whether {@link #toJson} says just what the condition says. */
    boolean isPrintable() {
        List<AbstractType<?>> types = condition.valueTypes();
        boolean byBytes = condition.isEquality() && condition.column().isPartitionKey();
        return !spansTheRing() && alternatives().stream().allMatch(tuple -> IntStream.range(0, tuple.size())
                .allMatch(i -> FilterValues.isPrintable(types.get(i), tuple.get(i), byBytes)));
    }

    /** A restriction for the engine. That of a plain comparison is as ScyllaDB's coordinator sends it. */
    ObjectNode toJson() {
        String symbol = switch (condition.operator) {
            case EQ, CONTAINS, CONTAINS_KEY -> "==";
            default -> condition.operator.toString();
        };
        ObjectNode json = Json.NODES.objectNode().put("type", isTuple() ? "()" + symbol + "()" : symbol);
        if (isTuple()) {
            condition.columns.stream().map(column -> column.name.toString()).forEach(json.putArray("lhs")::add);
        } else {
            json.set("lhs", condition.view().toJson(condition.column()));
        }
        return json.set("rhs", rightHandSide(condition.valueTypes()));
    }

    private JsonNode rightHandSide(List<AbstractType<?>> types) {
        if (bound == null) {
            return NullNode.instance;
        }
        if (condition.operator == Operator.IN) {
            return Json.NODES.arrayNode().addAll(bound.stream().map(tuple -> nested(types, tuple)).toList());
        }
        return takesArrays() ? nested(types, bound.get(0)) : FilterValues.scalar(types.get(0), bound.get(0).get(0));
    }

    private JsonNode nested(List<AbstractType<?>> types, List<ByteBuffer> tuple) {
        if (tuple == null) {
            return NullNode.instance;
        }
        ArrayNode array = Json.NODES.arrayNode();
        for (int i = 0; i < tuple.size(); i++) {
            array.add(FilterValues.nested(types.get(i), tuple.get(i)));
        }
        return takesArrays() ? array : array.get(0);
    }

    private boolean takesArrays() {
        return isTuple() || condition.subject == Condition.Subject.MAP_ENTRY;
    }

    private boolean isTuple() {
        return condition.subject == Condition.Subject.TUPLE;
    }
}
