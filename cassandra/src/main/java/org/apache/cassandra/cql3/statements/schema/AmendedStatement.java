package org.apache.cassandra.cql3.statements.schema;

import java.util.Set;
import org.apache.cassandra.audit.AuditLogContext;
import org.apache.cassandra.auth.IResource;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Keyspaces;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.service.QueryState;
import org.apache.cassandra.transport.Event;
import org.apache.cassandra.transport.messages.ResultMessage;

/**
 * A DDL statement whose outcome is amended within the same schema change.
 *
 * <p>It lives in Cassandra's package because the methods that report a change and grant its creator's permissions
 * are package-private.
 */
public final class AmendedStatement extends AlterSchemaStatement {
    /** Given a keyspace before and after the statement, returns what it should become. May throw to refuse. */
    public interface Amendment {
        KeyspaceMetadata apply(KeyspaceMetadata before, KeyspaceMetadata after);
    }

    private final AlterSchemaStatement statement;
    private final Runnable prelude;
    private final Amendment amendment;

    /** @param prelude runs once the statement is authorized, before its schema change */
    public AmendedStatement(AlterSchemaStatement statement, Runnable prelude, Amendment amendment) {
        super(statement.keyspace());
        this.statement = statement;
        this.prelude = prelude;
        this.amendment = amendment;
    }

    @Override
    public ResultMessage execute(QueryState state, boolean locally) {
        prelude.run();
        return super.execute(state, locally);
    }

    @Override
    public Keyspaces apply(Keyspaces schema) {
        Keyspaces changed = statement.apply(schema);
        if (changed == schema) {
            return schema;
        }
        KeyspaceMetadata after = changed.getNullable(keyspaceName);
        KeyspaceMetadata before = schema.get(keyspaceName).orElse(after);
        return changed.withAddedOrUpdated(amendment.apply(before, after));
    }

    @Override
    public void authorize(ClientState client) {
        statement.authorize(client);
    }

    @Override
    public void validate(ClientState client) {
        statement.validate(client);
    }

    @Override
    public AuditLogContext getAuditLogContext() {
        return statement.getAuditLogContext();
    }

    @Override
    Event.SchemaChange schemaChangeEvent(Keyspaces.KeyspacesDiff diff) {
        return statement.schemaChangeEvent(diff);
    }

    @Override
    Set<IResource> createdResources(Keyspaces.KeyspacesDiff diff) {
        return statement.createdResources(diff);
    }

    @Override
    Set<String> clientWarnings(Keyspaces.KeyspacesDiff diff) {
        return statement.clientWarnings(diff);
    }
}
