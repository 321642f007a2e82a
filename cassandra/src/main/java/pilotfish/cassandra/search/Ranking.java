package pilotfish.cassandra.search;

import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;

/** Keeps the best rows of those it is offered. */
final class Ranking {
    private record Entry(TableRow row, double score, long arrival) {}

    private final int limit;
    private final Comparator<Entry> bestFirst;
    private final Queue<Entry> worstFirst;
    private long offered;

    /** For rows that come in the engine's order: of two that tie, the earlier is the better. */
    Ranking(int limit) {
        this(limit, (one, other) -> 0);
    }

    Ranking(int limit, Comparator<TableRow> ties) {
        this.limit = limit;
        this.bestFirst = Comparator.comparingDouble(Entry::score).reversed()
                .thenComparing(Entry::row, ties)
                .thenComparingLong(Entry::arrival);
        this.worstFirst = new PriorityQueue<>(bestFirst.reversed());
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
        return worstFirst.stream().sorted(bestFirst).map(entry -> entry.row.withScore(entry.score)).toList();
    }
}
