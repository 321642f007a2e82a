package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.tracing.Tracing;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.schema.StoredIndex;

/** A search in the {@code cassandra} dialect: every row that it returns passes WHERE, and it returns enough of them. */
final class CheckedSearch {
    private final List<Ranker> rankers;
    private final Target target;
    private final Filter filter;
    private final List<Plan> plans;

    CheckedSearch(List<Ranker> rankers, Target target, Filter filter) {
        this.rankers = rankers;
        this.target = target;
        this.filter = filter;
        List<Plan> all = Plan.allFor(rankers, filter);
        // A plan stands in for a better one while that builds, but not if it would rank the rows differently.
        this.plans = all.stream().filter(plan -> similarity(plan.index()).equals(similarity(all.get(0).index())))
                .toList();
    }

    /** The index whose options apply. */
    StoredIndex index() {
        return plans.isEmpty() ? rankers.get(0).indexes().get(0) : plans.get(0).index();
    }

    /** The index of each query, by the best plan. With no plan, that of the first query alone. */
    List<StoredIndex> indexes() {
        return plans.isEmpty() ? List.of(index()) : plans.get(0).indexes();
    }

    /**
     * The answer by the engine's ranking, unless no index can take the filter or refilling reaches its bound.
     *
     * @param patient whether to wait for an index that is not ready
     */
    Optional<Found<TableRow>> throughEngine(RowReader reader, boolean patient) {
        if (filter.matchesNothing()) {
            return Optional.of(Found.all(List.of()));
        }
        if (plans.isEmpty()) {
            return Optional.empty();
        }
        // What the engine leaves out of such a ranking, no later page could make up for.
        boolean needsWhole = target.page().isPresent() && (target.isFused() || target.perPartition().isPresent());
        List<Plan> allowed = needsWhole ? wholePlans("'paged' beside RRF() or PER PARTITION LIMIT") : plans;
        return new Refill(candidates(allowed, patient, reader.deadline()), reader).run();
    }

    /** The engine's answer as it is. With no row read, the engine must evaluate every condition. */
    Found<Hit> unchecked(Deadline deadline, boolean patient) {
        if (filter.matchesNothing()) {
            return Found.all(List.of());
        }
        List<Hit> hits = candidates(wholePlans("'read_rows': false"), patient, deadline)
                .best(target.limit(), target.perPartition());
        return new Found<>(hits,
                target.page().filter(page -> hits.size() == target.limit()).flatMap(it -> it.next(hits, hits.size())));
    }

    private List<Plan> wholePlans(String option) {
        List<Plan> whole = plans.stream().filter(plan -> plan.isWhole(filter)).toList();
        if (whole.isEmpty()) {
            throw invalidRequest("With %s the index must evaluate all of WHERE, and %s cannot; "
                    + "leave that option out.%s", option, index().name(), advice());
        }
        return whole;
    }

    private Candidates candidates(List<Plan> allowed, boolean patient, Deadline deadline) {
        return new Candidates(
                filter, allowed, target, target.options().fresh().orElseGet(this::isAnyFresh), patient, deadline);
    }

    private boolean isAnyFresh() {
        Predicate<StoredIndex> isFresh = index -> index.options().fresh();
        return rankers.stream().anyMatch(ranker -> ranker.indexes().stream().anyMatch(isFresh))
                || filter.textIndexes().stream().anyMatch(isFresh);
    }

    private String advice() {
        List<String> statements = Advice.indexesFor(indexes(),
                Stream.concat(filter.conditions().stream().map(BoundCondition::condition),
                        filter.clauses().stream().flatMap(bound -> bound.clause().conditions())).toList());
        return statements.isEmpty() ? "" : " To make it quicker: " + String.join("; ", statements);
    }

    /** Why {@link #throughEngine} gave no answer. */
    String obstacle() {
        return plans.isEmpty()
                ? "No index can take its filter."
                : "Too few of the nearest rows that Pilotfish named exist and pass WHERE.";
    }

    /** The answer by comparing every matching row, or a refusal with advice. */
    List<TableRow> exactly(RowReader reader) {
        ExactScan scan = new ExactScan(filter);
        boolean canScan = target.isByOneVector() && target.page().isEmpty() && filter.textIndexes().isEmpty();
        for (Ranker ranker : rankers) {
            if (!(canScan && scan.isNarrow())
                    && ranker.indexes().stream().noneMatch(it -> Plan.picksLocalPartitions(it, filter.conditions()))) {
                throw invalidRequest("%s", Advice.globalIndex(filter.table(), ranker.indexes().get(0)));
            }
        }
        String advice = advice();
        checkTrue(canScan, "The search was aborted. %s Only the engine can answer it, so it takes a filter that an "
                + "index evaluates, or one that more rows pass.%s", obstacle(), advice);
        SearchMetrics.EXACT_SCANS.inc();
        Tracing.trace("Comparing the query with every matching row. {}", obstacle());
        List<TableRow> rows = scan.run(target, similarity(index()), reader).orElseThrow(() -> invalidRequest(
                "The search was aborted. %s The matching rows could not all be compared in time; narrow WHERE, or "
                        + "allow longer with USING TIMEOUT.%s", obstacle(), advice));
        ClientWarn.instance.warn("This search compared every matching row. " + obstacle() + advice);
        return rows;
    }

    private static String similarity(StoredIndex index) {
        return index.options().similarityFunction();
    }
}
