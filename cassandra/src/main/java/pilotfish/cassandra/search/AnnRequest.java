package pilotfish.cassandra.search;

import com.fasterxml.jackson.core.io.NumberOutput;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import pilotfish.cassandra.engine.Search;
import pilotfish.cassandra.json.Json;

/** Writes a search for the engine. What ScyllaDB's coordinator would send is written as it writes it. */
final class AnnRequest {
    private static final MethodHandle PRINT_FLOAT = floatPrinter();

    private AnnRequest() {}

    /** The members that ScyllaDB has, less the vector, and with no braces around them. */
    static String members(int limit, List<BoundCondition> restrictions, boolean allowFiltering) {
        if (!allowFiltering && restrictions.isEmpty()) {
            return "\"limit\":" + limit;
        }
        ObjectNode filter = Json.NODES.objectNode();
        restrictions.stream().map(BoundCondition::toJson).forEach(filter.putArray("restrictions")::add);
        return "\"limit\":" + limit + ",\"filter\":" + filter.put("allow_filtering", allowFiltering);
    }

    /** A search by the plan, with Pilotfish's own members. */
    static Search of(Target target, int limit, Plan plan, boolean fresh, Duration quiet) {
        SearchOptions options = target.options();
        String members = members(limit, plan.pushed(), !plan.pushed().isEmpty())
                + (options.isPinned() ? ",\"pinned\":true" : "")
                + (fresh ? ",\"fresh\":true" : "")
                + (options.exact() ? ",\"exact\":true" : "")
                + (options.ef().isPresent() ? ",\"ef\":" + options.ef().getAsInt() : "");
        return new Search(target.column().ksName, plan.index().name(), target.vector(), members, quiet,
                () -> json(target.vector(), members));
    }

    /** The body of {@code POST .../ann}. */
    static byte[] json(ByteBuffer vector, String members) {
        StringBuilder body = new StringBuilder(64 + 4 * vector.remaining()).append("{\"vector\":[");
        for (int at = vector.position(); at < vector.limit(); at += Float.BYTES) {
            body.append(at == vector.position() ? "" : ",").append(number(vector.getFloat(at)));
        }
        return body.append("],").append(members).append('}').toString().getBytes(StandardCharsets.UTF_8);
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
