package pilotfish.cassandra.schema;

import io.github.jbellis.jvector.vector.VectorSimilarityFunction;
import java.util.Locale;
import java.util.Map;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.db.ColumnFamilyStore;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.index.sai.disk.v1.vector.OnHeapGraph;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.ClientState;
import pilotfish.cassandra.Dialect;

/** A {@code vector_index}. */
public class VectorIndex extends EngineIndex {
    private final IndexOptions options;

    public VectorIndex(ColumnFamilyStore table, IndexMetadata definition) {
        super(table, definition);
        this.options = IndexOptions.parse(definition.options);
    }

    /** Cassandra calls this by reflection. It returns the unknown options, but here those throw a fuller message. */
    public static Map<String, String> validateOptions(Map<String, String> options, TableMetadata table) {
        checkHandlerIsInstalled(options);
        IndexOptions.parse(options);
        return Map.of();
    }

    @Override
    public void validate(PartitionUpdate update, ClientState client) {
        super.validate(update, client);
        if (options.likeSai() && Dialect.CASSANDRA.isInForce()) {
            checkVectors(update);
        }
    }

    /** SAI fails a write whose vector it cannot index, where the engine would leave the row out. */
    private void checkVectors(PartitionUpdate update) {
        ColumnMetadata column = update.metadata().getColumn(UTF8Type.instance.decompose(columns.vector()));
        if (column == null || !(column.type instanceof VectorType<?> type)) {
            return;
        }
        VectorSimilarityFunction similarity =
                VectorSimilarityFunction.valueOf(options.similarityFunction().toUpperCase(Locale.ROOT));
        for (Row row : update) {
            Cell<?> cell = row.getCell(column);
            if (cell != null && !cell.isTombstone() && cell.valueSize() > 0) {
                OnHeapGraph.validateIndexable(type.composeAsFloat(cell.buffer()), similarity);
            }
        }
    }

    /** Beside a SAI index it supports nothing, or Cassandra could pick it for a search that is handed to SAI. */
    @Override
    public boolean supportsExpression(ColumnMetadata column, Operator operator) {
        return operator == Operator.ANN && columns.vector().equals(column.name.toString())
                && StockIndexes.supporting(table.metadata(), column, operator).isEmpty();
    }
}
