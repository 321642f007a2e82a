package pilotfish.cassandra.system;

import java.util.Map;
import java.util.stream.Stream;
import org.apache.cassandra.auth.DataResource;
import org.apache.cassandra.auth.IResource;
import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.statements.PermissionsManagementStatement;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.exceptions.UnauthorizedException;
import org.apache.cassandra.schema.SchemaConstants;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.transport.messages.ResultMessage;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.Release.Feature;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * ScyllaDB's grants, in its dialect. Cassandra cannot be given a new permission, so {@code VECTOR_SEARCH_INDEXING} and
 * {@code TEXT_SEARCH_INDEXING} are each stored as SELECT on a table of that name in {@code system}.
 */
public final class Grants {
    /** The grant that opens the tables with an index of each kind. */
    public static final Map<IndexKind, String> INDEXING =
            Map.of(IndexKind.VECTOR, "vector_search_indexing", IndexKind.TEXT, "text_search_indexing");

    private Grants() {}

    /** Whether the statement grants or revokes something on a table of {@code system} that only ScyllaDB has. */
    public static boolean concern(CQLStatement statement) {
        if (!(statement instanceof PermissionsManagementStatement) || !Dialect.SCYLLADB.isInForce()) {
            return false;
        }
        String name = statement.getAuditLogContext().scope;
        return Stream.concat(INDEXING.values().stream(), SystemTables.OF_SCYLLADB.stream())
                .anyMatch(table -> name.equals(resource(table).getName()));
    }

    /** Runs such a statement. Cassandra stores a grant by its resource's name, but first checks that it exists. */
    public static ResultMessage run(CQLStatement statement, ClientState client) {
        PermissionsManagementStatement grant = (PermissionsManagementStatement) statement;
        grant.authorize(client);
        try {
            grant.validate(client);
        } catch (InvalidRequestException e) {
            if (!e.getMessage().startsWith("Resource ")) {
                throw e;
            }
        }
        ResultMessage result = grant.execute(client);
        return result == null ? new ResultMessage.Void() : result;
    }

    /** Refuses a read of one of ScyllaDB's system tables, unless the role has SELECT on it or an indexing grant. */
    public static void ensureReads(String table, ClientState client) {
        if (!SystemTables.OF_SCYLLADB.contains(table)) {
            return;
        }
        Feature covered = table.startsWith("cdc_") ? Feature.GRANT_COVERS_STREAMS : Feature.GRANT_COVERS_LOG;
        boolean selects = selects(resource(table), client) || selects(resource(table).getParent(), client)
                || selects(DataResource.keyspace(SchemaConstants.SYSTEM_KEYSPACE_NAME), client)
                || selects(DataResource.root(), client);
        if (!selects && (covered.isMissing()
                || INDEXING.values().stream().noneMatch(grant -> selects(resource(grant), client)))) {
            throw new UnauthorizedException("User %s has no SELECT permission on %s or any of its parents"
                    .formatted(client.getUser().getName(), resource(table)));
        }
    }

    /** Whether an indexing grant lets the role read this table or its log, which ends with the table's last index. */
    public static boolean cover(TableMetadata base, boolean itsLog, ClientState client) {
        return !(itsLog && Feature.GRANT_COVERS_LOG.isMissing()) && StoredIndex.allOf(base).stream()
                .anyMatch(index -> selects(resource(INDEXING.get(index.kind())), client));
    }

    private static boolean selects(IResource resource, ClientState client) {
        return client.getUser().getPermissions(resource).contains(Permission.SELECT);
    }

    private static DataResource resource(String table) {
        return DataResource.table(SchemaConstants.SYSTEM_KEYSPACE_NAME, table);
    }
}
