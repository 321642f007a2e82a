package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.VariableSpecifications;
import org.apache.cassandra.cql3.functions.Arguments;
import org.apache.cassandra.cql3.functions.Function;
import org.apache.cassandra.cql3.functions.NativeScalarFunction;
import org.apache.cassandra.cql3.selection.RawSelector;
import org.apache.cassandra.cql3.selection.Selectable;
import org.apache.cassandra.cql3.selection.Selector;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.schema.StoredIndex;
import pilotfish.cassandra.syntax.SearchClauses;
import pilotfish.cassandra.syntax.SearchClauses.Method;
import pilotfish.cassandra.syntax.SearchClauses.Output;
import pilotfish.cassandra.syntax.SearchClauses.Selected;

/**
 * {@code BM25()}, {@code BM25_HIGHLIGHT()} or {@code RRF()} in a select list, whose values come from the engine. To
 * Cassandra it is a function of no arguments, so aliases and SELECT JSON work as for any other.
 */
final class EngineSelector extends NativeScalarFunction {
    private final Selected written;
    private final List<ColumnMetadata> columns = new ArrayList<>();
    private final List<Selector.Factory> queries = new ArrayList<>();

    /** Cassandra calls a function once for each row, in order, and tells it nothing of the row. */
    private final ThreadLocal<Iterator<ByteBuffer>> values = new ThreadLocal<>();

    private EngineSelector(Selected written, List<RawSelector> arguments, TableMetadata table,
            VariableSpecifications variables) {
        super(written.output().name().toLowerCase(Locale.ROOT),
                written.output() == Output.BM25_HIGHLIGHT ? UTF8Type.instance : FloatType.instance);
        this.written = written;
        for (int i = 0; i < arguments.size(); i++) {
            SearchClauses.Call call = written.calls().get(i);
            ColumnMetadata column = table.getExistingColumn(new ColumnIdentifier(call.column(), true));
            List<ColumnMetadata> read = new ArrayList<>();
            columns.add(column);
            queries.add(arguments.get(i).selectable.prepare(table).newSelectorFactory(
                    table, call.method() == Method.ANN ? column.type : UTF8Type.instance, read, variables));
            checkTrue(read.isEmpty(), "The query in %s() cannot use a column", written.output());
        }
    }

    /** Takes the selectors that stand for each call out of the list, and puts the call in their place. */
    static List<EngineSelector> substitute(
            List<RawSelector> selectors, List<Selected> calls, TableMetadata table, VariableSpecifications variables) {
        List<EngineSelector> all = new ArrayList<>();
        for (Selected call : Lists.reverse(calls)) {
            int placeholder = call.position() + call.calls().size();
            checkTrue(placeholder < selectors.size(), "The select list of this search is malformed");
            List<RawSelector> arguments = selectors.subList(call.position(), placeholder);
            EngineSelector selector = new EngineSelector(call, arguments, table, variables);
            arguments.clear();
            selectors.set(call.position(), new RawSelector(
                    unused -> new Selectable.WithFunction(selector, List.of()), selectors.get(call.position()).alias));
            all.add(selector);
        }
        return all;
    }

    boolean isScore() {
        return written.output() != Output.BM25_HIGHLIGHT;
    }

    /** The column whose text it shows, if it does. */
    Stream<ColumnMetadata> shownColumns() {
        return isScore() ? Stream.empty() : columns.stream();
    }

    @Override
    public void addFunctionsTo(List<Function> functions) {
        queries.forEach(query -> query.addFunctionsTo(functions));
    }

    /** Refuses a call that is not about the statement's own ordering, and says which of its searches it names first. */
    int check(Target target, QueryOptions options) {
        List<Integer> named = IntStream.range(0, queries.size()).mapToObj(i -> {
            ByteBuffer value = queries.get(i).newInstance(options).getOutput(options.getProtocolVersion());
            boolean isText = written.calls().get(i).method() != Method.ANN;
            return Iterables.indexOf(target.queries(), it -> it.isText() == isText && it.seeks(columns.get(i), value));
        }).toList();
        switch (written.output()) {
            case BM25 -> checkFalse(target.isFused(), "Of a fused search, only the fused score is known: select RRF()");
            case RRF -> checkTrue(target.isFused() && (named.isEmpty() || (named.size() == target.queries().size()
                            && Set.copyOf(named).size() == Set.copyOf(target.queries()).size())),
                    "RRF() can be selected with no arguments, or with the same searches as ORDER BY RRF()");
            case BM25_HIGHLIGHT -> { }
        }
        checkFalse(named.contains(-1),
                "A selected %s() must have the same column and the same query as ORDER BY", written.output());
        return named.isEmpty() ? 0 : named.get(0);
    }

    /**
     * Gets the values for the rows that this thread is about to make a result of.
     *
     * @param indexes the index of each query
     */
    void supply(
            List<TableRow> rows, Target target, List<StoredIndex> indexes, QueryOptions options, Deadline deadline) {
        if (isScore() || rows.isEmpty()) {
            values.set(rows.stream().map(row -> ByteBufferUtil.bytes((float) row.score())).iterator());
        } else {
            int search = check(target, options);
            values.set(Highlights.of(rows, target.queries().get(search), indexes.get(search), deadline).iterator());
        }
    }

    void release() {
        values.remove();
    }

    @Override
    public ByteBuffer execute(Arguments none) {
        return values.get().next();
    }

    @Override
    public boolean isPure() {
        return false;
    }

    @Override
    public String columnName(List<String> none) {
        return written.name();
    }
}
