package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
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
    private final boolean readsVectors;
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
        this.readsVectors = options.rescoring() || candidates.fresh();
        this.where = filter.toPredicate();
        this.reader = selected.including(
                readsVectors ? Stream.concat(filter.columns(), Stream.of(target.column())) : filter.columns());
        this.ranking = new Ranking(target.limit());
        // Not by bytes: a clustering value of 1.0 finds the row that was written with 1.00.
        this.seen = new TreeMap<>(Comparator.comparing(PrimaryKey::partition)
                .thenComparing(PrimaryKey::clustering, filter.table().comparator));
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
            if (ranking.offered() >= wanted || engineHasNoMore) {
                return Optional.of(ranking.best());
            }
            if (count == most) {
                return ranking.offered() >= target.limit() ? Optional.of(ranking.best()) : Optional.empty();
            }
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
                if (seen.putIfAbsent(hit.key(), hit.score()) == null) {
                    keys.add(hit.key());
                }
            }
            reader.read(keys, this::offer);
        }
    }

    private void offer(TableRow row) {
        double exact = readsVectors ? target.score(row, options.similarityFunction()) : 0;
        if (exact != Target.UNRANKED && where.test(row)) {
            ranking.offer(row, options.rescoring() ? exact : seen.get(row.primaryKey()));
        }
    }
}
