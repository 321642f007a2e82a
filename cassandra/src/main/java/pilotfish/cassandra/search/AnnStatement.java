package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.Ordering;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.cql3.Terms;
import org.apache.cassandra.cql3.functions.Function;
import org.apache.cassandra.cql3.restrictions.SingleColumnRestriction;
import org.apache.cassandra.cql3.selection.ResultSetBuilder;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.exceptions.OverloadedException;
import org.apache.cassandra.index.sai.disk.v1.IndexWriterConfig;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.serializers.MarshalException;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.schema.StockIndexes;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * {@code SELECT ... ORDER BY column ANN OF vector LIMIT n} on a vector index.
 *
 * <p>Being a {@code SelectStatement}, it is authorized, audited and invalidated by Cassandra like any other.
 */
public final class AnnStatement extends SelectStatement {
    /** SAI's limit is the same, unless the node raises it. */
    private static final int MAX_LIMIT =
            Dialect.SCYLLADB.isInForce() ? 1000 : Math.max(1000, IndexWriterConfig.MAX_TOP_K);

    private final SelectStatement unordered;
    private final SingleColumnRestriction.AnnRestriction ordering;
    private final List<Condition> conditions;
    private final List<StoredIndex> indexes;
    private final Optional<Standby> standby;
    private final SearchOptions searchOptions;

    /** Present if the statement reads no rows. */
    private final Optional<KeySelection> keySelection;

    private AnnStatement(RawStatement raw, SelectStatement unordered, Ordering ordering, List<StoredIndex> indexes,
            SearchOptions searchOptions, ClientState client) {
        super(unordered.table, unordered.bindVariables, raw.parameters, unordered.getSelection(),
                unordered.getRestrictions(), false, null, null, null, null);
        this.unordered = unordered;
        this.ordering = (SingleColumnRestriction.AnnRestriction) ordering.expression.toRestriction();
        this.conditions = raw.whereClause.relations.stream()
                .map(relation -> new Condition(relation, table, bindVariables))
                .sorted(Comparator.comparingInt(Condition::rank))
                .toList();
        this.indexes = indexes;
        this.searchOptions = searchOptions;
        this.keySelection = searchOptions.readsRows()
                ? Optional.empty()
                : Optional.of(new KeySelection(raw, table, ordering.expression.getColumn(), bindVariables));
        if (Dialect.CASSANDRA.isInForce()) {
            checkFilteringAllowed();
            this.standby = Standby.prepare(raw, table, ordering.expression.getColumn(), conditions, client)
                    .filter(sai -> searchOptions.allowsSai());
        } else {
            this.standby = Optional.empty();
        }
    }

    /** The statement, unless it is no search or the search belongs to one of Cassandra's own indexes. */
    public static Optional<CQLStatement> prepare(RawStatement raw, SearchOptions options, ClientState client) {
        if (raw.parameters.orderings.isEmpty()) {
            return Optional.empty();
        }
        TableMetadata table = Schema.instance.validateTable(raw.keyspace(), raw.name());
        Unordered rest = new Unordered(raw);
        Optional<Ordering> search = raw.parameters.orderings.stream()
                .map(ordering -> ordering.bind(table, rest.variables()))
                .filter(ordering -> ordering.expression.hasNonClusteredOrdering())
                .findFirst();
        if (search.isEmpty()) {
            return Optional.empty();
        }
        ColumnMetadata column = search.get().expression.getColumn();
        List<StoredIndex> indexes = StoredIndex.on(table, column.name.toString());
        if (indexes.isEmpty()) {
            checkTrue(StockIndexes.supporting(table, column, Operator.ANN).isPresent(),
                    "ANN ordering needs the column %s to be indexed using 'vector_index': "
                            + "CREATE CUSTOM INDEX ON %s(%s) USING 'vector_index'",
                    column.name, table, column.name.toCQLString());
            return Optional.empty();
        }
        SelectStatement unordered = rest.prepare(client);
        checkShape(raw, search.get(), unordered);
        return Optional.of(
                new AnnStatement(raw, unordered, search.get(), allowed(indexes, options), options, client));
    }

    private static List<StoredIndex> allowed(List<StoredIndex> indexes, SearchOptions options) {
        List<StoredIndex> allowed =
                indexes.stream().filter(index -> options.index().orElse(index.name()).equals(index.name())).toList();
        checkFalse(allowed.isEmpty(), "The ANN option 'index' must name a vector index of the column: %s",
                String.join(", ", indexes.stream().map(StoredIndex::name).toList()));
        return allowed;
    }

    /** Whether this is Cassandra's own statement for a search that {@link #prepare} would have taken. */
    public static boolean replaces(CQLStatement statement) {
        return statement instanceof SelectStatement select
                && select.getRestrictions().isTopK()
                && select.getRestrictions().nonPKRestrictedColumns(true).stream()
                        .anyMatch(column -> !StoredIndex.on(select.table, column.name.toString()).isEmpty());
    }

    private static void checkShape(RawStatement raw, Ordering ordering, SelectStatement unordered) {
        checkTrue(raw.limit != null, "An ANN query needs a LIMIT, from 1 to %s", MAX_LIMIT);
        checkTrue(raw.perPartitionLimit == null, "An ANN query cannot have a PER PARTITION LIMIT");
        checkTrue(raw.parameters.orderings.size() == 1, "An ANN query cannot have a second ordering");
        checkTrue(ordering.direction == Ordering.Direction.ASC, "An ANN query cannot be ordered DESC");
        checkFalse(raw.parameters.isDistinct, "An ANN query cannot be DISTINCT");
        checkFalse(unordered.getSelection().isAggregate() || !raw.parameters.groups.isEmpty(),
                "An ANN query cannot use aggregation or GROUP BY");
        checkFalse(raw.whereClause.containsCustomExpressions(), "Unsupported restriction in an ANN query: expr()");
    }

    /** As in a plain SELECT, ALLOW FILTERING is needed for a condition that no index and no key helps with. */
    private void checkFilteringAllowed() {
        List<Condition> unaided = conditions.stream()
                .filter(condition -> condition.stockIndex().isEmpty())
                .filter(condition -> indexes.stream().noneMatch(index -> Plan.canFilter(index, condition)))
                .toList();
        if (!parameters.allowFiltering && !unaided.isEmpty()) {
            StoredIndex leastLocal =
                    Collections.min(indexes, Comparator.comparingInt(index -> index.columns().partition().size()));
            List<String> statements = Advice.indexesFor(leastLocal, unaided);
            throw invalidRequest("No index can evaluate the restriction of %s, so this search may read many rows. "
                    + "Add ALLOW FILTERING%s", unaided.get(0).column().name,
                    statements.isEmpty() ? "" : ", or create an index: " + String.join("; ", statements));
        }
    }

    @Override
    public Iterable<Function> getFunctions() {
        List<Function> functions = new ArrayList<>();
        unordered.getFunctions().forEach(functions::add);
        ordering.addFunctionsTo(functions);
        conditions.forEach(condition -> Terms.addFunctions(condition.terms, functions));
        return functions;
    }

    /** Filtering or ordering by a masked column would reveal it, so that takes Cassandra's permission for it. */
    @Override
    public void authorize(ClientState client) {
        super.authorize(client);
        boolean masked = ordering.getFirstColumn().isMasked()
                || conditions.stream().flatMap(c -> c.columns.stream()).anyMatch(ColumnMetadata::isMasked);
        if (masked && !client.hasTablePermission(table, Permission.UNMASK)) {
            client.ensureTablePermission(table, Permission.SELECT_MASKED);
        }
    }

    @Override
    public ResultMessage.Rows execute(QueryState state, QueryOptions options, Dispatcher.RequestTime time) {
        long began = System.nanoTime();
        try {
            return search(state, options, time);
        } finally {
            SearchMetrics.LATENCY.update(System.nanoTime() - began, TimeUnit.NANOSECONDS);
        }
    }

    private ResultMessage.Rows search(QueryState state, QueryOptions options, Dispatcher.RequestTime time) {
        options.getConsistency().validateForRead();
        Guardrails.readConsistencyLevels.guard(EnumSet.of(options.getConsistency()), state.getClientState());
        int limit = unordered.getLimit(options);
        checkTrue(limit <= MAX_LIMIT, "An ANN query needs a LIMIT, from 1 to %s", MAX_LIMIT);
        if (options.getPageSize() > 0 && options.getPageSize() < limit) {
            ClientWarn.instance.warn("ANN queries are not paged: all rows are returned at once");
        }
        Target target = new Target(ordering.getFirstColumn(), vector(options), limit, searchOptions);
        Filter filter = new Filter(table, conditions.stream().map(condition -> condition.bind(options)).toList());
        if (Dialect.SCYLLADB.isInForce()) {
            OlderCoordinator.check(filter, getSelection().getColumns());
            RowReader reader = reader(state, options, Deadline.of(time, searchOptions.timeout(), false));
            List<TableRow> rows = ScyllaDbSearch.run(indexes.get(0), target, filter, parameters.allowFiltering, reader);
            return result(OlderCoordinator.filterAgain(rows, filter), reader, options);
        }
        return executeChecked(new CheckedSearch(indexes, target, filter), target, state, options, time);
    }

    /** Asks the engine; failing that SAI, if the column has it; and failing that, compares every matching row. */
    private ResultMessage.Rows executeChecked(
            CheckedSearch search, Target target, QueryState state, QueryOptions options, Dispatcher.RequestTime time) {
        Optional<Standby> sai = standby.filter(it -> it.canReplace(search.index()));
        Deadline deadline = Deadline.of(time, searchOptions.timeout(), sai.isPresent());
        RowReader reader = reader(state, options, deadline);
        Optional<List<TableRow>> rows;
        try {
            if (keySelection.isPresent()) {
                String similarity = search.index().options().similarityFunction();
                var toRow = keySelection.get().bind(target, similarity, options, state.getClientState());
                ResultSet result = new ResultSet(getResultMetadata().copy());
                search.unchecked(deadline, sai.isEmpty()).forEach(hit -> result.addRow(toRow.apply(hit)));
                return new ResultMessage.Rows(result);
            }
            rows = search.throughEngine(reader, sai.isEmpty());
        } catch (EngineException | OverloadedException e) {
            // SAI may have finished its build while the search waited.
            return standby.filter(it -> it.canReplace(search.index())).orElseThrow(() -> e)
                    .answer(e.getMessage(), state, options);
        }
        if (rows.isEmpty() && sai.filter(Standby::fillsLimit).isPresent()) {
            return sai.get().answer(search.obstacle(), state, options);
        }
        return result(rows.orElseGet(() -> search.exactly(reader)), reader, options);
    }

    private RowReader reader(QueryState state, QueryOptions options, Deadline deadline) {
        // For a selection of key columns alone, Cassandra's own filter would fetch every value of the row.
        ColumnFilter columns = getSelection().getColumns().stream().allMatch(ColumnMetadata::isPrimaryKeyColumn)
                ? ColumnFilter.selection(table, RegularAndStaticColumns.NONE, false)
                : getSelection().newSelectors(options).getColumnFilter();
        return new RowReader(table, columns, options.getConsistency(), state.getClientState(),
                options.getNowInSeconds(state), deadline);
    }

    private ResultMessage.Rows result(List<TableRow> rows, RowReader reader, QueryOptions options) {
        boolean unmask = !table.hasMaskedColumns() || reader.client().hasTablePermission(table, Permission.UNMASK);
        ResultSetBuilder result =
                new ResultSetBuilder(getResultMetadata(), getSelection().newSelectors(options), unmask);
        rows.forEach(row -> processPartition(row.asPartition(), options, result, reader.nowInSec()));
        ResultSet built = result.build();
        ReadSize.check(this, result, options);
        return new ResultMessage.Rows(built);
    }

    /** The inherited method would ignore the search and return the whole table. */
    @Override
    public ResultMessage.Rows executeLocally(QueryState state, QueryOptions options) {
        return standby.orElseThrow(() -> invalidRequest("An ANN query cannot run at NODE_LOCAL"))
                .statement().executeLocally(state, options);
    }

    private ByteBuffer vector(QueryOptions options) {
        VectorType<?> type = (VectorType<?>) ordering.getFirstColumn().type;
        ByteBuffer value;
        try {
            value = ordering.value(options);
        } catch (InvalidRequestException | MarshalException | IndexOutOfBoundsException e) {
            throw invalidRequest("The vector of ANN OF must have %d dimensions: %s", type.dimension, e.getMessage());
        }
        checkTrue(value != null && value.remaining() == type.dimension * Float.BYTES,
                "The vector of ANN OF must not be null, and must have %s dimensions", type.dimension);
        // ScyllaDB leaves this to the engine, which an exact scan never asks.
        for (int i = 0; i < type.dimension && Dialect.CASSANDRA.isInForce(); i++) {
            if (!Float.isFinite(value.getFloat(value.position() + i * Float.BYTES))) {
                throw invalidRequest("Component %d of the vector of ANN OF is not a finite number", i);
            }
        }
        return value;
    }
}
