package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.ColumnSpecification;
import org.apache.cassandra.cql3.Constants;
import org.apache.cassandra.cql3.Lists;
import org.apache.cassandra.cql3.MultiColumnRelation;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Relation;
import org.apache.cassandra.cql3.SingleColumnRelation;
import org.apache.cassandra.cql3.Term;
import org.apache.cassandra.cql3.Tuples;
import org.apache.cassandra.cql3.VariableSpecifications;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.CollectionType;
import org.apache.cassandra.index.Index;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.transport.ProtocolVersion;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.schema.StockIndexes;

/** One relation of a WHERE clause, prepared. */
final class Condition {
    /** What stands on the left of the operator. */
    enum Subject {
        COLUMN,
        TUPLE,
        MAP_ENTRY,
        TOKEN
    }

    private static final Set<Operator> COMPARISONS =
            EnumSet.of(Operator.EQ, Operator.LT, Operator.LTE, Operator.GT, Operator.GTE, Operator.IN);

    final TableMetadata table;
    final Subject subject;
    final Operator operator;
    final List<ColumnMetadata> columns;
    final List<Term> terms;

    /** Whether the one term is a whole list, as in {@code IN ?}. */
    private final boolean listMarker;

    Condition(Relation relation, TableMetadata table, VariableSpecifications variables) {
        this.table = table;
        operator = relation.operator();
        subject = subject(relation);
        checkSupported(relation);
        columns = columns(relation, table);
        for (ColumnMetadata column : columns) {
            checkFalse(column.isComplex() && isComparison(), "Unsupported restriction in a search: %s is not "
                    + "frozen, so it cannot be compared as a whole", column.name);
        }
        if (subject != Subject.COLUMN || !isComparison()) {
            // This applies Cassandra's rules, such as that a tuple names consecutive clustering columns.
            relation.toRestriction(table, variables);
        }
        listMarker = relation.isIN() && relation.getInValues() == null;
        terms = prepareTerms(relation);
        terms.forEach(term -> term.collectMarkerSpecification(variables));
    }

    private static Subject subject(Relation relation) {
        if (relation instanceof SingleColumnRelation single) {
            return single.getMapKey() == null ? Subject.COLUMN : Subject.MAP_ENTRY;
        }
        return relation.onToken() ? Subject.TOKEN : Subject.TUPLE;
    }

    private void checkSupported(Relation relation) {
        if (Dialect.CASSANDRA.isInForce()) {
            checkTrue(COMPARISONS.contains(operator) || relation.isContains() || relation.isContainsKey(),
                    "Unsupported operator in a search: %s; use =, !=, <, <=, >, >=, [NOT] IN, [NOT] CONTAINS [KEY], "
                            + "IS [NOT] NULL or ':'", operator);
            return;
        }
        checkTrue(COMPARISONS.contains(operator),
                "Unsupported operator in an ANN query: %s; use =, <, <=, >, >= or IN", operator);
        checkFalse(subject == Subject.TOKEN, "Unsupported restriction in an ANN query: %s; restrict the partition "
                + "key's columns themselves", relation);
        checkTrue(isComparison(), "Unsupported restriction in an ANN query: %s; only whole columns can be compared, "
                + "so copy the value to a column of its own", relation);
    }

    private static List<ColumnMetadata> columns(Relation relation, TableMetadata table) {
        if (relation instanceof MultiColumnRelation multiple) {
            return multiple.getEntities().stream().map(table::getExistingColumn).toList();
        }
        return relation instanceof SingleColumnRelation single
                ? List.of(table.getExistingColumn(single.getEntity()))
                : table.partitionKeyColumns();
    }

    private List<Term> prepareTerms(Relation relation) {
        if (subject == Subject.MAP_ENTRY) {
            return List.of(((SingleColumnRelation) relation).getMapKey().prepare(table.keyspace, element(true)),
                    relation.getValue().prepare(table.keyspace, element(false)));
        }
        List<? extends Term.Raw> values =
                relation.isIN() && !listMarker ? relation.getInValues() : List.of(relation.getValue());
        return values.stream()
                .map(value -> subject == Subject.TUPLE
                        ? ((Term.MultiColumnRaw) value).prepare(table.keyspace, columns)
                        : value.prepare(table.keyspace, receiver()))
                .toList();
    }

    /** The name and type of a value on the right, unless that is a tuple. */
    ColumnSpecification receiver() {
        if (subject == Subject.TOKEN) {
            return new ColumnSpecification(table.keyspace, table.name,
                    new ColumnIdentifier("partition key token", true), table.partitioner.getTokenValidator());
        }
        return isComparison() ? column() : element(operator == Operator.CONTAINS_KEY);
    }

    private ColumnSpecification element(boolean isKey) {
        return ((CollectionType<?>) column().type).makeCollectionReceiver(column(), isKey);
    }

    /** The first column, which is the only one unless the subject is a tuple or a token. */
    ColumnMetadata column() {
        return columns.get(0);
    }

    /** Whether it compares whole columns with values, which is all that ScyllaDB's contract has words for. */
    boolean isComparison() {
        return (subject == Subject.COLUMN || subject == Subject.TUPLE) && COMPARISONS.contains(operator);
    }

    boolean isEquality() {
        return isComparison() && (operator == Operator.EQ || operator == Operator.IN);
    }

    /** The operator that Cassandra gives its indexes: to them, IN with one value is an equality. */
    Operator indexOperator() {
        return operator == Operator.IN && !listMarker && terms.size() == 1 ? Operator.EQ : operator;
    }

    /** The index of Cassandra's own that would evaluate this in a plain SELECT. */
    Optional<Index> stockIndex() {
        return subject == Subject.COLUMN || subject == Subject.MAP_ENTRY
                ? StockIndexes.supporting(table, column(), indexOperator())
                : Optional.empty();
    }

    /** ScyllaDB has no index that would fold a value. */
    View view() {
        return Dialect.SCYLLADB.isInForce() ? View.PLAIN : View.of(this);
    }

    /** The type of each value in one of the tuples on the right. */
    List<AbstractType<?>> valueTypes() {
        return switch (subject) {
            case TUPLE -> columns.stream().<AbstractType<?>>map(column -> column.type).toList();
            case MAP_ENTRY -> List.of(element(true).type, element(false).type);
            case COLUMN, TOKEN -> List.of(receiver().type);
        };
    }

    /** ScyllaDB sends the partition key first, then the clustering key, then the other columns. */
    int rank() {
        return column().isPartitionKey() ? 0 : column().isClusteringColumn() ? 1 : 2;
    }

    BoundCondition bind(QueryOptions options) {
        List<Term.Terminal> values = terms.stream().map(term -> bind(term, options)).toList();
        return new BoundCondition(this, alternatives(values));
    }

    private List<List<ByteBuffer>> alternatives(List<Term.Terminal> values) {
        if (subject == Subject.MAP_ENTRY) {
            return List.of(values.stream().map(Condition::bytes).toList());
        }
        if (!listMarker) {
            return values.stream().map(this::tuple).toList();
        }
        if (values.get(0) instanceof Tuples.InValue list) {
            return list.getSplitValues().stream().map(this::checkLength).toList();
        }
        return values.get(0) instanceof Lists.Value list
                ? list.getElements().stream().map(Collections::singletonList).toList()
                : null;
    }

    private List<ByteBuffer> tuple(Term.Terminal value) {
        if (subject != Subject.TUPLE) {
            return Collections.singletonList(bytes(value));
        }
        return value == null ? null : checkLength(((Tuples.Value) value).getElements());
    }

    private List<ByteBuffer> checkLength(List<ByteBuffer> tuple) {
        checkTrue(tuple.size() == columns.size(),
                "Expected %s elements in the tuple, but got %s", columns.size(), tuple.size());
        return tuple;
    }

    private Term.Terminal bind(Term term, QueryOptions options) {
        Term.Terminal value = term.bind(options);
        checkFalse(value == Constants.UNSET_VALUE, "Invalid unset value for column %s", column().name);
        return value;
    }

    private static ByteBuffer bytes(Term.Terminal value) {
        return value == null ? null : value.get(ProtocolVersion.CURRENT);
    }
}
