package pilotfish.cassandra.search;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.cassandra.utils.ByteBufferUtil;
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
        Query query = target.first();
        byte[] request = query.isText()
                ? AnnRequest.json(ByteBufferUtil.EMPTY_BYTE_BUFFER,
                        AnnRequest.textMembers(query) + "," + AnnRequest.members(candidates, List.of(), false))
                : AnnRequest.json(query.value(), AnnRequest.members(
                        candidates, filter.conditions().stream().map(BoundCondition::toJson).toList(), allowFiltering));
        byte[] answer = SpareThreads.whileWaiting(() -> Engines.CONFIGURED.post(filter.table().keyspace, index.name(),
                query.isText() ? "bm25" : "ann", request, selected.deadline().forEngine()));
        int most = query.isText() ? Integer.MAX_VALUE : options.rescoring() ? candidates : target.limit();
        List<Hit> hits = Hit.parseJson(answer, target, filter.table(), most);
        Hit.require(hits.size() <= candidates, "it has more results than the limit");
        RowReader reader = options.rescoring() ? selected.including(target.columns()) : selected;
        List<PrimaryKey> keys = hits.stream().map(hit -> hit.primaryKey(filter.table())).toList();
        if (options.rescoring()) {
            Ranking ranking = new Ranking(target.limit());
            reader.read(keys, row -> ranking.offer(row, target.score(row, options.similarityFunction())));
            return ranking.best();
        }
        Map<PrimaryKey, Double> scores = new TreeMap<>(PrimaryKey.order(filter.table()));
        IntStream.range(0, keys.size()).forEach(i -> scores.putIfAbsent(keys.get(i), hits.get(i).score()));
        List<TableRow> rows = new ArrayList<>();
        reader.read(keys, row -> rows.add(row.withScore(scores.get(row.primaryKey()))));
        return rows;
    }
}
