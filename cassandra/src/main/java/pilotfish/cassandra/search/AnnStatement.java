package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.Ordering;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Terms;
import org.apache.cassandra.cql3.functions.Function;
import org.apache.cassandra.cql3.restrictions.SingleColumnRestriction;
import org.apache.cassandra.cql3.selection.ResultSetBuilder;
import org.apache.cassandra.cql3.selection.Selection;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.SinglePartitionReadCommand;
import org.apache.cassandra.db.filter.ColumnFilter;
import org.apache.cassandra.db.filter.DataLimits;
import org.apache.cassandra.db.guardrails.Guardrails;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.db.partitions.FilteredPartition;
import org.apache.cassandra.db.partitions.PartitionIterator;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.index.IndexRegistry;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.serializers.MarshalException;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.schema.IndexColumns;
import pilotfish.cassandra.schema.IndexOptions;
import pilotfish.cassandra.schema.VectorIndex;

/**
 * {@code SELECT ... ORDER BY column ANN OF vector LIMIT n} on a vector index.
 *
 * <p>Being a {@code SelectStatement}, it is authorized, audited and invalidated by Cassandra like any other.
 */
public final class AnnStatement extends SelectStatement {
    private static final int MAX_LIMIT = 1000;

    private final SelectStatement unordered;
    private final SingleColumnRestriction.AnnRestriction target;
    private final List<Condition> conditions;
    private final String indexName;
    private final IndexOptions indexOptions;
    private final Optional<Duration> timeout;

    private AnnStatement(RawStatement raw, SelectStatement unordered, Ordering ordering, IndexMetadata index,
            Optional<Duration> timeout) {
        super(unordered.table, unordered.bindVariables, raw.parameters, unordered.getSelection(),
                unordered.getRestrictions(), false, null, null, null, null);
        this.unordered = unordered;
        this.target = (SingleColumnRestriction.AnnRestriction) ordering.expression.toRestriction();
        this.conditions = raw.whereClause.relations.stream()
                .map(relation -> new Condition(relation, table, bindVariables))
                .sorted(Comparator.comparingInt(Condition::rank))
                .toList();
        this.indexName = index.name;
        this.indexOptions = IndexOptions.parse(index.options);
        this.timeout = timeout;
    }

    /** The statement, unless it is no search or the search belongs to one of Cassandra's own indexes. */
    public static Optional<CQLStatement> prepare(RawStatement raw, Optional<Duration> timeout, ClientState client) {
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
        Optional<IndexMetadata> index = indexOn(table, column);
        if (index.isEmpty()) {
            checkTrue(hasOtherIndex(table, column),
                    "ANN ordering needs the column %s to be indexed using 'vector_index': "
                            + "CREATE CUSTOM INDEX ON %s(%s) USING 'vector_index'",
                    column.name, table, column.name.toCQLString());
            return Optional.empty();
        }
        SelectStatement unordered = rest.prepare(client);
        checkShape(raw, search.get(), unordered);
        return Optional.of(new AnnStatement(raw, unordered, search.get(), index.get(), timeout));
    }

    /** Whether this is Cassandra's own statement for a search that {@link #prepare} would have taken. */
    public static boolean replaces(CQLStatement statement) {
        return statement instanceof SelectStatement select
                && select.getRestrictions().isTopK()
                && select.getRestrictions().nonPKRestrictedColumns(true).stream()
                        .anyMatch(column -> indexOn(select.table, column).isPresent());
    }

    /** The first index on the column. If another fits the filter better, the engine uses that one. */
    private static Optional<IndexMetadata> indexOn(TableMetadata table, ColumnMetadata column) {
        return VectorIndex.allOf(table).stream()
                .filter(index -> IndexColumns.of(index).vector().equals(column.name.toString()))
                .findFirst();
    }

    private static boolean hasOtherIndex(TableMetadata table, ColumnMetadata column) {
        return IndexRegistry.obtain(table).listIndexes().stream()
                .anyMatch(index -> index.supportsExpression(column, Operator.ANN));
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

    @Override
    public Iterable<Function> getFunctions() {
        List<Function> functions = new ArrayList<>();
        unordered.getFunctions().forEach(functions::add);
        target.addFunctionsTo(functions);
        conditions.forEach(condition -> Terms.addFunctions(condition.terms, functions));
        return functions;
    }

    /** Filtering or ordering by a masked column would reveal it, so that takes Cassandra's permission for it. */
    @Override
    public void authorize(ClientState client) {
        super.authorize(client);
        boolean masked = target.getFirstColumn().isMasked()
                || conditions.stream().flatMap(c -> c.columns.stream()).anyMatch(ColumnMetadata::isMasked);
        if (masked && !client.hasTablePermission(table, Permission.UNMASK)) {
            client.ensureTablePermission(table, Permission.SELECT_MASKED);
        }
    }

    @Override
    public ResultMessage.Rows execute(QueryState state, QueryOptions options, Dispatcher.RequestTime time) {
        options.getConsistency().validateForRead();
        Guardrails.readConsistencyLevels.guard(EnumSet.of(options.getConsistency()), state.getClientState());
        int limit = unordered.getLimit(options);
        checkTrue(limit <= MAX_LIMIT, "An ANN query needs a LIMIT, from 1 to %s", MAX_LIMIT);
        if (options.getPageSize() > 0 && options.getPageSize() < limit) {
            ClientWarn.instance.warn("ANN queries are not paged: all rows are returned at once");
        }
        float[] vector = vector(options);
        Selection.Selectors selectors = getSelection().newSelectors(options);
        long now = options.getNowInSeconds(state);
        ColumnFilter columns = indexOptions.rescoring() ? ColumnFilter.all(table) : selectors.getColumnFilter();
        List<SinglePartitionReadCommand> reads = askEngine(vector, limit, options, time).stream()
                .map(key -> key.read(table, columns, now))
                .toList();
        List<FilteredPartition> rows = read(reads, state, options, time);
        if (indexOptions.rescoring()) {
            rows = Rescoring.sort(rows, target.getFirstColumn(), vector, indexOptions.similarityFunction());
        }
        boolean unmask = !table.hasMaskedColumns()
                || state.getClientState().hasTablePermission(table, Permission.UNMASK);
        ResultSetBuilder result = new ResultSetBuilder(getResultMetadata(), selectors, unmask);
        rows.stream().limit(limit).forEach(row -> processPartition(row.rowIterator(), options, result, now));
        return new ResultMessage.Rows(result.build());
    }

    /** The inherited method would ignore the search and return the whole table. */
    @Override
    public ResultMessage.Rows executeLocally(QueryState state, QueryOptions options) {
        throw invalidRequest("An ANN query cannot run at NODE_LOCAL");
    }

    private float[] vector(QueryOptions options) {
        VectorType<?> type = (VectorType<?>) target.getFirstColumn().type;
        ByteBuffer value;
        try {
            value = target.value(options);
        } catch (InvalidRequestException | MarshalException | IndexOutOfBoundsException e) {
            throw invalidRequest("The vector of ANN OF must have %d dimensions: %s", type.dimension, e.getMessage());
        }
        checkTrue(value != null && value.remaining() == type.dimension * Float.BYTES,
                "The vector of ANN OF must not be null, and must have %s dimensions", type.dimension);
        return type.composeAsFloat(value);
    }

    private List<PrimaryKey> askEngine(float[] vector, int limit, QueryOptions options, Dispatcher.RequestTime time) {
        int candidates = (int) Math.ceil(limit * indexOptions.oversampling());
        List<JsonNode> restrictions = conditions.stream().map(condition -> condition.toJson(options)).toList();
        byte[] request = AnnRequest.body(vector, candidates, restrictions, parameters.allowFiltering);
        long allowed = timeout.map(Duration::toNanos)
                .orElseGet(() -> DatabaseDescriptor.getReadRpcTimeout(TimeUnit.NANOSECONDS));
        byte[] answer = Engines.CONFIGURED.search(table.keyspace, indexName, request, time.startedAtNanos() + allowed);
        return PrimaryKey.parseAnswer(answer, table, indexOptions.rescoring() ? candidates : limit);
    }

    /** One read per key, all in flight at once. The rows keep their order, and those that are gone are left out. */
    private static List<FilteredPartition> read(List<SinglePartitionReadCommand> reads, QueryState state,
            QueryOptions options, Dispatcher.RequestTime time) {
        List<FilteredPartition> rows = new ArrayList<>();
        if (reads.isEmpty()) {
            return rows;
        }
        try (PartitionIterator partitions = SinglePartitionReadCommand.Group.create(reads, DataLimits.NONE)
                .execute(options.getConsistency(), state.getClientState(), time)) {
            while (partitions.hasNext()) {
                try (RowIterator partition = partitions.next()) {
                    if (partition.hasNext()) {
                        rows.add(FilteredPartition.create(partition));
                    }
                }
            }
        }
        return rows;
    }
}
