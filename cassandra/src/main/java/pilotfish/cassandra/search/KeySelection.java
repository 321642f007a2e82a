package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.cassandra.auth.Permission;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.VariableSpecifications;
import org.apache.cassandra.cql3.functions.NativeFunction;
import org.apache.cassandra.cql3.functions.masking.ColumnMask;
import org.apache.cassandra.cql3.selection.Selectable;
import org.apache.cassandra.cql3.selection.Selector;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import org.apache.cassandra.utils.ByteBufferUtil;

/** A selection of key columns and the score, which is all that the engine's answer holds. */
final class KeySelection {
    private static final String SIMILARITY = "similarity_";
    private static final String RULE = "With 'read_rows': false a search selects only key columns, and its own score "
            + "as similarity_<the index's function>(<the column>, <the query>), BM25() or RRF()";

    /** What one execution knows beside its rows. */
    private record Context(Target target, String similarity, QueryOptions options, ClientState client) {}

    /** One column of the result. */
    private interface Output {
        Function<Hit, ByteBuffer> bind(Context context);
    }

    private final TableMetadata table;
    private final List<Output> outputs = new ArrayList<>();

    KeySelection(SelectStatement.RawStatement raw, TableMetadata table, ColumnMetadata searched,
            VariableSpecifications variables) {
        this.table = table;
        checkFalse(raw.selectClause.isEmpty() || raw.parameters.isJson, RULE);
        raw.selectClause.stream()
                .map(selector -> selector.selectable.prepare(table))
                .map(it -> it instanceof ColumnMetadata column ? key(column) : score(it, searched, variables))
                .forEach(outputs::add);
    }

    private Output key(ColumnMetadata column) {
        checkTrue(column.isPrimaryKeyColumn(), RULE);
        int position = column.position() + (column.isPartitionKey() ? 0 : table.partitionKeyColumns().size());
        return context -> {
            if (!column.isMasked() || context.client.hasTablePermission(table, Permission.UNMASK)) {
                return hit -> hit.key()[position];
            }
            ColumnMask.Masker masker = column.getMask().masker(context.options.getProtocolVersion());
            return hit -> masker.mask(hit.key()[position]);
        };
    }

    private Output score(Selectable selected, ColumnMetadata searched, VariableSpecifications variables) {
        if (selected instanceof Selectable.WithFunction call && call.function instanceof EngineSelector selector) {
            checkTrue(selector.isScore(), RULE);
            return context -> hit -> ByteBufferUtil.bytes((float) hit.score());
        }
        checkTrue(selected instanceof Selectable.WithFunction call && call.function instanceof NativeFunction
                && call.function.name().name.startsWith(SIMILARITY) && call.args.contains(searched), RULE);
        Selectable.WithFunction call = (Selectable.WithFunction) selected;
        List<ColumnMetadata> read = new ArrayList<>();
        Selector.Factory query = call.args.get(1 - call.args.indexOf(searched))
                .newSelectorFactory(table, searched.type, read, variables);
        checkTrue(read.isEmpty(), RULE);
        return context -> {
            ByteBuffer vector = query.newInstance(context.options).getOutput(context.options.getProtocolVersion());
            checkTrue(call.function.name().name.equals(SIMILARITY + context.similarity)
                    && context.target.isByOneVector() && context.target.first().value().equals(vector), RULE);
            // The engine scores the true vector, which a reader of rows would see only through its mask.
            if (searched.isMasked()) {
                context.client.ensureTablePermission(table, Permission.UNMASK);
            }
            return hit -> ByteBufferUtil.bytes((float) hit.score());
        };
    }

    /** What makes a row of the result from a hit, for a search that ranks by this function. */
    Function<Hit, List<ByteBuffer>> bind(Target target, String similarity, QueryOptions options, ClientState client) {
        Context context = new Context(target, similarity, options, client);
        List<Function<Hit, ByteBuffer>> columns = outputs.stream().map(output -> output.bind(context)).toList();
        return hit -> {
            List<ByteBuffer> row = new ArrayList<>(columns.size());
            columns.forEach(column -> row.add(column.apply(hit)));
            return row;
        };
    }
}
