package pilotfish.cassandra;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.system.Grants;
import pilotfish.cassandra.system.SystemTables;

/** Where ScyllaDB's rules for a plain SELECT differ from Cassandra's, and the engine depends on them. */
final class ReadRules {
    private static final int MAX_PARTITIONS = 100;

    private ReadRules() {}

    /** ScyllaDB limits IN on every table. Outside development, users' own tables keep Cassandra's freedom. */
    static void checkPartitionCount(SelectStatement select, QueryOptions options, ClientState client) {
        if (!select.getRestrictions().keyIsInRelation() || !(Settings.LOCAL || LogTable.isLog(select.table))) {
            return;
        }
        options.prepare(select.getBindVariables());
        checkTrue(options.getValues().size() == select.getBindVariables().size(), "Invalid amount of bind variables");
        int count = select.getRestrictions().getPartitionKeys(options, client).size();
        if (count > MAX_PARTITIONS) {
            throw invalidRequest("IN names %d partitions of %s, more than the maximum of %d; split the query",
                    count, select.table, MAX_PARTITIONS);
        }
    }

    /**
     * Whom to run the statement as. Any login reads the system tables, and whoever reads a table reads its log. In
     * ScyllaDB's dialect, each takes SELECT on that very table, or the indexing grant.
     */
    static QueryState reader(SelectStatement select, QueryState state) {
        ClientState client = state.getClientState();
        boolean system = select.keyspace().equals(SystemTables.KEYSPACE);
        boolean strict = Dialect.SCYLLADB.isInForce() && DatabaseDescriptor.getAuthorizer().requireAuthorization();
        if (!system && !strict && !LogTable.isLog(select.table)) {
            return state;
        }
        client.validateLogin();
        if (system && strict) {
            Grants.ensureReads(select.table(), client);
        }
        if (!system && !readsThroughBase(select.table, strict, client)) {
            return state;
        }
        select.getFunctions().forEach(function -> client.ensurePermission(Permission.EXECUTE, function));
        return QueryState.forInternalCalls();
    }

    /** The log holds masked columns in the clear, so no grant of SELECT is enough for it then. */
    private static boolean readsThroughBase(TableMetadata table, boolean strict, ClientState client) {
        boolean isLog = LogTable.isLog(table);
        TableMetadata base = isLog ? Schema.instance.getTableMetadata(table.keyspace, LogTable.baseName(table)) : table;
        if (base == null || (!isLog && client.hasTablePermission(table, Permission.SELECT))) {
            return false;
        }
        boolean reads = strict ? Grants.cover(base, isLog, client) : client.hasTablePermission(base, Permission.SELECT);
        if (base.hasMaskedColumns() && (isLog || reads)) {
            client.ensureTablePermission(base, Permission.UNMASK);
        }
        return reads;
    }
}
