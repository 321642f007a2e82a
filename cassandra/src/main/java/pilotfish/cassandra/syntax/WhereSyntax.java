package pilotfish.cassandra.syntax;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.syntax.SearchClauses.Relation;
import pilotfish.cassandra.syntax.SearchClauses.Where;

/** Flattens the WHERE of a search into relations that Cassandra parses, and notes what they stood for. */
final class WhereSyntax {
    /** What the engine takes, too. */
    private static final int MAX_DEPTH = 16;
    private static final int MAX_CONDITIONS = 256;

    private static final Set<String> SIMILARITIES =
            Set.of("similarity_cosine", "similarity_euclidean", "similarity_dot_product");

    private final Tokens tokens;
    private int conditions;

    private WhereSyntax(Tokens tokens) {
        this.tokens = tokens;
    }

    /** The conditions that must all hold, or none if the relations say just what was written. */
    static List<Where> lift(Tokens tokens, Tokens.Span span) {
        WhereSyntax syntax = new WhereSyntax(tokens);
        List<Where> where = Dialect.SCYLLADB.isInForce() ? syntax.conjunction(span, 0) : syntax.disjunction(span, 0);
        if (where.stream().allMatch(Relation.AS_WRITTEN::equals)) {
            return List.of();
        }
        checkTrue(syntax.conditions <= MAX_CONDITIONS,
                "The WHERE of this search has more than %s conditions; use IN for a list of values", MAX_CONDITIONS);
        return where;
    }

    /** Says what is missing from a SELECT that searches text in WHERE, but has no ordering to go with that. */
    static void checkSearchesNoText(Tokens tokens, Tokens.Span span) {
        for (Tokens.Span part : tokens.split(span, "and")) {
            checkFalse(FunctionCall.at(tokens, part.from()).filter(call -> call.name().equals("bm25")).isPresent(),
                    "BM25() in WHERE needs ORDER BY BM25() of the same column and text, and a LIMIT");
            checkFalse(tokens.at(part.from() + 1, ":") && Dialect.CASSANDRA.isInForce(),
                    "The operator ':' filters a search: add ORDER BY column BM25 OF words, or ANN OF, and a LIMIT");
        }
    }

    private List<Where> disjunction(Tokens.Span span, int depth) {
        checkTrue(depth <= MAX_DEPTH, "The WHERE of a search can nest brackets %s deep at most", MAX_DEPTH);
        List<Tokens.Span> branches = tokens.split(span, "or");
        if (branches.size() == 1) {
            return conjunction(span, depth);
        }
        branches.stream().skip(1).forEach(branch -> replace(branch.from() - 1, "AND"));
        return List.of(new SearchClauses.Or(branches.stream().map(branch -> conjunction(branch, depth)).toList()));
    }

    private List<Where> conjunction(Tokens.Span span, int depth) {
        List<Where> all = new ArrayList<>();
        for (Tokens.Span part : tokens.split(span, "and")) {
            if (Dialect.CASSANDRA.isInForce() && isBracketed(part)) {
                replace(part.from(), "");
                replace(part.to() - 1, "");
                all.addAll(disjunction(new Tokens.Span(part.from() + 1, part.to() - 1), depth + 1));
            } else {
                conditions++;
                all.add(score(part).orElseGet(() -> relation(part)));
            }
        }
        return all;
    }

    private boolean isBracketed(Tokens.Span part) {
        return part.size() > 1 && tokens.at(part.from(), "(") && tokens.after(part.from()) == part.to()
                && tokens.at(part.to() - 1, ")");
    }

    private Optional<Where> score(Tokens.Span part) {
        return FunctionCall.at(tokens, part.from())
                .filter(call -> call.name().equals("bm25")
                        || (SIMILARITIES.contains(call.name()) && Dialect.CASSANDRA.isInForce()))
                .map(call -> call.name().equals("bm25") ? call : call.withColumnFirst())
                .map(call -> {
                    String column = call.column().text();
                    call.replaceWith(column + " = " + call.query() + " AND " + column);
                    return new SearchClauses.Score(call.name());
                });
    }

    private Where relation(Tokens.Span part) {
        // The left side is a tuple, a column, an element of a column or a token.
        int operator = tokens.after(part.from());
        if (tokens.at(operator, "[") || tokens.at(operator, "(")) {
            operator = tokens.after(operator);
        }
        if (operator >= part.to() || Dialect.SCYLLADB.isInForce()) {
            return Relation.AS_WRITTEN;
        }
        if (tokens.at(operator, "!", "=") || tokens.at(operator, "not", "in")
                || tokens.at(operator, "not", "contains")) {
            replace(operator, "");
            return Relation.NEGATED;
        }
        if (tokens.at(operator, "is", "null")) {
            replace(operator, "IS NOT");
            return Relation.NEGATED;
        }
        if (tokens.at(operator, ":") && operator == part.from() + 1) {
            replace(operator, "=");
            return Relation.MATCH;
        }
        return Relation.AS_WRITTEN;
    }

    private void replace(int token, String text) {
        tokens.replace(token, token + 1, " " + text + " ");
    }
}
