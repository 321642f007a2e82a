package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.cql3.Terms;
import org.apache.cassandra.cql3.functions.Function;
import org.apache.cassandra.cql3.selection.RawSelector;
import org.apache.cassandra.cql3.selection.ResultSetBuilder;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.exceptions.OverloadedException;
import org.apache.cassandra.index.sai.disk.v1.IndexWriterConfig;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.SearchMetrics;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.schema.StoredIndex;
import pilotfish.cassandra.syntax.SearchClauses;

/**
 * A SELECT that the engine ranks: by a vector, by text, or by a fusion of such searches.
 *
 * <p>Being a {@code SelectStatement}, it is authorized, audited and invalidated by Cassandra like any other.
 */
public final class AnnStatement extends SelectStatement {
    /** SAI's limit is the same, unless the node raises it. */
    private static final int MAX_LIMIT =
            Dialect.SCYLLADB.isInForce() ? 1000 : Math.max(1000, IndexWriterConfig.MAX_TOP_K);

    private final SelectStatement unordered;
    private final List<Ranker> rankers;
    private final Restrictions where;
    private final List<EngineSelector> engineSelectors;
    private final Optional<Standby> standby;
    private final SearchOptions searchOptions;

    /** Present if the statement reads no rows. */
    private final Optional<KeySelection> keySelection;

    /** The select list, as Cassandra prepared it and as it was handed to Cassandra. */
    private record Selected(SelectStatement statement, Unordered raw, List<EngineSelector> engineSelectors) {}

    private AnnStatement(RawStatement raw, SearchClauses clauses, List<Ranker> rankers, Selected selected,
            SearchOptions searchOptions, ClientState client) {
        super(selected.statement.table, selected.statement.bindVariables, raw.parameters,
                selected.statement.getSelection(), selected.statement.getRestrictions(), false, null, null, null, null);
        this.unordered = selected.statement;
        this.rankers = rankers;
        this.where = new Restrictions(raw.whereClause.relations, clauses.where(), rankers, table, bindVariables);
        this.engineSelectors = selected.engineSelectors;
        this.searchOptions = searchOptions;
        ColumnMetadata column = rankers.get(0).column();
        this.keySelection = searchOptions.readsRows()
                ? Optional.empty()
                : Optional.of(new KeySelection(selected.raw, table, column, bindVariables));
        if (Dialect.CASSANDRA.isInForce()) {
            where.checkIndexed(parameters.allowFiltering);
        }
        boolean saiCanRun = Dialect.CASSANDRA.isInForce() && searchOptions.allowsSai() && !clauses.isExtended()
                && where.clauses.isEmpty() && raw.perPartitionLimit == null;
        this.standby = saiCanRun ? Standby.prepare(raw, table, column, where.conditions, client) : Optional.empty();
    }

    /** The statement, unless it is no search or the search belongs to one of Cassandra's own indexes. */
    public static Optional<CQLStatement> prepare(
            RawStatement raw, SearchClauses clauses, SearchOptions options, ClientState client) {
        if (raw.parameters.orderings.isEmpty()) {
            return Optional.empty();
        }
        TableMetadata table = Schema.instance.validateTable(raw.keyspace(), raw.name());
        List<Ranker> rankers = Ranker.prepare(raw, clauses, table, options);
        if (rankers.isEmpty()) {
            return Optional.empty();
        }
        List<RawSelector> selectors = new ArrayList<>(raw.selectClause);
        List<EngineSelector> engineSelectors =
                EngineSelector.substitute(selectors, clauses.selected(), table, Unordered.variablesOf(raw));
        Unordered rest = new Unordered(raw, selectors);
        Selected selected = new Selected(rest.prepare(client), rest, engineSelectors);
        checkShape(raw, selected.statement, options);
        return Optional.of(new AnnStatement(raw, clauses, rankers, selected, options, client));
    }

    /** Whether this is Cassandra's own statement for a search that {@link #prepare} would have taken. */
    public static boolean replaces(CQLStatement statement) {
        return statement instanceof SelectStatement select
                && select.getRestrictions().isTopK()
                && select.getRestrictions().nonPKRestrictedColumns(true).stream().anyMatch(column ->
                        column.type.isVector() && !StoredIndex.on(select.table, column.name.toString()).isEmpty());
    }

    private static void checkShape(RawStatement raw, SelectStatement unordered, SearchOptions options) {
        checkLimit(raw.limit != null, options);
        checkTrue(raw.perPartitionLimit == null || Dialect.CASSANDRA.isInForce(),
                "A search cannot have a PER PARTITION LIMIT");
        checkFalse(raw.parameters.isDistinct, "A search cannot be DISTINCT");
        checkFalse(unordered.getSelection().isAggregate() || !raw.parameters.groups.isEmpty(),
                "A search cannot use aggregation or GROUP BY");
        checkFalse(raw.whereClause.containsCustomExpressions(), "Unsupported restriction in a search: expr()");
    }

    private static int maxLimit(SearchOptions options) {
        return options.paged() ? Settings.MAX_ENGINE_LIMIT : MAX_LIMIT;
    }

    private static void checkLimit(boolean isValid, SearchOptions options) {
        if (!isValid) {
            throw invalidRequest("A search needs a LIMIT, from 1 to %s%s", maxLimit(options),
                    options.paged() || Dialect.SCYLLADB.isInForce()
                            ? ""
                            : "; for more, add WITH ann_options = {'paged': true}");
        }
    }

    @Override
    public Iterable<Function> getFunctions() {
        List<Function> functions = new ArrayList<>();
        unordered.getFunctions().forEach(functions::add);
        rankers.forEach(ranker -> ranker.query().addFunctionsTo(functions));
        Terms.addFunctions(where.terms, functions);
        return functions;
    }

    /** Filtering or ordering by a masked column would reveal it, so that takes Cassandra's permission for it. */
    @Override
    public void authorize(ClientState client) {
        super.authorize(client);
        if (!table.hasMaskedColumns() || client.hasTablePermission(table, Permission.UNMASK)) {
            return;
        }
        if (shownColumns().anyMatch(ColumnMetadata::isMasked)) {
            client.ensureTablePermission(table, Permission.UNMASK);
        }
        if (Stream.concat(rankers.stream().map(Ranker::column), where.columns.stream())
                .anyMatch(ColumnMetadata::isMasked)) {
            client.ensureTablePermission(table, Permission.SELECT_MASKED);
        }
    }

    /** The columns whose text is highlighted. */
    private Stream<ColumnMetadata> shownColumns() {
        return engineSelectors.stream().flatMap(EngineSelector::shownColumns);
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
        Target target = target(options);
        Filter filter = where.bind(target.first(), options);
        engineSelectors.forEach(selector -> selector.check(target, options));
        if (Dialect.SCYLLADB.isInForce()) {
            OlderCoordinator.check(filter, getSelection().getColumns());
            StoredIndex index = rankers.get(0).indexes().get(0);
            RowReader reader = reader(state, options, Deadline.of(time, searchOptions.timeout(), false));
            List<TableRow> rows = ScyllaDbSearch.run(index, target, filter, parameters.allowFiltering, reader);
            return result(
                    Found.all(OlderCoordinator.filterAgain(rows, filter)), target, List.of(index), reader, options);
        }
        return executeChecked(new CheckedSearch(rankers, target, filter), target, state, options, time);
    }

    private Target target(QueryOptions options) {
        int limit = unordered.getLimit(options);
        checkLimit(limit <= maxLimit(searchOptions), searchOptions);
        Optional<Page> page = searchOptions.paged() ? Optional.of(Page.of(options, limit)) : Optional.empty();
        if (page.isEmpty() && options.getPageSize() > 0 && options.getPageSize() < limit) {
            ClientWarn.instance.warn("This search is not paged: all rows are returned at once");
        }
        int perPartition = unordered.getPerPartitionLimit(options);
        boolean binds = perPartition < limit && !table.clusteringColumns().isEmpty();
        return new Target(rankers.stream().map(ranker -> ranker.bind(options)).toList(),
                page.map(it -> it.size(options)).orElse(limit),
                binds ? OptionalInt.of(perPartition) : OptionalInt.empty(), page, searchOptions);
    }

    /** Asks the engine; failing that SAI, if the column has it; and failing that, compares every matching row. */
    private ResultMessage.Rows executeChecked(
            CheckedSearch search, Target target, QueryState state, QueryOptions options, Dispatcher.RequestTime time) {
        Optional<Standby> sai = standby.filter(it -> it.canReplace(search.index()));
        Deadline deadline = Deadline.of(time, searchOptions.timeout(), sai.isPresent());
        RowReader reader = reader(state, options, deadline);
        Optional<Found<TableRow>> found;
        try {
            if (keySelection.isPresent()) {
                String similarity = search.index().options().similarityFunction();
                var toRow = keySelection.get().bind(target, similarity, options, state.getClientState());
                ResultSet result = new ResultSet(getResultMetadata().copy());
                Found<Hit> hits = search.unchecked(deadline, sai.isEmpty());
                hits.rows().forEach(hit -> result.addRow(toRow.apply(hit)));
                hits.next().ifPresent(result.metadata::setHasMorePages);
                return new ResultMessage.Rows(result);
            }
            found = search.throughEngine(reader, sai.isEmpty());
        } catch (EngineException | OverloadedException e) {
            // SAI may have finished its build while the search waited.
            return standby.filter(it -> it.canReplace(search.index())).orElseThrow(() -> e)
                    .answer(e.getMessage(), state, options);
        }
        if (found.isEmpty() && sai.filter(Standby::fillsLimit).isPresent()) {
            return sai.get().answer(search.obstacle(), state, options);
        }
        return result(
                found.orElseGet(() -> Found.all(search.exactly(reader))), target, search.indexes(), reader, options);
    }

    private RowReader reader(QueryState state, QueryOptions options, Deadline deadline) {
        // For a selection of key columns alone, Cassandra's own filter would fetch every value of the row.
        ColumnFilter columns = getSelection().getColumns().stream().allMatch(ColumnMetadata::isPrimaryKeyColumn)
                ? ColumnFilter.selection(table, RegularAndStaticColumns.NONE, false)
                : getSelection().newSelectors(options).getColumnFilter();
        RowReader reader = new RowReader(table, columns, options.getConsistency(), state.getClientState(),
                options.getNowInSeconds(state), deadline);
        return engineSelectors.isEmpty() ? reader : reader.including(shownColumns());
    }

    /** @param indexes the index of each query */
    private ResultMessage.Rows result(
            Found<TableRow> found, Target target, List<StoredIndex> indexes, RowReader reader, QueryOptions options) {
        boolean unmask = !table.hasMaskedColumns() || reader.client().hasTablePermission(table, Permission.UNMASK);
        ResultSetBuilder result =
                new ResultSetBuilder(getResultMetadata(), getSelection().newSelectors(options), unmask);
        try {
            engineSelectors.forEach(it -> it.supply(found.rows(), target, indexes, options, reader.deadline()));
            found.rows().forEach(row -> processPartition(row.asPartition(), options, result, reader.nowInSec()));
            ResultSet built = result.build();
            ReadSize.check(this, result, options);
            found.next().ifPresent(built.metadata::setHasMorePages);
            return new ResultMessage.Rows(built);
        } finally {
            engineSelectors.forEach(EngineSelector::release);
        }
    }

    /** The inherited method would ignore the search and return the whole table. */
    @Override
    public ResultMessage.Rows executeLocally(QueryState state, QueryOptions options) {
        return standby.orElseThrow(() -> invalidRequest("A search cannot run at NODE_LOCAL"))
                .statement().executeLocally(state, options);
    }
}
