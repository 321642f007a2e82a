package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.tracing.Tracing;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.Settings;

/** Reads the rows that the engine names, drops those that fail WHERE or are gone, and asks for more until LIMIT. */
final class Refill {
    /** Each request is for this many times the rows of the last. Naming a row costs far less than reading it. */
    private static final int GROWTH = 4;

    private final Candidates candidates;
    private final Target target;
    private final Filter filter;
    private final Plan plan;
    private final boolean rescores;
    private final boolean checksValues;
    private final Predicate<TableRow> where;
    private final RowReader reader;

    /** The engine's word on each row that has been read. */
    private final Map<PrimaryKey, Hit> seen;
    private Ranking ranking;
    private PartitionQuota quota;

    Refill(Candidates candidates, RowReader selected) {
        this.candidates = candidates;
        this.target = candidates.target();
        this.filter = candidates.filter();
        this.plan = candidates.plans().get(0);
        // A cursor and a fusion both rest on the engine's own order.
        this.rescores = plan.index().options().rescoring() && target.isByOneVector() && target.page().isEmpty();
        // A row can lose its vector or text in ways that even a fresh search does not wait for, such as TRUNCATE.
        this.checksValues = rescores || candidates.fresh();
        this.where = filter.toPredicate();
        this.reader =
                selected.including(checksValues ? Stream.concat(filter.columns(), target.columns()) : filter.columns());
        this.seen = new TreeMap<>(PrimaryKey.order(filter.table()));
        startOver();
    }

    private void startOver() {
        seen.clear();
        ranking = new Ranking(target.limit());
        quota = new PartitionQuota(target.perPartition());
    }

    /** The answer, unless too few of the most rows that may be read have passed. A page is cut short instead. */
    Optional<Found<TableRow>> run() {
        boolean isPaged = target.page().isPresent();
        int least = target.isByOneVector() && !isPaged ? target.oversampled(plan.index().options()) : target.limit();
        int most = Math.min(Math.max(Settings.MAX_CANDIDATES, 2 * least), Settings.MAX_ENGINE_LIMIT);
        int wanted = rescores ? least : target.limit();
        boolean isWhole = plan.isWhole(filter);
        int count = Math.min(isWhole ? least : GROWTH * least, most);
        OptionalInt perPartition = isWhole ? target.perPartition() : grown(target.perPartition(), most);
        while (true) {
            List<Hit> hits = candidates.best(count, perPartition);
            readUntil(wanted, hits.iterator());
            boolean engineHasNoMore = hits.size() < count;
            Tracing.trace("Of the {} rows read so far, {} exist and pass WHERE", seen.size(), ranking.offered());
            // Later pages could not tell how many rows of a partition this one took, so a page keeps to the engine's.
            if (!isPaged && quota.isStarved(perPartition)) {
                perPartition = grown(perPartition, most);
            } else if (ranking.offered() >= wanted || engineHasNoMore) {
                return Optional.of(found(hits, engineHasNoMore));
            } else if (count == most) {
                return target.page().filter(Page::mayBeShort).isPresent() || ranking.offered() >= target.limit()
                        ? Optional.of(found(hits, false))
                        : Optional.empty();
            }
            SearchMetrics.REFILLS.inc();
            count = Math.min(GROWTH * count, most);
            // For these, a longer answer need not begin with the shorter one, nor give its rows the same scores.
            if (isPaged || target.isFused() || target.perPartition().isPresent()) {
                startOver();
            }
        }
    }

    /** A looser limit for each partition, or none if that would be as many rows as may be read in all. */
    private static OptionalInt grown(OptionalInt perPartition, int most) {
        return perPartition.stream().filter(limit -> limit < most / GROWTH).map(limit -> GROWTH * limit).findAny();
    }

    private Found<TableRow> found(List<Hit> hits, boolean engineHasNoMore) {
        List<TableRow> rows = ranking.best();
        boolean isFull = rows.size() == target.limit();
        if (target.page().isEmpty() || (engineHasNoMore && !isFull)) {
            return Found.all(rows);
        }
        int passed = isFull ? hits.indexOf(seen.get(rows.get(rows.size() - 1).primaryKey())) + 1 : hits.size();
        return new Found<>(rows, target.page().get().next(hits.subList(0, passed), rows.size()));
    }

    private void readUntil(int wanted, Iterator<Hit> hits) {
        while (ranking.offered() < wanted && hits.hasNext()) {
            // The more rows have been dropped, the more are read ahead.
            long dropped = seen.size() - ranking.offered();
            long size = Math.min(wanted - ranking.offered() + dropped, RowReader.BATCH);
            List<PrimaryKey> keys = new ArrayList<>();
            while (keys.size() < size && hits.hasNext()) {
                Hit hit = hits.next();
                PrimaryKey key = hit.primaryKey(filter.table());
                if (quota.wants(key.partition()) && seen.putIfAbsent(key, hit) == null) {
                    keys.add(key);
                }
            }
            reader.read(keys, this::offer);
        }
    }

    private void offer(TableRow row) {
        if ((!checksValues || target.canRank(row)) && where.test(row)) {
            double score = rescores
                    ? target.score(row, plan.index().options().similarityFunction())
                    : seen.get(row.primaryKey()).score();
            if (score != Target.UNRANKED && quota.takes(row.key())) {
                ranking.offer(row, score);
            }
        }
    }
}
