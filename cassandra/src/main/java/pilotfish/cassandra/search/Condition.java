package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.apache.cassandra.cql3.ColumnIdentifier;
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
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.transport.ProtocolVersion;
import pilotfish.cassandra.json.FilterValues;
import pilotfish.cassandra.json.Json;

/** One relation of a WHERE clause, prepared for sending to the engine. The engine alone evaluates it. */
final class Condition {
    private static final Set<Operator> SUPPORTED =
            EnumSet.of(Operator.EQ, Operator.LT, Operator.LTE, Operator.GT, Operator.GTE, Operator.IN);

    final List<ColumnMetadata> columns;
    final List<Term> terms;

    private final Operator operator;
    private final boolean tuple;

    /** Whether the one term is a whole list, as in {@code IN ?}. */
    private final boolean listMarker;

    Condition(Relation relation, TableMetadata table, VariableSpecifications variables) {
        operator = relation.operator();
        checkTrue(SUPPORTED.contains(operator),
                "Unsupported operator in an ANN query: %s; use =, <, <=, >, >= or IN", operator);
        tuple = relation.isMultiColumn();
        columns = names(relation).stream().map(table::getExistingColumn).toList();
        for (ColumnMetadata column : columns) {
            checkFalse(column.isComplex(),
                    "Unsupported restriction in an ANN query: %s is not frozen", column.name);
        }
        if (tuple) {
            // This applies Cassandra's rule that a tuple names consecutive clustering columns.
            relation.toRestriction(table, variables);
        }
        listMarker = relation.isIN() && relation.getInValues() == null;
        List<? extends Term.Raw> values =
                relation.isIN() && !listMarker ? relation.getInValues() : List.of(relation.getValue());
        terms = values.stream().map(value -> prepare(value, table.keyspace)).toList();
        terms.forEach(term -> term.collectMarkerSpecification(variables));
    }

    private static List<ColumnIdentifier> names(Relation relation) {
        if (relation instanceof MultiColumnRelation multiple) {
            return multiple.getEntities();
        }
        if (relation instanceof SingleColumnRelation single && single.getMapKey() == null) {
            return List.of(single.getEntity());
        }
        throw invalidRequest("Unsupported restriction in an ANN query: %s; only whole columns can be compared, "
                + "so copy a map entry to a column of its own", relation);
    }

    private Term prepare(Term.Raw value, String keyspace) {
        return tuple
                ? ((Term.MultiColumnRaw) value).prepare(keyspace, columns)
                : value.prepare(keyspace, columns.get(0));
    }

    /** ScyllaDB sends the partition key first, then the clustering key, then the other columns. */
    int rank() {
        ColumnMetadata first = columns.get(0);
        return first.isPartitionKey() ? 0 : first.isClusteringColumn() ? 1 : 2;
    }

    JsonNode toJson(QueryOptions options) {
        String symbol = operator == Operator.EQ ? "==" : operator.toString();
        ObjectNode json = Json.NODES.objectNode().put("type", tuple ? "()" + symbol + "()" : symbol);
        if (tuple) {
            columns.stream().map(column -> column.name.toString()).forEach(json.putArray("lhs")::add);
        } else {
            json.put("lhs", columns.get(0).name.toString());
        }
        return json.set("rhs", rightHandSide(options));
    }

    private JsonNode rightHandSide(QueryOptions options) {
        if (operator == Operator.IN && !listMarker) {
            return Json.NODES.arrayNode().addAll(terms.stream().map(term -> nested(bind(term, options))).toList());
        }
        Term.Terminal value = bind(terms.get(0), options);
        if (value instanceof Tuples.InValue list) {
            return Json.NODES.arrayNode().addAll(list.getSplitValues().stream().map(this::tuple).toList());
        }
        if (listMarker && value instanceof Lists.Value list) {
            return FilterValues.array(columns.get(0).type, list.getElements());
        }
        return tuple || value == null ? nested(value) : FilterValues.scalar(columns.get(0).type, bytes(value));
    }

    private JsonNode nested(Term.Terminal value) {
        if (value == null) {
            return NullNode.instance;
        }
        return tuple
                ? tuple(((Tuples.Value) value).getElements())
                : FilterValues.nested(columns.get(0).type, bytes(value));
    }

    private JsonNode tuple(List<ByteBuffer> values) {
        checkTrue(values.size() == columns.size(),
                "Expected %s elements in the tuple, but got %s", columns.size(), values.size());
        ArrayNode array = Json.NODES.arrayNode();
        for (int i = 0; i < values.size(); i++) {
            array.add(FilterValues.nested(columns.get(i).type, values.get(i)));
        }
        return array;
    }

    private Term.Terminal bind(Term term, QueryOptions options) {
        Term.Terminal value = term.bind(options);
        checkFalse(value == Constants.UNSET_VALUE, "Invalid unset value for column %s", columns.get(0).name);
        return value;
    }

    private static ByteBuffer bytes(Term.Terminal value) {
        return value.get(ProtocolVersion.CURRENT);
    }
}
