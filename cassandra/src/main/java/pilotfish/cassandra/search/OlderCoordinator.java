package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.Collection;
import java.util.List;
import org.apache.cassandra.schema.ColumnMetadata;
import pilotfish.cassandra.Release.Feature;
import pilotfish.cassandra.Settings;

/** What older releases of ScyllaDB do with the WHERE clause of a search. */
final class OlderCoordinator {
    private OlderCoordinator() {}

    /** Fails a search that such a release would fail, and one that would crash it. */
    static void check(Filter filter, Collection<ColumnMetadata> selected) {
        checkFalse(Feature.FILTERS.isMissing() && !filter.conditions().isEmpty(),
                "An ANN query does not support filtering in ScyllaDB %s", Settings.RELEASE);
        if (!Feature.WHERE_LEFT_TO_ENGINE.isMissing()) {
            return;
        }
        filter.columns().filter(column -> !selected.contains(column)).findFirst().ifPresent(column -> {
            boolean crashes = column.isPartitionKey() && filter.table().partitionKeyColumns().size() > 1;
            throw invalidRequest("ScyllaDB %s filters again on %s without fetching it, and %s; select that column",
                    Settings.RELEASE, column.name, crashes ? "the node can crash" : "fails");
        });
    }

    /** The rows that are left once such a release has filtered them again. */
    static List<TableRow> filterAgain(List<TableRow> rows, Filter filter) {
        if (!Feature.WHERE_LEFT_TO_ENGINE.isMissing()) {
            return rows;
        }
        return filter.matchesNothing() ? List.of() : rows.stream().filter(filter.toPredicate()).toList();
    }
}
