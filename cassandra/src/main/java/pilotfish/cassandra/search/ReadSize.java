package pilotfish.cassandra.search;

import com.google.common.base.Throwables;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.selection.ResultSetBuilder;
import org.apache.cassandra.cql3.statements.SelectStatement;

/** Cassandra's warning of a large result, which it gives in a private method. */
final class ReadSize {
    private static final Method WARN = find();

    private ReadSize() {}

    /** Warns the client, and counts the result in the table's metrics, as for any SELECT. */
    static void check(SelectStatement statement, ResultSetBuilder result, QueryOptions options) {
        if (!options.isReadThresholdsEnabled()) {
            return;
        }
        try {
            WARN.invoke(statement, result, options);
        } catch (InvocationTargetException | IllegalAccessException e) {
            Throwables.throwIfUnchecked(Throwables.getRootCause(e));
            throw new IllegalStateException(e);
        }
    }

    private static Method find() {
        try {
            Method method =
                    SelectStatement.class.getDeclaredMethod("maybeWarn", ResultSetBuilder.class, QueryOptions.class);
            method.setAccessible(true);
            return method;
        } catch (NoSuchMethodException e) {
            throw new IllegalStateException("The Pilotfish plugin does not fit this version of Cassandra", e);
        }
    }
}
