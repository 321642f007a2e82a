package pilotfish.cassandra.search;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Term;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.json.Json;
import pilotfish.cassandra.schema.StoredIndex;

/** A prepared condition of WHERE that is more than one of Cassandra's relations. */
interface Clause {
    /**
     * A clause with the values of one execution.
     *
     * @param test true unless the row is known to fail
     * @param json the engine's restriction, if one says just what the clause says
     */
    record Bound(Clause clause, Predicate<TableRow> test, Optional<JsonNode> json) {}

    /** Empty if no row can pass. */
    Optional<Bound> bind(QueryOptions options);

    /** Whether the engine has, or will shortly have, what it takes to evaluate this in a search of the index. */
    boolean suits(StoredIndex index);

    /** The columns that the coordinator reads to test a row. */
    Stream<ColumnMetadata> columns();

    /** The plain conditions within it, for which an index could be advised. */
    default Stream<Condition> conditions() {
        return Stream.empty();
    }

    /** The full-text indexes that its {@code :} operators use. With any, only the engine can evaluate it. */
    default Stream<StoredIndex> textIndexes() {
        return Stream.empty();
    }

    default boolean needsEngine() {
        return textIndexes().findAny().isPresent();
    }

    /** A relation within OR, or the negation of one. A null passes neither. */
    record Comparison(Condition condition, boolean negated) implements Clause {
        @Override
        public Optional<Bound> bind(QueryOptions options) {
            BoundCondition bound = condition.bind(options);
            if (negated && List.of().equals(bound.bound())) {
                return new NullTest(condition.table, condition.column(), false).bind(options);
            }
            if (bound.alternatives().isEmpty() || (negated && bound.alternatives().size() < bound.bound().size())) {
                return Optional.empty();
            }
            Predicate<TableRow> holds = RowCheck.of(bound, condition.isEquality() && condition.rank() == 0);
            Predicate<TableRow> test = negated ? row -> row.has(condition.column()) && !holds.test(row) : holds;
            String opposite = condition.operator == Operator.IN ? "NOT IN" : "!=";
            return Optional.of(new Bound(this, test, Optional.of(bound).filter(BoundCondition::isPrintable)
                    .map(BoundCondition::toJson)
                    .map(json -> negated ? json.put("type", opposite) : json)));
        }

        @Override
        public boolean suits(StoredIndex index) {
            return Plan.canFilter(index, condition);
        }

        @Override
        public Stream<ColumnMetadata> columns() {
            return condition.columns.stream();
        }

        @Override
        public Stream<Condition> conditions() {
            return Stream.of(condition);
        }
    }

    /** {@code IS NULL} or {@code IS NOT NULL}. */
    record NullTest(TableMetadata table, ColumnMetadata column, boolean isNull) implements Clause {
        @Override
        public Optional<Bound> bind(QueryOptions options) {
            JsonNode json = Json.NODES.objectNode()
                    .put("type", isNull ? "IS NULL" : "IS NOT NULL")
                    .put("lhs", column.name.toString());
            return Optional.of(new Bound(this, row -> row.has(column) != isNull, Optional.of(json)));
        }

        @Override
        public boolean suits(StoredIndex index) {
            return Plan.holds(index, table, column);
        }

        @Override
        public Stream<ColumnMetadata> columns() {
            return Stream.of(column);
        }
    }

    /** {@code column : words}. The coordinator has no analyzer, so all that it can tell is that a null fails. */
    record Match(ColumnMetadata column, Term words, List<StoredIndex> indexes) implements Clause {
        @Override
        public Optional<Bound> bind(QueryOptions options) {
            return Optional.ofNullable(words.bindAndGet(options))
                    .map(text -> Json.NODES.objectNode()
                            .put("type", ":").put("lhs", column.name.toString()).put("rhs", Query.text(text)))
                    .map(json -> new Bound(this, row -> row.has(column), Optional.of(json)));
        }

        @Override
        public boolean suits(StoredIndex index) {
            return true;
        }

        @Override
        public Stream<ColumnMetadata> columns() {
            return Stream.of(column);
        }

        @Override
        public Stream<StoredIndex> textIndexes() {
            return indexes.stream();
        }
    }

    /** Branches of which one must hold. */
    record Or(List<List<Clause>> branches) implements Clause {
        @Override
        public Optional<Bound> bind(QueryOptions options) {
            List<List<Bound>> possible = branches.stream()
                    .map(branch -> branch.stream().map(clause -> clause.bind(options)).toList())
                    .filter(branch -> branch.stream().allMatch(Optional::isPresent))
                    .map(branch -> branch.stream().map(Optional::get).toList())
                    .toList();
            Predicate<TableRow> test = row ->
                    possible.stream().anyMatch(branch -> branch.stream().allMatch(bound -> bound.test.test(row)));
            return possible.isEmpty() ? Optional.empty() : Optional.of(new Bound(this, test, toJson(possible)));
        }

        private static Optional<JsonNode> toJson(List<List<Bound>> branches) {
            if (branches.stream().flatMap(List::stream).anyMatch(bound -> bound.json.isEmpty())) {
                return Optional.empty();
            }
            ObjectNode json = Json.NODES.objectNode().put("type", "OR");
            ArrayNode any = json.putArray("any");
            branches.forEach(branch -> branch.stream().map(bound -> bound.json.get()).forEach(any.addArray()::add));
            return Optional.of(json);
        }

        private Stream<Clause> parts() {
            return branches.stream().flatMap(List::stream);
        }

        @Override
        public boolean suits(StoredIndex index) {
            return parts().allMatch(part -> part.suits(index));
        }

        @Override
        public Stream<ColumnMetadata> columns() {
            return parts().flatMap(Clause::columns);
        }

        @Override
        public Stream<Condition> conditions() {
            return parts().flatMap(Clause::conditions);
        }

        @Override
        public Stream<StoredIndex> textIndexes() {
            return parts().flatMap(Clause::textIndexes);
        }
    }
}
