package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.service.pager.PagingState;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * Where a paged search stands. All of that travels in the driver's paging state, so any coordinator can go on.
 *
 * @param limit the statement's LIMIT, over all its pages
 * @param remaining how much of that is left
 * @param cursor the engine's: a count of the rows passed, and the score and key of the last. Absent on the first page
 */
record Page(int limit, int remaining, Optional<ByteBuffer> cursor) {
    /** The page that the client asks for. */
    static Page of(QueryOptions options, int limit) {
        PagingState state = options.getPagingState();
        if (state == null) {
            return new Page(limit, limit, Optional.empty());
        }
        checkTrue(state.partitionKey != null && state.partitionKey.remaining() > Integer.BYTES + Float.BYTES
                        && state.rowMark == null && state.remaining > 0 && state.remaining <= limit,
                "The paging state does not belong to this search");
        return new Page(limit, state.remaining, Optional.of(state.partitionKey));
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
        next.putInt(cursor.map(ByteBufferUtil::toInt).orElse(0) + passed.size()).putFloat((float) last.score());
        Stream.of(last.key()).forEach(value -> next.putShort((short) value.remaining()).put(value.duplicate()));
        return Optional.of(new PagingState(next.flip(), null, remaining - returned, 0));
    }
}
