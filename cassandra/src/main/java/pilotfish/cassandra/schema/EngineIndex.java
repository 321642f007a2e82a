package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.apache.cassandra.config.CassandraRelevantProperties;
import org.apache.cassandra.db.CassandraWriteContext;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.ReadCommand;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.WriteContext;
import org.apache.cassandra.db.filter.RowFilter;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.memtable.Memtable;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.index.IndexRegistry;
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
 * An index of the plugin as Cassandra sees it. It stores nothing, since the engine holds its contents: it checks writes
 * at the coordinator, and lends each write's context to the log.
 */
public abstract class EngineIndex implements Index {
    final ColumnFamilyStore table;
    final IndexColumns columns;
    private final IndexMetadata definition;

    EngineIndex(ColumnFamilyStore table, IndexMetadata definition) {
        this.table = table;
        this.definition = definition;
        this.columns = IndexColumns.of(definition);
    }

    /** The table's vector and full-text indexes, by name. */
    public static List<IndexMetadata> allOf(TableMetadata table) {
        return table.indexes.stream()
                .filter(index -> IndexKind.of(index).isPresent())
                .sorted(Comparator.comparing(index -> index.name))
                .toList();
    }

    /** Only the handler gives an index its version and its log. A stored index loads without the handler. */
    static void checkHandlerIsInstalled(Map<String, String> options) {
        CassandraRelevantProperties handler = CassandraRelevantProperties.CUSTOM_QUERY_HANDLER_CLASS;
        checkTrue(options.containsKey(IndexOptions.VERSION) || Handler.class.getName().equals(handler.getString()),
                "This index needs the node to be started with -D%s=%s", handler.getKey(), Handler.class.getName());
    }

    /** Runs at the coordinator only, so hints, repairs and replayed writes are never refused. */
    @Override
    public void validate(PartitionUpdate update, ClientState client) {
        CaptureHook.checkInstalled();
        if (Dialect.SCYLLADB.isInForce()) {
            LogWriter.of(update.metadata()).ifPresent(log -> log.checkTimestamps(update));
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

    @Override
    public Searcher searcherFor(ReadCommand command) {
        throw invalidRequest("The index %s is searched only through the handler %s", definition.name, Handler.class);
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
