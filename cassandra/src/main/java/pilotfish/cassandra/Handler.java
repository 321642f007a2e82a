package pilotfish.cassandra;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Optional;
import java.util.stream.StreamSupport;
import org.apache.cassandra.cql3.BatchQueryOptions;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.QueryHandler;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.QueryProcessor;
import org.apache.cassandra.cql3.statements.BatchStatement;
import org.apache.cassandra.cql3.statements.DeleteStatement;
import org.apache.cassandra.cql3.statements.DescribeStatement;
import org.apache.cassandra.cql3.statements.ModificationStatement;
import org.apache.cassandra.cql3.statements.QualifiedStatement;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.cql3.statements.TruncateStatement;
import org.apache.cassandra.db.SystemKeyspace;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Dispatcher;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.FBUtilities;
import org.apache.cassandra.utils.MD5Digest;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.engine.EnginesFile;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.log.RowExpiry;
import pilotfish.cassandra.schema.CreateIndex;
import pilotfish.cassandra.schema.Ddl;
import pilotfish.cassandra.schema.Describe;
import pilotfish.cassandra.schema.LoggingGaps;
import pilotfish.cassandra.schema.RingWatcher;
import pilotfish.cassandra.search.AnnStatement;
import pilotfish.cassandra.search.SearchOptions;
import pilotfish.cassandra.syntax.Translation;
import pilotfish.cassandra.syntax.Translator;
import pilotfish.cassandra.system.Grants;
import pilotfish.cassandra.system.History;
import pilotfish.cassandra.system.ScyllaDbPaging;
import pilotfish.cassandra.system.SystemTables;

/**
 * The query handler ({@code -Dcassandra.custom_query_handler_class}). It swaps in the plugin's own statements for
 * searches and DDL, and leaves everything else to Cassandra.
 */
public final class Handler implements QueryHandler {
    /** What a statement of the plugin is taken to weigh in the statement cache, besides its text. */
    private static final int STATEMENT_BYTES = 4096;

    public Handler() {
        Settings.load();
        if (Settings.CHECK_VERSION) {
            Versions.check(FBUtilities.getReleaseVersionString());
        }
        Settings.ENGINES_FILE.ifPresent(file -> EnginesFile.follow(file, Engines.CONFIGURED));
        SearchMetrics.register();
        SystemTables.register();
        LoggingGaps.watch();
        RingWatcher.start();
        if (Dialect.SCYLLADB.isInForce()) {
            RowExpiry.start();
        }
    }

    @Override
    public CQLStatement parse(String query, QueryState state, QueryOptions options) {
        ClientState client = state.getClientState().cloneWithKeyspaceIfSet(options.getKeyspace());
        Translation translation = translate(query, client);
        CQLStatement.Raw raw = parseRaw(translation);
        return ownStatement(raw, translation, client).orElseGet(() -> raw.prepare(client));
    }

    @Override
    public ResultMessage.Prepared prepare(String query, ClientState client, Map<String, ByteBuffer> payload) {
        Translation translation = translate(query, client);
        CQLStatement.Raw raw = parseRaw(translation);
        boolean qualified = raw instanceof QualifiedStatement statement && statement.isFullyQualified();
        Optional<CQLStatement> own = ownStatement(raw, translation, client);
        if (own.isEmpty()) {
            return QueryProcessor.instance.prepare(translation.text(), client, payload);
        }
        own.get().validate(client);
        String keyspace = qualified ? null : client.getRawKeyspace();
        Prepared prepared = new Prepared(own.get(), query, qualified, keyspace);
        prepared.pstmntSize = STATEMENT_BYTES + 8 * query.length();
        ResultMessage.Prepared result = QueryProcessor.storePreparedStatement(query, keyspace, prepared);
        // At start-up Cassandra prepares saved statements without the handler, so ours are not saved.
        SystemKeyspace.removePreparedStatement(result.statementId);
        return result;
    }

    /** A statement that should be ours but was prepared without the handler is forgotten; drivers prepare it again. */
    @Override
    public Prepared getPrepared(MD5Digest id) {
        Prepared prepared = QueryProcessor.instance.getPrepared(id);
        if (prepared != null && (AnnStatement.replaces(prepared.statement) || Ddl.replaces(prepared.statement))) {
            QueryProcessor.instance.evictPrepared(id);
            return null;
        }
        return prepared;
    }

    @Override
    public ResultMessage process(CQLStatement statement, QueryState state, QueryOptions options,
            Map<String, ByteBuffer> payload, Dispatcher.RequestTime time) {
        return run(statement, state, options,
                (caller, paged) -> QueryProcessor.instance.process(statement, caller, paged, payload, time));
    }

    @Override
    public ResultMessage processPrepared(CQLStatement statement, QueryState state, QueryOptions options,
            Map<String, ByteBuffer> payload, Dispatcher.RequestTime time) {
        return run(statement, state, options,
                (caller, paged) -> QueryProcessor.instance.processPrepared(statement, caller, paged, payload, time));
    }

    @Override
    public ResultMessage processBatch(BatchStatement batch, QueryState state, BatchQueryOptions options,
            Map<String, ByteBuffer> payload, Dispatcher.RequestTime time) {
        checkWritesNoLog(batch);
        return QueryProcessor.instance.processBatch(batch, state, options, payload, time);
    }

    private interface Execution {
        ResultMessage as(QueryState caller, QueryOptions options);
    }

    private static ResultMessage run(
            CQLStatement statement, QueryState state, QueryOptions options, Execution execution) {
        if (statement instanceof SelectStatement select) {
            ReadRules.checkPartitionCount(select, options, state.getClientState());
            QueryState reader = ReadRules.reader(select, state);
            return Dialect.SCYLLADB.isInForce()
                    ? ScyllaDbPaging.run(select, options, paged -> execution.as(reader, paged))
                    : execution.as(reader, options);
        }
        if (Grants.concern(statement)) {
            return Grants.run(statement, state.getClientState());
        }
        if (statement instanceof TruncateStatement truncate) {
            truncate.authorize(state.getClientState());
            truncate.validate(state.getClientState());
            return History.whileTruncating(truncate.keyspace(), truncate.name(), () -> execution.as(state, options));
        }
        checkWritesNoLog(statement);
        ResultMessage result = execution.as(state, options);
        if (result instanceof ResultMessage.SchemaChange) {
            History.noteSchemaVersion();
        }
        if (statement instanceof DescribeStatement && result instanceof ResultMessage.Rows rows) {
            Describe.amend(rows.result);
        }
        return result;
    }

    /** One made-up row can make a log unreadable, or put into an index what its table never held. */
    private static void checkWritesNoLog(CQLStatement statement) {
        if (statement instanceof BatchStatement batch) {
            batch.getStatements().forEach(Handler::checkWritesNoLog);
        } else if (statement instanceof ModificationStatement write && LogTable.isLog(write.metadata)
                && !onlyErases(write)) {
            throw invalidRequest("%s is a CDC log, which only the database writes; write to %s instead",
                    write.metadata, LogTable.baseName(write.metadata));
        }
    }

    /** Rows and the table's values may go. A row that loses any other column says something else. */
    private static boolean onlyErases(ModificationStatement write) {
        TableMetadata base = Schema.instance.getTableMetadata(write.keyspace(), LogTable.baseName(write.metadata));
        return write instanceof DeleteStatement && StreamSupport.stream(write.allOperations().spliterator(), false)
                .map(operation -> operation.column.name)
                .noneMatch(name -> name.toString().startsWith("cdc$") || isGuardedKey(base, name));
    }

    /** The stand-in for ScyllaDB lets a key go, so that an engine can be shown a malformed row. */
    private static boolean isGuardedKey(TableMetadata base, ColumnIdentifier name) {
        ColumnMetadata column = base == null ? null : base.getColumn(name);
        return Dialect.CASSANDRA.isInForce() && column != null && column.isPrimaryKeyColumn();
    }

    private static Translation translate(String query, ClientState client) {
        return Translator.translate(query, index -> CreateIndex.claims(index, client));
    }

    private static CQLStatement.Raw parseRaw(Translation translation) {
        return QueryProcessor.parseStatement(translation.text());
    }

    private static Optional<CQLStatement> ownStatement(
            CQLStatement.Raw raw, Translation translation, ClientState client) {
        if (raw instanceof QualifiedStatement statement) {
            statement.setKeyspace(client);
        }
        if (raw instanceof SelectStatement.RawStatement select) {
            SearchOptions options = SearchOptions.of(translation.annOptions(), translation.timeout());
            Optional<CQLStatement> search = AnnStatement.prepare(select, translation.search(), options, client);
            checkTrue(search.isPresent() || translation.annOptions().isEmpty(),
                    "ann_options are for a search of a 'vector_index', which this is not");
            return search;
        }
        return Ddl.prepare(raw, translation, client);
    }
}
