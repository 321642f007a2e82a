package pilotfish.cassandra.search;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.util.OptionalInt;
import org.apache.cassandra.db.DecoratedKey;

/** Keeps to PER PARTITION LIMIT among the rows of one answer of the engine. */
final class PartitionQuota {
    private final OptionalInt limit;
    private final Multiset<DecoratedKey> named = HashMultiset.create();
    private final Multiset<DecoratedKey> taken = HashMultiset.create();

    PartitionQuota(OptionalInt limit) {
        this.limit = limit;
    }

    /** Counts a row that the engine named, and says whether it is worth reading. */
    boolean wants(DecoratedKey partition) {
        if (limit.isEmpty()) {
            return true;
        }
        named.add(partition);
        return taken.count(partition) < limit.getAsInt();
    }

    /** Counts a row that passes WHERE, and says whether its partition has room for it. */
    boolean takes(DecoratedKey partition) {
        return limit.isEmpty() || taken.add(partition, 1) < limit.getAsInt();
    }

    /** Whether a partition is short of rows, though the engine may have left some out to keep to {@code asked}. */
    boolean isStarved(OptionalInt asked) {
        return asked.isPresent() && named.entrySet().stream().anyMatch(partition ->
                partition.getCount() == asked.getAsInt() && taken.count(partition.getElement()) < limit.getAsInt());
    }
}
