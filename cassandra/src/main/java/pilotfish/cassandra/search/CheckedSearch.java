package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.List;
import java.util.Optional;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.tracing.Tracing;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.schema.StoredIndex;

/** A search in the {@code cassandra} dialect: every row that it returns passes WHERE, and it returns enough of them. */
final class CheckedSearch {
    private final List<StoredIndex> indexes;
    private final Target target;
    private final Filter filter;
    private final List<Plan> plans;

    /** @param indexes all that are on the column */
    CheckedSearch(List<StoredIndex> indexes, Target target, Filter filter) {
        this.indexes = indexes;
        this.target = target;
        this.filter = filter;
        List<Plan> all = Plan.allFor(indexes, filter);
        // A plan stands in for a better one while that builds, but not if it would rank the rows differently.
        this.plans = all.stream().filter(plan -> similarity(plan.index()).equals(similarity(all.get(0).index())))
                .toList();
    }

    /** The index whose options apply. */
    StoredIndex index() {
        return plans.isEmpty() ? indexes.get(0) : plans.get(0).index();
    }

    /**
     * The answer by the engine's ranking, unless no index can take the filter or refilling reaches its bound.
     *
     * @param patient whether to wait for an index that is not ready
     */
    Optional<List<TableRow>> throughEngine(RowReader reader, boolean patient) {
        if (filter.matchesNothing()) {
            return Optional.of(List.of());
        }
        if (plans.isEmpty()) {
            return Optional.empty();
        }
        return new Refill(candidates(plans, patient, reader.deadline()), filter, reader).run();
    }

    /** The engine's answer as it is. With no row read, the engine must evaluate every condition. */
    List<Hit> unchecked(Deadline deadline, boolean patient) {
        if (filter.matchesNothing()) {
            return List.of();
        }
        List<Plan> whole = plans.stream().filter(plan -> plan.pushed().size() == filter.conditions().size()).toList();
        if (whole.isEmpty()) {
            throw invalidRequest("With 'read_rows': false the index must evaluate all of WHERE, and %s cannot; "
                    + "leave that option out.%s", index().name(), advice());
        }
        return candidates(whole, patient, deadline).nearest(target.limit());
    }

    private Candidates candidates(List<Plan> allowed, boolean patient, Deadline deadline) {
        return new Candidates(filter.table(), allowed, target, target.options().fresh().orElseGet(this::isAnyFresh),
                patient, deadline);
    }

    private boolean isAnyFresh() {
        return indexes.stream().anyMatch(index -> index.options().fresh());
    }

    private String advice() {
        List<String> statements =
                Advice.indexesFor(index(), filter.conditions().stream().map(BoundCondition::condition).toList());
        return statements.isEmpty() ? "" : " To make it quicker: " + String.join("; ", statements);
    }

    /** Why {@link #throughEngine} gave no answer. */
    String obstacle() {
        return plans.isEmpty()
                ? "No vector index can take its filter."
                : "Too few of the nearest rows that Pilotfish named exist and pass WHERE.";
    }

    /** The answer by comparing every matching row, or a refusal with advice. */
    List<TableRow> exactly(RowReader reader) {
        ExactScan scan = new ExactScan(filter);
        if (!scan.isNarrow()
                && indexes.stream().noneMatch(index -> Plan.picksLocalPartitions(index, filter.conditions()))) {
            throw invalidRequest("%s", Advice.globalIndex(filter.table(), index()));
        }
        String advice = advice();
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
