package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.service.pager.PagingState;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Where a paged search stands. All of that travels in the driver's paging state, so any coordinator can go on.
 *
 * @param limit the statement's LIMIT, over all its pages
 * @param remaining how much of that is left
 * @param cursor the engine's, which begins with a count of the rows passed. Absent on the first page
 * @param mayBeShort whether the client pages, and so would come back for the rest
 */
record Page(int limit, int remaining, Optional<String> cursor, boolean mayBeShort) {
    private static final int COUNT_DIGITS = 2 * Integer.BYTES;
    private static final Pattern CURSOR = Pattern.compile("[0-7][0-9a-f]{15,}(\\.[0-9,]+)?");

    /** The page that the client asks for. */
    static Page of(QueryOptions options, int limit) {
        PagingState state = options.getPagingState();
        if (state == null) {
            return new Page(limit, limit, Optional.empty(), options.getPageSize() > 0);
        }
        String cursor = state.partitionKey == null
                ? ""
                : StandardCharsets.US_ASCII.decode(state.partitionKey.slice()).toString();
        checkTrue(CURSOR.matcher(cursor).matches() && state.rowMark == null && state.remaining > 0
                && state.remaining <= limit, "The paging state does not belong to this search");
        return new Page(limit, state.remaining, Optional.of(cursor), true);
    }

    /** The most rows that this page holds. */
    int size(QueryOptions options) {
        return options.getPageSize() > 0 ? Math.min(options.getPageSize(), remaining) : remaining;
    }

    /**
     * The state for the next page, unless this one reaches LIMIT.
     *
     * @param passed the engine's rows that this page has dealt with, of which it returned {@code returned}
     */
    Optional<PagingState> next(List<Hit> passed, int returned) {
        if (returned == remaining) {
            return Optional.empty();
        }
        Hit last = passed.get(passed.size() - 1);
        ByteBuffer next = ByteBuffer.allocate(
                Integer.BYTES + Float.BYTES + Stream.of(last.key()).mapToInt(it -> Short.BYTES + it.remaining()).sum());
        int before = cursor.map(text -> Integer.parseInt(text, 0, COUNT_DIGITS, 16)).orElse(0);
        next.putInt(before + passed.size()).putFloat((float) last.score());
        Stream.of(last.key()).forEach(value -> next.putShort((short) value.remaining()).put(value.duplicate()));
        String statistics = last.statistics().isEmpty() ? "" : "." + last.statistics();
        String text = ByteBufferUtil.bytesToHex(next.flip()) + statistics;
        return Optional.of(new PagingState(ByteBufferUtil.bytes(text), null, remaining - returned, 0));
    }
}
