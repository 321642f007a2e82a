package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkNotNull;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.ColumnIdentifier;
import org.apache.cassandra.cql3.ColumnSpecification;
import org.apache.cassandra.cql3.Operator;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.Relation;
import org.apache.cassandra.cql3.SingleColumnRelation;
import org.apache.cassandra.cql3.Term;
import org.apache.cassandra.cql3.VariableSpecifications;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.IndexOptions;
import pilotfish.cassandra.schema.StoredIndex;
import pilotfish.cassandra.syntax.SearchClauses;
import pilotfish.cassandra.syntax.SearchClauses.Method;
import pilotfish.cassandra.syntax.SearchClauses.Where;

/** The WHERE clause of a search, prepared. */
final class Restrictions {
    private static final String SCYLLADB_RULE =
            "A BM25 search needs WHERE BM25(column, text) > 0, with no other restriction beside it";

    /** The plain relations that must all hold. */
    final List<Condition> conditions;

    /** The rest, which must all hold too. */
    final List<Clause> clauses = new ArrayList<>();

    /** Every term and every column in it, for Cassandra to authorize. */
    final List<Term> terms = new ArrayList<>();
    final List<ColumnMetadata> columns = new ArrayList<>();

    private final TableMetadata table;
    private final List<Ranker> rankers;
    private final VariableSpecifications variables;

    Restrictions(List<Relation> relations, List<Where> written, List<Ranker> rankers, TableMetadata table,
            VariableSpecifications variables) {
        this.table = table;
        this.rankers = rankers;
        this.variables = variables;
        Deque<Relation> rest = new ArrayDeque<>(relations);
        List<Condition> plain = new ArrayList<>();
        for (Where where : written.isEmpty()
                ? Collections.<Where>nCopies(relations.size(), SearchClauses.Relation.AS_WRITTEN)
                : written) {
            Clause clause = clause(where, rest, true);
            if (clause instanceof Clause.Comparison comparison && !comparison.negated()) {
                plain.add(comparison.condition());
            } else {
                clauses.add(clause);
            }
        }
        checkTrue(rest.isEmpty(), "The WHERE of this search is malformed at %s", rest.peek());
        this.conditions = plain.stream().sorted(Comparator.comparingInt(Condition::rank)).toList();
        if (Dialect.SCYLLADB.isInForce() && rankers.get(0).method() == Method.BM25) {
            checkTrue(conditions.isEmpty() && clauses.size() == 1 && relations.get(1).operator() == Operator.GT
                    && relations.get(1).getValue().getText().matches("0+(\\.0*)?"), SCYLLADB_RULE);
        }
    }

    private Clause clause(Where where, Deque<Relation> rest, boolean isOutermost) {
        if (where instanceof SearchClauses.Or or) {
            return new Clause.Or(or.branches().stream()
                    .map(branch -> branch.stream().map(part -> clause(part, rest, false)).toList())
                    .toList());
        }
        if (where instanceof SearchClauses.Score score) {
            return threshold(score.function(), next(rest), next(rest), isOutermost);
        }
        Relation relation = next(rest);
        boolean negated = where == SearchClauses.Relation.NEGATED;
        if (where == SearchClauses.Relation.MATCH) {
            ColumnMetadata column = column(relation);
            List<StoredIndex> indexes = Ranker.indexes(table, column, IndexKind.TEXT);
            return new Clause.Match(column, term(relation, column.name, UTF8Type.instance), indexes);
        }
        if (relation.operator() == Operator.IS_NOT && Dialect.CASSANDRA.isInForce()) {
            return new Clause.NullTest(table, column(relation), negated);
        }
        Condition condition = new Condition(relation, table, variables);
        checkFalse(negated && (relation.isMultiColumn() || relation.onToken()),
                "Unsupported restriction in a search: != and NOT IN take one column, not a tuple or a token");
        terms.addAll(condition.terms);
        columns.addAll(condition.columns);
        return new Clause.Comparison(condition, negated);
    }

    private static Relation next(Deque<Relation> rest) {
        return checkNotNull(rest.poll(), "The WHERE of this search is malformed");
    }

    private Threshold threshold(String name, Relation query, Relation bound, boolean isOutermost) {
        checkTrue(bound.isSlice() && bound instanceof SingleColumnRelation,
                "%s() can be compared only with >, >=, < or <=", name);
        ColumnMetadata column = column(query);
        boolean isOfText = name.equals(IndexOptions.BM25);
        checkTrue(isOfText || (column.type.unwrap() instanceof VectorType<?> type
                && type.elementType == FloatType.instance), "%s() needs a vector of floats, not %s", name, column.name);
        Threshold threshold = new Threshold(name.replace("similarity_", ""), column,
                term(query, column.name, isOfText ? UTF8Type.instance : column.type.unwrap()), bound.operator(),
                term(bound, new ColumnIdentifier("[threshold]", true), FloatType.instance));
        if (isOfText && !(isOutermost && threshold.mayBeFloorOf(rankers) && rankers.get(0).method() != Method.ANN)) {
            throw invalidRequest("%s", Dialect.SCYLLADB.isInForce() ? SCYLLADB_RULE + ", and ORDER BY the same BM25()"
                    : "BM25() in WHERE is a lower bound, outside any OR, on the score of ORDER BY BM25() of the same "
                            + "column. To filter by words, use column : words");
        }
        return threshold;
    }

    private ColumnMetadata column(Relation relation) {
        checkTrue(relation instanceof SingleColumnRelation, "The WHERE of this search is malformed at %s", relation);
        ColumnMetadata column = table.getExistingColumn(((SingleColumnRelation) relation).getEntity());
        columns.add(column);
        return column;
    }

    private Term term(Relation relation, ColumnIdentifier name, AbstractType<?> type) {
        Term term = relation.getValue()
                .prepare(table.keyspace, new ColumnSpecification(table.keyspace, table.name, name, type));
        term.collectMarkerSpecification(variables);
        terms.add(term);
        return term;
    }

    /** As in a plain SELECT, ALLOW FILTERING is needed for a condition that no index and no key helps with. */
    void checkIndexed(boolean allowsFiltering) {
        boolean byOneVector = rankers.size() == 1 && rankers.get(0).method() == Method.ANN;
        List<Clause> unaided = Stream.concat(
                        // Cassandra's own indexes help with a scan of the matching rows, which only ranks by a vector.
                        conditions.stream().filter(condition -> !byOneVector || condition.stockIndex().isEmpty())
                                .map(condition -> new Clause.Comparison(condition, false)),
                        clauses.stream().filter(it -> !(it instanceof Threshold score && score.mayEnd(rankers))))
                .filter(clause -> !rankers.stream().allMatch(it -> it.indexes().stream().anyMatch(clause::suits)))
                .toList();
        if (unaided.isEmpty()) {
            return;
        }
        List<Condition> wanted = unaided.stream().flatMap(Clause::conditions).toList();
        List<String> statements = Advice.indexesFor(rankers.stream().map(Ranker::leastLocal).toList(), wanted);
        String advice = statements.isEmpty() ? "" : ", or create an index: " + String.join("; ", statements);
        checkTrue(unaided.stream().noneMatch(Clause::needsEngine), "Only the engine evaluates ':', so an index must be "
                + "able to evaluate all of an OR that has one. Move the other conditions out of the OR%s", advice);
        checkTrue(allowsFiltering, "No index can evaluate the restriction of %s, so this search may read many rows. "
                + "Add ALLOW FILTERING%s", unaided.get(0).columns().map(column -> column.name.toString()).distinct()
                        .collect(Collectors.joining(" or ")), advice);
    }

    /** @param search the first of ORDER BY */
    Filter bind(Query search, QueryOptions options) {
        List<BoundCondition> bound = conditions.stream().map(condition -> condition.bind(options)).toList();
        List<Clause.Bound> others = new ArrayList<>();
        Map<Clause.Bound, Threshold.Floor> floors = new HashMap<>();
        for (Clause clause : clauses) {
            clause.bind(options).ifPresent(other -> {
                others.add(other);
                if (clause instanceof Threshold threshold && threshold.mayBeFloorOf(rankers)) {
                    threshold.floor(search, options).ifPresent(floor -> floors.put(other, floor));
                }
            });
        }
        return new Filter(table, bound, others, floors, others.size() < clauses.size());
    }
}
