package pilotfish.cassandra.schema;

import java.util.Map;
import java.util.Optional;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.statements.schema.AlterKeyspaceStatement;
import org.apache.cassandra.cql3.statements.schema.AlterSchemaStatement;
import org.apache.cassandra.cql3.statements.schema.AlterTableStatement;
import org.apache.cassandra.cql3.statements.schema.AmendedStatement;
import org.apache.cassandra.cql3.statements.schema.CreateIndexStatement;
import org.apache.cassandra.cql3.statements.schema.CreateKeyspaceStatement;
import org.apache.cassandra.cql3.statements.schema.CreateTableStatement;
import org.apache.cassandra.cql3.statements.schema.DropIndexStatement;
import org.apache.cassandra.cql3.statements.schema.DropTableStatement;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.log.Ring;
import pilotfish.cassandra.syntax.Translation;

/** Wraps each DDL statement that can affect an index or a log, so that all of it lands in one schema change. */
public final class Ddl {
    private Ddl() {}

    public static Optional<CQLStatement> prepare(CQLStatement.Raw raw, Translation translation, ClientState client) {
        boolean ours = raw instanceof CreateKeyspaceStatement.Raw || raw instanceof AlterKeyspaceStatement.Raw
                || raw instanceof CreateTableStatement.Raw || raw instanceof AlterTableStatement.Raw
                || raw instanceof DropTableStatement.Raw
                || raw instanceof CreateIndexStatement.Raw || raw instanceof DropIndexStatement.Raw;
        if (!ours) {
            return Optional.empty();
        }
        AlterSchemaStatement statement = (AlterSchemaStatement) raw.prepare(client);
        return Optional.of(new AmendedStatement(statement,
                () -> widenLog(statement, translation), (before, after) -> amend(statement, translation, before, after)));
    }

    /** Whether {@link #prepare} would have wrapped this statement. */
    public static boolean replaces(CQLStatement statement) {
        return statement instanceof CreateKeyspaceStatement || statement instanceof AlterKeyspaceStatement
                || statement instanceof CreateTableStatement || statement instanceof AlterTableStatement
                || statement instanceof DropTableStatement
                || statement instanceof CreateIndexStatement || statement instanceof DropIndexStatement;
    }

    private static void widenLog(AlterSchemaStatement statement, Translation translation) {
        if (statement instanceof CreateIndexStatement create) {
            translation.index().ifPresentOrElse(
                    clause -> LogWidening.before(create.keyspace(), clause), () -> LogWidening.before(create));
        }
    }

    private static KeyspaceMetadata amend(
            AlterSchemaStatement statement, Translation translation, KeyspaceMetadata before, KeyspaceMetadata after) {
        if (statement instanceof CreateKeyspaceStatement || statement instanceof AlterKeyspaceStatement) {
            return Replication.amend(after, translation.properties());
        }
        if (statement instanceof CreateIndexStatement) {
            return LogRules.apply(before, translation.index()
                    .map(clause -> CreateIndex.complete(clause, before, after))
                    .orElseGet(() -> CreateIndex.checkUnclaimed(before, after)));
        }
        if (translation.properties().isEmpty()) {
            return LogRules.apply(before, after);
        }
        // The audit context is the one public place where these statements name their table.
        TableMetadata table = after.getTableNullable(statement.getAuditLogContext().scope);
        for (TableProperty property : TableProperty.values()) {
            Map<String, String> values = translation.properties().get(property.cqlName);
            if (values != null) {
                table = property.set(table, values);
            }
        }
        KeyspaceMetadata amended = LogRules.apply(before, after.withSwapped(after.tables.withSwapped(table)));
        boolean hadLog = before.tables.get(table.name).flatMap(base -> LogTable.of(before, base)).isPresent();
        boolean resized = translation.properties().containsKey(TableProperty.TABLETS.cqlName);
        return hadLog && resized ? LogRules.publishStreamSet(amended, table, Ring.current().cuts(amended)) : amended;
    }
}
