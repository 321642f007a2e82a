package pilotfish.cassandra.search;

import java.util.List;
import java.util.OptionalInt;
import org.apache.cassandra.db.DecoratedKey;

/** Passes on to a ranking only the best rows of each partition, for rows that come partition by partition. */
final class PartitionRanking {
    private final Ranking overall;
    private final OptionalInt limit;
    private DecoratedKey partition;
    private Ranking within = new Ranking(0);

    PartitionRanking(Ranking overall, OptionalInt limit) {
        this.overall = overall;
        this.limit = limit;
    }

    void offer(TableRow row, double score) {
        if (limit.isEmpty()) {
            overall.offer(row, score);
            return;
        }
        if (!row.key().equals(partition)) {
            endPartition();
            partition = row.key();
        }
        within.offer(row, score);
    }

    private void endPartition() {
        within.best().forEach(row -> overall.offer(row, row.score()));
        within = new Ranking(limit.orElse(0));
    }

    List<TableRow> best() {
        endPartition();
        return overall.best();
    }
}
