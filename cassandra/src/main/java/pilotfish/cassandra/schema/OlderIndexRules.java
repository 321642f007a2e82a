package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;

import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.Release.Feature;
import pilotfish.cassandra.Settings;

/** The indexes that older releases of ScyllaDB do not create. */
final class OlderIndexRules {
    private static final List<String> OPTIONS_OF_QUANTIZATION = List.of("quantization", "oversampling", "rescoring");

    private OlderIndexRules() {}

    static void check(TableMetadata table, IndexKind kind, IndexColumns columns, Map<String, String> options,
            boolean askedAsSai) {
        refuse(Feature.FULL_TEXT, kind == IndexKind.TEXT, "a full-text index");
        refuse(Feature.SAI_AS_VECTOR_INDEX, askedAsSai, "a SAI index");
        refuse(Feature.FILTERS, columns.all().size() > 1, "filtering columns or a local index");
        refuse(Feature.FILTERS, !Collections.disjoint(options.keySet(), OPTIONS_OF_QUANTIZATION), "quantization");
        List<String> key = table.partitionKeyColumns().stream().map(column -> column.name.toString()).toList();
        refuse(Feature.LOCAL_INDEX_ON_ANY_COLUMN, !key.containsAll(columns.partition()),
                "a local index on a column outside the partition key");
    }

    /** Whether an index of the table is taken for the same as a new one on these columns, whatever its name. */
    static boolean hasDuplicate(TableMetadata table, IndexColumns columns) {
        return Feature.SECOND_GLOBAL_INDEX.isMissing() && columns.partition().isEmpty()
                && StoredIndex.on(table, columns.vector()).stream().anyMatch(it -> it.columns().partition().isEmpty());
    }

    private static void refuse(Feature feature, boolean isUsed, String what) {
        checkFalse(isUsed && feature.isMissing(), "ScyllaDB %s does not support %s", Settings.RELEASE, what);
    }
}
