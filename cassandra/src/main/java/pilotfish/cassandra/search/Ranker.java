package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.Ordering;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.VariableSpecifications;
import org.apache.cassandra.cql3.restrictions.SingleColumnRestriction;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.serializers.MarshalException;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.StockIndexes;
import pilotfish.cassandra.schema.StoredIndex;
import pilotfish.cassandra.syntax.SearchClauses;
import pilotfish.cassandra.syntax.SearchClauses.Method;

/**
 * One of the searches of ORDER BY, prepared.
 *
 * @param indexes those that may answer it, by name
 */
record Ranker(Method method, ColumnMetadata column, SingleColumnRestriction.AnnRestriction query,
        List<StoredIndex> indexes) {
    /**
     * The searches of the statement, or none if it is no search or the search belongs to one of Cassandra's own
     * indexes. One by a vector comes first, if there is one, since that one travels as bytes.
     */
    static List<Ranker> prepare(
            SelectStatement.RawStatement raw, SearchClauses clauses, TableMetadata table, SearchOptions options) {
        TableMetadata receivers = withUnicodeText(table, clauses);
        VariableSpecifications variables = Unordered.variablesOf(raw);
        List<Ordering> orderings = raw.parameters.orderings.stream()
                .map(ordering -> ordering.bind(receivers, variables))
                .filter(ordering -> ordering.expression.hasNonClusteredOrdering())
                .toList();
        List<Ranker> rankers = new ArrayList<>();
        for (int i = 0; i < Math.min(orderings.size(), Math.max(1, clauses.ranking().size())); i++) {
            Method method = clauses.ranking().isEmpty() ? Method.ANN : clauses.ranking().get(i).method();
            Ordering.Expression expression = orderings.get(i).expression;
            ColumnMetadata column = table.getExistingColumn(expression.getColumn().name);
            if (method == Method.ANN && isLeftToSai(table, column) && !clauses.isExtended()) {
                return List.of();
            }
            IndexKind kind = method == Method.ANN ? IndexKind.VECTOR : IndexKind.TEXT;
            rankers.add(new Ranker(method, column, (SingleColumnRestriction.AnnRestriction) expression.toRestriction(),
                    allowed(indexes(table, column, kind), kind, options)));
        }
        rankers.sort(Comparator.comparing(ranker -> ranker.method != Method.ANN));
        if (!rankers.isEmpty()) {
            checkShape(raw, orderings, rankers, options);
        }
        return rankers;
    }

    /** The query takes its column's type, but one for an {@code ascii} column may have any characters too. */
    private static TableMetadata withUnicodeText(TableMetadata table, SearchClauses clauses) {
        TableMetadata receivers = table;
        for (SearchClauses.Call call : clauses.ranking()) {
            ColumnMetadata column = receivers.getExistingColumn(new ColumnIdentifier(call.column(), true));
            if (call.method() != Method.ANN) {
                indexes(table, column, IndexKind.TEXT);
                receivers = column.type == UTF8Type.instance ? receivers : receivers.unbuild()
                        .removeRegularOrStaticColumn(column.name)
                        .addRegularColumn(column.name, UTF8Type.instance)
                        .build();
            }
        }
        return receivers;
    }

    private static boolean isLeftToSai(TableMetadata table, ColumnMetadata column) {
        return StoredIndex.on(table, column.name.toString()).isEmpty()
                && StockIndexes.supporting(table, column, Operator.ANN).isPresent();
    }

    /** The column's indexes of this kind, of which there must be one. */
    static List<StoredIndex> indexes(TableMetadata table, ColumnMetadata column, IndexKind kind) {
        List<StoredIndex> indexes =
                StoredIndex.on(table, column.name.toString()).stream().filter(index -> index.kind() == kind).toList();
        if (indexes.isEmpty()) {
            throw invalidRequest("%s needs the column %s to be indexed using '%s': CREATE CUSTOM INDEX ON %s(%s) "
                    + "USING '%3$s'", kind == IndexKind.VECTOR ? "This ANN ordering" : "A search of text", column.name,
                    kind.className, table, column.name.toCQLString());
        }
        return indexes;
    }

    /**
     * The option {@code index} binds the search of the column that has that index. Full-text indexes differ in their
     * analyzers, so none stands in for another: the first by name answers, as it does for {@code :}.
     */
    private static List<StoredIndex> allowed(List<StoredIndex> indexes, IndexKind kind, SearchOptions options) {
        return indexes.stream().filter(index -> options.index().equals(Optional.of(index.name()))).findFirst()
                .map(List::of).orElse(kind == IndexKind.TEXT ? indexes.subList(0, 1) : indexes);
    }

    private static void checkShape(
            SelectStatement.RawStatement raw, List<Ordering> orderings, List<Ranker> rankers, SearchOptions options) {
        checkTrue(raw.parameters.orderings.size() == rankers.size(), "A search cannot have a second ordering");
        checkTrue(orderings.stream().allMatch(ordering -> ordering.direction == Ordering.Direction.ASC),
                "A search cannot be ordered DESC: its best rows come first");
        List<String> names =
                rankers.stream().flatMap(ranker -> ranker.indexes.stream()).map(StoredIndex::name).toList();
        checkTrue(options.index().map(names::contains).orElse(true),
                "The ANN option 'index' must name an index of the column: %s", String.join(", ", names));
    }

    /** The index that asks least of WHERE. */
    StoredIndex leastLocal() {
        return Collections.min(indexes, Comparator.comparingInt(index -> index.columns().partition().size()));
    }

    Query bind(QueryOptions options) {
        if (method == Method.ANN) {
            return new Query(method, column, vector(column, "ANN OF", () -> query.value(options)));
        }
        ByteBuffer text = query.value(options);
        Query.text(text);
        return new Query(method, column, text);
    }

    /** Binds a vector that is compared with the column, or refuses it as that of {@code clause}. */
    static ByteBuffer vector(ColumnMetadata column, String clause, Supplier<ByteBuffer> bind) {
        int dimensions = ((VectorType<?>) column.type.unwrap()).dimension;
        ByteBuffer value;
        try {
            value = bind.get();
        } catch (InvalidRequestException | MarshalException | IndexOutOfBoundsException e) {
            throw invalidRequest("The vector of %s must have %d dimensions: %s", clause, dimensions, e.getMessage());
        }
        checkTrue(value != null && value.remaining() == dimensions * Float.BYTES,
                "The vector of %s must not be null, and must have %s dimensions", clause, dimensions);
        // ScyllaDB leaves this to the engine, which an exact scan never asks.
        for (int i = 0; i < dimensions && Dialect.CASSANDRA.isInForce(); i++) {
            if (!Float.isFinite(value.getFloat(value.position() + i * Float.BYTES))) {
                throw invalidRequest("Component %d of the vector of %s is not a finite number", i, clause);
            }
        }
        return value;
    }
}
