package pilotfish.cassandra.search;

import com.fasterxml.jackson.core.io.NumberOutput;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.List;
import pilotfish.cassandra.json.Json;

/** The body of {@code POST .../ann}, written as ScyllaDB's coordinator writes it. */
final class AnnRequest {
    private static final MethodHandle PRINT_FLOAT = floatPrinter();

    private AnnRequest() {}

    /** @param fresh Pilotfish's own member, which ScyllaDB never sends */
    static byte[] body(
            float[] vector, int limit, List<BoundCondition> restrictions, boolean allowFiltering, boolean fresh) {
        StringBuilder body = new StringBuilder(64 + 14 * vector.length).append("{\"vector\":[");
        for (int i = 0; i < vector.length; i++) {
            body.append(i == 0 ? "" : ",").append(number(vector[i]));
        }
        body.append("],\"limit\":").append(limit);
        if (allowFiltering || !restrictions.isEmpty()) {
            ObjectNode filter = Json.NODES.objectNode();
            restrictions.stream().map(BoundCondition::toJson).forEach(filter.putArray("restrictions")::add);
            body.append(",\"filter\":").append(filter.put("allow_filtering", allowFiltering));
        }
        return body.append(fresh ? ",\"fresh\":true}" : "}").toString().getBytes(StandardCharsets.UTF_8);
    }

    /** The shortest form. Numbers that are not finite go out bare, and the engine refuses them by name. */
    private static String number(float value) {
        if (!Float.isFinite(value)) {
            return Float.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
        }
        try {
            String text = (String) PRINT_FLOAT.invokeExact(value);
            return text.endsWith(".0") ? text.substring(0, text.length() - 2) : text;
        } catch (Throwable e) {
            throw new IllegalStateException("Cannot print " + value, e);
        }
    }

    /** Jackson's printer is faster than Java 17's, but the Jackson of older Cassandra releases does not have it. */
    private static MethodHandle floatPrinter() {
        MethodHandles.Lookup lookup = MethodHandles.publicLookup();
        MethodType type = MethodType.methodType(String.class, float.class);
        try {
            try {
                return MethodHandles.insertArguments(
                        lookup.findStatic(NumberOutput.class, "toString", type.appendParameterTypes(boolean.class)),
                        1, true);
            } catch (NoSuchMethodException older) {
                return lookup.findStatic(Float.class, "toString", type);
            }
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }
}
