package pilotfish.cassandra.system;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;

/** What the paged reads of one table's log, through this node, would have cost ScyllaDB. */
record LogReads(AtomicLong rowsRead, AtomicLong rowsReturned, AtomicLong laterPagesOfIn) {
    private static final Cache<List<String>, LogReads> ALL = Caffeine.newBuilder().maximumSize(4096).build();

    static LogReads of(String keyspace, String table) {
        return ALL.get(List.of(keyspace, table),
                unused -> new LogReads(new AtomicLong(), new AtomicLong(), new AtomicLong()));
    }
}
