package pilotfish.cassandra.search;

import java.util.List;
import java.util.stream.Stream;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.schema.IndexOptions;
import pilotfish.cassandra.schema.StoredIndex;

/** A search as ScyllaDB runs it: one request with the whole filter, and no second look at the rows. */
final class ScyllaDbSearch {
    private ScyllaDbSearch() {}

    /** @param index the first on the column. If another fits the filter better, the engine uses that one */
    static List<TableRow> run(
            StoredIndex index, Target target, Filter filter, boolean allowFiltering, RowReader selected) {
        IndexOptions options = index.options();
        int candidates = target.oversampled(options);
        byte[] request =
                AnnRequest.json(target.vector(), AnnRequest.members(candidates, filter.conditions(), allowFiltering));
        byte[] answer = SpareThreads.whileWaiting(() -> Engines.CONFIGURED.search(
                filter.table().keyspace, index.name(), request, selected.deadline().forEngine()));
        List<Hit> hits = Hit.parseJson(answer, filter.table(), options.rescoring() ? candidates : target.limit());
        RowReader reader = options.rescoring() ? selected.including(Stream.of(target.column())) : selected;
        Ranking ranking = new Ranking(target.limit());
        reader.read(hits.stream().map(hit -> hit.primaryKey(filter.table())).toList(),
                row -> ranking.offer(row, options.rescoring() ? target.score(row, options.similarityFunction()) : 0));
        return ranking.best();
    }
}
