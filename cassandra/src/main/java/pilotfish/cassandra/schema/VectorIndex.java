package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import io.github.jbellis.jvector.vector.VectorSimilarityFunction;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.apache.cassandra.config.CassandraRelevantProperties;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.WriteContext;
import org.apache.cassandra.db.filter.RowFilter;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.IndexRegistry;
import org.apache.cassandra.index.sai.disk.v1.vector.OnHeapGraph;
import org.apache.cassandra.index.transactions.IndexTransaction;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.Handler;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.log.CaptureHook;
import pilotfish.cassandra.log.LogWriter;
import pilotfish.cassandra.system.History;

/**
 * A vector index as Cassandra sees it. It stores nothing, since the engine holds the vectors: it checks writes at
 * the coordinator, and lends each write's context to the log.
 */
public class VectorIndex implements Index {
    static final String CLASS_NAME = "vector_index";

    private final ColumnFamilyStore table;
    private final IndexMetadata definition;
    private final IndexColumns columns;
    private final IndexOptions options;

    public VectorIndex(ColumnFamilyStore table, IndexMetadata definition) {
        this.table = table;
        this.definition = definition;
        this.columns = IndexColumns.of(definition);
        this.options = IndexOptions.parse(definition.options);
    }

    /** The table's vector indexes, by name. */
    public static List<IndexMetadata> allOf(TableMetadata table) {
        return table.indexes.stream()
                .filter(VectorIndex::isOne)
                .sorted(Comparator.comparing(index -> index.name))
                .toList();
    }

    static boolean isOne(IndexMetadata index) {
        return CLASS_NAME.equals(index.options.get(IndexOptions.CLASS_NAME));
    }

    /** Cassandra calls this by reflection. It returns the unknown options, but here those throw a fuller message. */
    public static Map<String, String> validateOptions(Map<String, String> options, TableMetadata table) {
        // Only the handler gives an index its version and its log. A stored index loads without the handler.
        CassandraRelevantProperties handler = CassandraRelevantProperties.CUSTOM_QUERY_HANDLER_CLASS;
        checkTrue(options.containsKey(IndexOptions.VERSION) || Handler.class.getName().equals(handler.getString()),
                "Vector indexes need the node to be started with -D%s=%s", handler.getKey(), Handler.class.getName());
        IndexOptions.parse(options);
        return Map.of();
    }

    /** Runs at the coordinator only, so hints, repairs and replayed writes are never refused. */
    @Override
    public void validate(PartitionUpdate update, ClientState client) {
        CaptureHook.checkInstalled();
        if (Dialect.SCYLLADB.isInForce()) {
            LogWriter.of(update.metadata()).ifPresent(log -> log.checkTimestamps(update));
        } else if (options.likeSai()) {
            checkVectors(update);
        }
    }

    /** SAI fails a write whose vector it cannot index, where the engine would leave the row out. */
    private void checkVectors(PartitionUpdate update) {
        ColumnMetadata column = update.metadata().getColumn(UTF8Type.instance.decompose(columns.vector()));
        if (column == null || !(column.type instanceof VectorType<?> type)) {
            return;
        }
        VectorSimilarityFunction similarity =
                VectorSimilarityFunction.valueOf(options.similarityFunction().toUpperCase(Locale.ROOT));
        for (Row row : update) {
            Cell<?> cell = row.getCell(column);
            if (cell != null && !cell.isTombstone() && cell.valueSize() > 0) {
                OnHeapGraph.validateIndexable(type.composeAsFloat(cell.buffer()), similarity);
            }
        }
    }

    @Override
    public Indexer indexerFor(DecoratedKey key, RegularAndStaticColumns updated, long nowInSec, WriteContext context,
            IndexTransaction.Type type, Memtable memtable) {
        if (type == IndexTransaction.Type.UPDATE) {
            CaptureHook.lend(table.metadata(), key, CassandraWriteContext.fromContext(context));
        }
        return null;
    }

    @Override
    public Callable<?> getTruncateTask(long truncatedAt) {
        return Executors.callable(() -> History.noteTruncation(table.getKeyspaceName(), table.name));
    }

    @Override
    public boolean dependsOn(ColumnMetadata column) {
        return Settings.PROTECT_INDEXED_COLUMNS && columns.all().contains(column.name.toString());
    }

    /** Beside a SAI index it supports nothing, or Cassandra could pick it for a search that is handed to SAI. */
    @Override
    public boolean supportsExpression(ColumnMetadata column, Operator operator) {
        return operator == Operator.ANN && columns.vector().equals(column.name.toString())
                && StockIndexes.supporting(table.metadata(), column, operator).isEmpty();
    }

    @Override
    public Searcher searcherFor(ReadCommand command) {
        throw invalidRequest("Vector indexes only support ANN queries, through the handler %s", Handler.class);
    }

    @Override
    public void register(IndexRegistry registry) {
        registry.registerIndex(this);
    }

    @Override
    public IndexMetadata getIndexMetadata() {
        return definition;
    }

    @Override
    public RowFilter getPostIndexQueryFilter(RowFilter filter) {
        return filter;
    }

    @Override
    public Optional<ColumnFamilyStore> getBackingTable() {
        return Optional.empty();
    }

    @Override
    public boolean shouldBuildBlocking() {
        return false;
    }

    @Override
    public long getEstimatedResultRows() {
        return 0;
    }

    @Override
    public AbstractType<?> customExpressionValueType() {
        return null;
    }

    @Override
    public Callable<?> getInitializationTask() {
        return null;
    }

    @Override
    public Callable<?> getMetadataReloadTask(IndexMetadata reloaded) {
        return null;
    }

    @Override
    public Callable<?> getBlockingFlushTask() {
        return null;
    }

    @Override
    public Callable<?> getInvalidateTask() {
        return null;
    }
}
