package pilotfish.cassandra.schema;

import java.util.Optional;
import java.util.stream.Stream;
import org.apache.cassandra.schema.IndexMetadata;
import pilotfish.cassandra.syntax.IndexClause;

/** The kinds of index that the engine holds. */
public enum IndexKind {
    VECTOR("vector_index", "vector index"),
    TEXT("fulltext_index", "full-text index");

    public final String className;
    private final String noun;

    IndexKind(String className, String noun) {
        this.className = className;
        this.noun = noun;
    }

    /** The kind of a stored index, unless it is one of Cassandra's own. */
    static Optional<IndexKind> of(IndexMetadata index) {
        return named(index.options.get(IndexOptions.CLASS_NAME));
    }

    /** The kind that a statement of the plugin creates. It may ask for a vector index as SAI. */
    public static IndexKind of(IndexClause clause) {
        return named(clause.className()).orElse(VECTOR);
    }

    static Optional<IndexKind> named(String className) {
        return Stream.of(values()).filter(kind -> kind.className.equalsIgnoreCase(className)).findFirst();
    }

    @Override
    public String toString() {
        return noun;
    }
}
