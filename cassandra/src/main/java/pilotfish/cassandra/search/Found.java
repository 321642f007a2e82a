package pilotfish.cassandra.search;

import java.util.List;
import java.util.Optional;
import org.apache.cassandra.service.pager.PagingState;

/**
 * The rows of an answer, best first.
 *
 * @param next where a paged search goes on, unless this is its last page
 */
record Found<T>(List<T> rows, Optional<PagingState> next) {
    /** An answer that has no further page. */
    static <T> Found<T> all(List<T> rows) {
        return new Found<>(rows, Optional.empty());
    }
}
