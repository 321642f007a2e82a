package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.tracing.Tracing;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.schema.IndexOptions;

/** Reads the rows that the engine names, drops those that fail WHERE or are gone, and asks for more until LIMIT. */
final class Refill {
    /** Each request is for this many times the rows of the last. Naming a row costs far less than reading it. */
    private static final int GROWTH = 4;

    private final Candidates candidates;
    private final Target target;
    private final IndexOptions options;
    private final boolean pushesAll;
    private final boolean checksVectors;
    private final Predicate<TableRow> where;
    private final RowReader reader;
    private final Ranking ranking;

    /** The engine's score of each row that has been read. */
    private final Map<PrimaryKey, Double> seen;

    Refill(Candidates candidates, Filter filter, RowReader selected) {
        Plan plan = candidates.plans().get(0);
        this.candidates = candidates;
        this.target = candidates.target();
        this.options = plan.index().options();
        this.pushesAll = plan.pushed().size() == filter.conditions().size();
        // A row can lose its vector in ways that even a fresh search does not wait for, such as TRUNCATE.
        this.checksVectors = options.rescoring() || candidates.fresh();
        this.where = filter.toPredicate();
        this.reader = selected.including(
                checksVectors ? Stream.concat(filter.columns(), Stream.of(target.column())) : filter.columns());
        this.ranking = new Ranking(target.limit());
        this.seen = new TreeMap<>(PrimaryKey.order(filter.table()));
    }

    /** The answer, unless too few of the most rows that may be read have passed. */
    Optional<List<TableRow>> run() {
        int least = target.oversampled(options);
        int most = Math.min(Math.max(Settings.MAX_CANDIDATES, 2 * least), Settings.MAX_ENGINE_LIMIT);
        int wanted = options.rescoring() ? least : target.limit();
        int count = Math.min(pushesAll ? least : GROWTH * least, most);
        while (true) {
            List<Hit> hits = candidates.nearest(count);
            readUntil(wanted, hits.iterator());
            boolean engineHasNoMore = hits.size() < count;
            Tracing.trace("Of the {} rows read so far, {} exist and pass WHERE", seen.size(), ranking.offered());
            if (ranking.offered() >= wanted || engineHasNoMore) {
                return Optional.of(ranking.best());
            }
            if (count == most) {
                return ranking.offered() >= target.limit() ? Optional.of(ranking.best()) : Optional.empty();
            }
            SearchMetrics.REFILLS.inc();
            count = Math.min(GROWTH * count, most);
        }
    }

    private void readUntil(int wanted, Iterator<Hit> hits) {
        while (ranking.offered() < wanted && hits.hasNext()) {
            // The more rows have been dropped, the more are read ahead.
            long dropped = seen.size() - ranking.offered();
            long size = Math.min(wanted - ranking.offered() + dropped, RowReader.BATCH);
            List<PrimaryKey> keys = new ArrayList<>();
            while (keys.size() < size && hits.hasNext()) {
                Hit hit = hits.next();
                PrimaryKey key = hit.primaryKey(candidates.table());
                if (seen.putIfAbsent(key, hit.score()) == null) {
                    keys.add(key);
                }
            }
            reader.read(keys, this::offer);
        }
    }

    private void offer(TableRow row) {
        if ((!checksVectors || target.hasVector(row)) && where.test(row)) {
            double score =
                    options.rescoring() ? target.score(row, options.similarityFunction()) : seen.get(row.primaryKey());
            if (score != Target.UNRANKED) {
                ranking.offer(row, score);
            }
        }
    }
}
