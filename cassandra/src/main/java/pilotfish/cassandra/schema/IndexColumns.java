package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.common.collect.Iterables;
import com.google.common.collect.Streams;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.CQL3Type;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.StringType;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.IndexMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.syntax.IndexClause;

/** The columns of an index, stored in its {@code target} option in ScyllaDB's encoding. */
public record IndexColumns(String vector, List<String> partition, List<String> filtering) {
    private static final int MAX_DIMENSIONS = 16_000;
    private static final int MAX_KEY_COLUMNS = 255;

    static IndexColumns of(IndexClause clause) {
        List<String> columns = clause.columns();
        checkFalse(columns.isEmpty(), "A %s needs a %s column: ON %s(column)", IndexKind.of(clause),
                IndexKind.of(clause) == IndexKind.TEXT ? "text" : "vector", clause.table());
        return new IndexColumns(columns.get(0), clause.partitionColumns(), columns.subList(1, columns.size()));
    }

    public static IndexColumns of(IndexMetadata index) {
        String target = index.options.get(IndexOptions.TARGET);
        if (target.startsWith("{")) {
            return of(Json.readStored(target));
        }
        boolean quoted = target.startsWith("\"");
        String name = quoted ? target.substring(1, target.length() - 1).replace("\"\"", "\"") : target;
        return new IndexColumns(name, List.of(), List.of());
    }

    /** The columns of a target that a user typed in its stored form, if it is one. */
    public static Optional<IndexColumns> ofJson(String target) {
        try {
            return Optional.of(Json.MAPPER.readTree(target)).filter(json -> json.has("tc")).map(IndexColumns::of);
        } catch (JsonProcessingException e) {
            return Optional.empty();
        }
    }

    private static IndexColumns of(JsonNode target) {
        return new IndexColumns(target.path("tc").asText(), names(target.path("pk")), names(target.path("fc")));
    }

    private static List<String> names(JsonNode array) {
        return Streams.stream(array).map(JsonNode::asText).toList();
    }

    String toTarget() {
        if (partition.isEmpty() && filtering.isEmpty()) {
            return ColumnIdentifier.maybeQuote(vector);
        }
        ObjectNode json = Json.NODES.objectNode().put("tc", vector);
        if (!partition.isEmpty()) {
            partition.forEach(json.putArray("pk")::add);
        }
        if (!filtering.isEmpty()) {
            filtering.forEach(json.putArray("fc")::add);
        }
        return json.toString();
    }

    /** The column list of CREATE INDEX. */
    String toCql() {
        String local = partition.isEmpty() ? "" : "(" + quote(partition) + "), ";
        return local + ColumnIdentifier.maybeQuote(vector) + (filtering.isEmpty() ? "" : ", " + quote(filtering));
    }

    private static String quote(List<String> names) {
        return names.stream().map(ColumnIdentifier::maybeQuote).collect(Collectors.joining(", "));
    }

    public List<String> all() {
        return Stream.of(List.of(vector), partition, filtering).flatMap(List::stream).toList();
    }

    void validate(TableMetadata table, IndexKind kind) {
        Set<String> seen = new HashSet<>();
        all().forEach(name -> checkTrue(seen.add(name), "Duplicate column '%s' in index target list", name));
        ColumnMetadata column = column(table, vector);
        if (kind == IndexKind.TEXT) {
            checkTrue(all().size() == 1, "A full-text index takes exactly one column");
            checkTrue(column.type.unwrap() instanceof StringType,
                    "A full-text index needs a column of type text, varchar or ascii, but %s is %s",
                    vector, column.type.asCQL3Type());
        } else {
            checkTrue(column.type.unwrap() instanceof VectorType<?> type
                            && type.elementType == FloatType.instance && type.dimension <= MAX_DIMENSIONS,
                    "A vector index needs a column of type vector<float, N> with N up to 16000, but %s is %s",
                    vector, column.type.asCQL3Type());
        }
        checkTrue(column.isRegular(), "A %s needs a regular column, but %s is static or in the key", kind, vector);
        checkTrue(Iterables.size(table.primaryKeyColumns()) <= MAX_KEY_COLUMNS,
                "A %s allows at most %s primary key columns", kind, MAX_KEY_COLUMNS);
        for (String name : Iterables.concat(partition, filtering)) {
            ColumnMetadata other = column(table, name);
            checkTrue(isScalar(other.type) || (canList(other) && !partition.contains(name)),
                    "A vector index cannot filter on %s: its type, %s, is not a comparable native type%s",
                    name, other.type.unwrap().asCQL3Type(), Dialect.SCYLLADB.isInForce() ? ""
                    : " or, outside its partition columns, a collection of those. Leave it out: a search can filter "
                            + "on it all the same, through a SAI index or ALLOW FILTERING");
            checkFalse(other.isStatic() && !partition.isEmpty(),
                    "A local vector index cannot use the static column %s", name);
        }
    }

    /** Whether the column's type lets it be listed beside the vector. */
    public static boolean canList(ColumnMetadata column) {
        return Dialect.SCYLLADB.isInForce() ? isScalar(column.type) : isMadeOfScalars(column.type.unwrap());
    }

    /** A user type can gain a field, and an index that listed it would then have to be built again. */
    private static boolean isMadeOfScalars(AbstractType<?> type) {
        return isScalar(type) || ((type.isCollection() || type.isTuple()) && !type.isUDT()
                && type.subTypes().stream().allMatch(IndexColumns::isMadeOfScalars));
    }

    private static boolean isScalar(AbstractType<?> type) {
        return type.unwrap().asCQL3Type() instanceof CQL3Type.Native scalar && scalar != CQL3Type.Native.DURATION;
    }

    private static ColumnMetadata column(TableMetadata table, String name) {
        return table.getExistingColumn(new ColumnIdentifier(name, true));
    }
}
