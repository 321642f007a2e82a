package pilotfish.cassandra.search;

import java.lang.reflect.Field;
import java.util.List;
import org.apache.cassandra.cql3.CQLStatement;
import org.apache.cassandra.cql3.QualifiedName;
import org.apache.cassandra.cql3.VariableSpecifications;
import org.apache.cassandra.cql3.WhereClause;
import org.apache.cassandra.cql3.selection.RawSelector;
import org.apache.cassandra.cql3.statements.SelectStatement;

/** A search's SELECT without its WHERE and ORDER BY. Cassandra prepares this much: the selection and the limits. */
final class Unordered extends SelectStatement.RawStatement {
    Unordered(SelectStatement.RawStatement search, List<RawSelector> selectors) {
        super(new QualifiedName(search.keyspace(), search.name()),
                new SelectStatement.Parameters(List.of(), List.of(), false, false, search.parameters.isJson),
                selectors,
                WhereClause.empty(),
                search.limit,
                search.perPartitionLimit);
        bindVariables = variablesOf(search);
    }

    /** The markers are numbered across the whole statement, and Cassandra has no getter for them. */
    static VariableSpecifications variablesOf(CQLStatement.Raw statement) {
        try {
            Field field = CQLStatement.Raw.class.getDeclaredField("bindVariables");
            field.setAccessible(true);
            return (VariableSpecifications) field.get(statement);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException("The Pilotfish plugin does not fit this version of Cassandra", e);
        }
    }
}
