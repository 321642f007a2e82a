package pilotfish.cassandra.search;

import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;

/** Keeps the best rows of those it is offered. Of two that tie, the earlier is the better. */
final class Ranking {
    private record Entry(TableRow row, double score, long arrival) {}

    private static final Comparator<Entry> BEST_FIRST =
            Comparator.comparingDouble(Entry::score).reversed().thenComparingLong(Entry::arrival);

    private final int limit;
    private final Queue<Entry> worstFirst = new PriorityQueue<>(BEST_FIRST.reversed());
    private long offered;

    Ranking(int limit) {
        this.limit = limit;
    }

    void offer(TableRow row, double score) {
        worstFirst.add(new Entry(row, score, offered++));
        if (worstFirst.size() > limit) {
            worstFirst.remove();
        }
    }

    long offered() {
        return offered;
    }

    List<TableRow> best() {
        return worstFirst.stream().sorted(BEST_FIRST).map(entry -> entry.row.withScore(entry.score)).toList();
    }
}
