package pilotfish.cassandra.search;

import com.fasterxml.jackson.core.io.NumberOutput;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.StringJoiner;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.engine.Search;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.syntax.SearchClauses.Method;

/** Writes a search for the engine. What ScyllaDB's coordinator would send is written as it writes it. */
final class AnnRequest {
    /** How far down its ranking the engine is to go: in all, in each partition, and by score. */
    record Extent(int limit, OptionalInt perPartition, Optional<Float> minScore) {}

    /** Each search of a fusion gives this many times the LIMIT, as the engine has it by default. */
    private static final int DEPTH = 4;

    private static final MethodHandle PRINT_FLOAT = floatPrinter();

    private AnnRequest() {}

    /** The members that ScyllaDB has, less the query, and with no braces around them. */
    static String members(int limit, List<? extends JsonNode> restrictions, boolean allowFiltering) {
        if (!allowFiltering && restrictions.isEmpty()) {
            return "\"limit\":" + limit;
        }
        ObjectNode filter = Json.NODES.objectNode();
        filter.putArray("restrictions").addAll(restrictions);
        return "\"limit\":" + limit + ",\"filter\":" + filter.put("allow_filtering", allowFiltering);
    }

    /** A search by the plan, with Pilotfish's own members. */
    static Search of(Target target, Plan plan, Extent extent, boolean fresh, Duration quiet) {
        SearchOptions options = target.options();
        List<JsonNode> restrictions = new ArrayList<>();
        plan.pushed().forEach(condition -> restrictions.add(condition.toJson()));
        plan.clauses().forEach(clause -> restrictions.add(clause.json().orElseThrow()));
        Query first = target.first();
        String members = (first.isText() ? textMembers(first) + "," : "")
                + members(extent.limit, restrictions, !restrictions.isEmpty())
                + (options.isPinned() || extent.minScore.isPresent() ? ",\"pinned\":true" : "")
                + (fresh ? ",\"fresh\":true" : "")
                + (options.exact() ? ",\"exact\":true" : "")
                + (options.ef().isPresent() ? ",\"ef\":" + options.ef().getAsInt() : "")
                + extent.minScore.map(score -> ",\"min_score\":" + number(score)).orElse("")
                + (extent.perPartition.isPresent() ? ",\"per_partition_limit\":" + extent.perPartition.getAsInt() : "")
                + target.page().map(page -> pageMembers(page, target)).orElse("")
                + (target.isFused() ? fuseMember(target, plan) : "");
        ByteBuffer vector = first.isText() ? ByteBufferUtil.EMPTY_BYTE_BUFFER : first.value();
        return new Search(first.column().ksName, plan.index().name(),
                target.isFused() ? "hybrid" : first.isText() ? "bm25" : "ann", vector, members, quiet,
                () -> json(vector, members));
    }

    /** The text of a search or of a highlight, and how to read it. */
    static String textMembers(Query query) {
        return "\"query\":" + TextNode.valueOf(Query.text(query.value()))
                + (query.method() == Method.BM25_OF ? ",\"plain\":true" : "");
    }

    /** Fused scores depend on how many rows each search gives, so that follows the LIMIT rather than the page. */
    private static String pageMembers(Page page, Target target) {
        return ",\"paged\":true"
                + page.cursor().map(cursor -> ",\"after\":\"" + cursor + '"').orElse("")
                + (target.isFused() ? ",\"depth\":" + Math.min(DEPTH * page.limit(), Settings.MAX_ENGINE_LIMIT) : "");
    }

    private static String fuseMember(Target target, Plan plan) {
        StringJoiner searches = new StringJoiner(",", ",\"fuse\":[", "]");
        for (int i = 1; i < target.queries().size(); i++) {
            Query query = target.queries().get(i);
            searches.add("{\"index\":" + TextNode.valueOf(plan.indexes().get(i).name()) + ","
                    + (query.isText() ? textMembers(query) : vectorMember(query.value())) + "}");
        }
        return searches.toString();
    }

    /** The body of a search. One of text has an empty vector. */
    static byte[] json(ByteBuffer vector, String members) {
        return ("{" + (vector.hasRemaining() ? vectorMember(vector) + "," : "") + members + "}")
                .getBytes(StandardCharsets.UTF_8);
    }

    private static String vectorMember(ByteBuffer vector) {
        StringBuilder member = new StringBuilder(16 + 4 * vector.remaining()).append("\"vector\":[");
        for (int at = vector.position(); at < vector.limit(); at += Float.BYTES) {
            member.append(at == vector.position() ? "" : ",").append(number(vector.getFloat(at)));
        }
        return member.append(']').toString();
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
