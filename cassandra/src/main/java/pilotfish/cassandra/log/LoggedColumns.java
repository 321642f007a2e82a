package pilotfish.cassandra.log;

import com.google.common.collect.Sets;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.schema.CdcOptions;
import pilotfish.cassandra.schema.EngineIndex;
import pilotfish.cassandra.schema.IndexColumns;
import pilotfish.cassandra.schema.StockIndexes;

/**
 * The columns whose values go into a log. A log that has a list of them among its extensions takes those alone, so that
 * it does not double every blob. One without a list takes all. Either way its schema has every column of its table.
 */
public final class LoggedColumns {
    private static final String EXTENSION = "pilotfish.columns";

    private LoggedColumns() {}

    /** The log's list, if it has one. */
    public static Optional<Set<String>> listedIn(TableMetadata log) {
        return Optional.ofNullable(log.params.extensions.get(EXTENSION)).map(stored -> {
            Set<String> names = new TreeSet<>();
            Json.readStored(UTF8Type.instance.compose(stored)).forEach(name -> names.add(name.asText()));
            return names;
        });
    }

    public static TableMetadata withList(TableMetadata log, Set<String> names) {
        String json = Json.MAPPER.valueToTree(new TreeSet<>(names)).toString();
        return LogTable.withExtension(log, EXTENSION, UTF8Type.instance.decompose(json));
    }

    /** The columns that the engine's indexes read: their own, and those that they adopt from SAI indexes. */
    public static Set<String> indexed(TableMetadata base) {
        Stream<String> listed = EngineIndex.allOf(base).stream().flatMap(it -> IndexColumns.of(it).all().stream());
        return Stream.concat(listed, StockIndexes.saiColumns(base)).collect(Collectors.toSet());
    }

    /** The columns to log, unless that is all of them. */
    static Optional<Set<String>> of(TableMetadata base, TableMetadata log) {
        if (Dialect.SCYLLADB.isInForce() || CdcOptions.of(base).hasOwnReaders()) {
            return Optional.empty();
        }
        // An index that was created through a node with an older plugin is not on the list.
        return listedIn(log).map(listed -> Set.copyOf(Sets.union(listed, indexed(base))));
    }
}
