package pilotfish.cassandra.search;

import java.util.List;
import java.util.Optional;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.tracing.Tracing;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.schema.StockIndexes;
import pilotfish.cassandra.schema.StoredIndex;

/** The same search as Cassandra runs it, on a SAI index that the column has beside its vector index. */
record Standby(SelectStatement statement, Index index) {
    /** Present if Cassandra would take the statement from a table that had only its own indexes. */
    static Optional<Standby> prepare(SelectStatement.RawStatement raw, TableMetadata table, ColumnMetadata column,
            List<Condition> conditions, ClientState client) {
        Optional<Index> index = StockIndexes.supporting(table, column, Operator.ANN);
        // Cassandra would take a vector index's filter columns for indexed ones.
        if (index.isEmpty() || !conditions.stream().map(Condition::column).allMatch(
                it -> it.isPrimaryKeyColumn() || StockIndexes.of(table).anyMatch(stock -> stock.dependsOn(it)))) {
            return Optional.empty();
        }
        try {
            return Optional.of(new Standby(raw.prepare(client), index.get()));
        } catch (InvalidRequestException refused) {
            return Optional.empty();
        }
    }

    /** Whether SAI is built, and ranks rows as the given index does. */
    boolean canReplace(StoredIndex ours) {
        return StockIndexes.isBuilt(statement.table, index)
                && StockIndexes.similarityFunction(index).equals(ours.options().similarityFunction());
    }

    /** What SAI has no index for, it can apply after it has cut its results to LIMIT, and so return too few. */
    boolean fillsLimit() {
        return !statement.getRestrictions().needFiltering(statement.table);
    }

    ResultMessage.Rows answer(String reason, QueryState state, QueryOptions options) {
        SearchMetrics.SAI_ANSWERS.inc();
        Tracing.trace("Handing the search to SAI. {}", reason);
        ClientWarn.instance.warn("The SAI index " + index.getIndexMetadata().name + " answered this search. " + reason);
        return statement.execute(state, options, Dispatcher.RequestTime.forImmediateExecution());
    }
}
