package pilotfish.cassandra.syntax;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;
import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.syntax.SearchClauses.Call;
import pilotfish.cassandra.syntax.SearchClauses.Method;
import pilotfish.cassandra.syntax.SearchClauses.Output;
import pilotfish.cassandra.syntax.SearchClauses.Selected;

/** The ORDER BY and the select list of a search. A SELECT that orders by no search is left as it is. */
final class SearchSyntax {
    /** What the engine fuses at most. */
    private static final int MAX_FUSED = 8;

    /** One search as it was written. */
    private record Written(Method method, Token column, String query) {
        Call call() {
            return new Call(method, column.value());
        }

        String ordering() {
            return column.text() + " ANN OF " + query;
        }
    }

    private SearchSyntax() {}

    static SearchClauses lift(Tokens tokens) {
        int where = tokens.find(0, "where");
        int order = tokens.find(Math.max(where, 0), "order", "by");
        List<Call> ranking = order < 0 ? List.of() : liftOrderings(tokens, order + 2);
        if (ranking.isEmpty()) {
            if (where >= 0) {
                WhereSyntax.checkSearchesNoText(tokens, new Tokens.Span(where + 1, tokens.size()));
            }
            return SearchClauses.NONE;
        }
        checkHasNoOffset(tokens, order + 2);
        List<SearchClauses.Where> conditions = where < 0
                ? List.of()
                : WhereSyntax.lift(tokens, new Tokens.Span(where + 1, first(tokens, where, "group by", "order by")));
        boolean byOneVector = ranking.size() == 1 && ranking.get(0).method() == Method.ANN;
        return byOneVector && conditions.isEmpty()
                ? SearchClauses.NONE
                : new SearchClauses(ranking, conditions, byOneVector ? List.of() : liftSelectors(tokens));
    }

    /** Where the first of these phrases stands, or else the end. */
    private static int first(Tokens tokens, int from, String... phrases) {
        return Stream.of(phrases).mapToInt(phrase -> tokens.find(from, phrase.split(" ")))
                .filter(found -> found >= 0).min().orElse(tokens.size());
    }

    private static void checkHasNoOffset(Tokens tokens, int from) {
        for (int at = tokens.find(from + 1, "offset"); at >= 0; at = tokens.find(at + 1, "offset")) {
            checkFalse(Dialect.CASSANDRA.isInForce() && !tokens.at(at - 1, ":") && !tokens.at(at - 1, ","),
                    "A search has no OFFSET, which would repeat or skip rows as the table changes. Add "
                            + "WITH ann_options = {'paged': true}, and pass on the driver's paging state");
        }
    }

    /** Rewrites every ordering, so that a second one gets its own refusal, and gives the searches of the first. */
    private static List<Call> liftOrderings(Tokens tokens, int from) {
        int end = first(tokens, from, "limit", "allow", "with", "using");
        List<Written> ranking = List.of();
        for (Tokens.Span item : tokens.split(new Tokens.Span(from, end), ",")) {
            List<Written> searches = liftOrdering(tokens, item);
            ranking = ranking.isEmpty() ? searches : ranking;
        }
        return ranking.stream().map(Written::call).toList();
    }

    private static List<Written> liftOrdering(Tokens tokens, Tokens.Span item) {
        Optional<FunctionCall> call = FunctionCall.at(tokens, item.from());
        if (call.isEmpty()) {
            Optional<Written> search = infix(tokens, item);
            search.ifPresent(found -> tokens.replace(item.from() + 1, item.from() + 2, "ANN"));
            return search.stream().toList();
        }
        List<Written> searches =
                call.get().name().equals("rrf") ? fused(call.get()) : prefix(call.get()).stream().toList();
        if (!searches.isEmpty()) {
            call.get().replaceWith(searches.stream().map(Written::ordering).collect(Collectors.joining(", ")));
        }
        return searches;
    }

    /** {@code column ANN OF query} or {@code column BM25 OF query}. */
    private static Optional<Written> infix(Tokens tokens, Tokens.Span span) {
        boolean byText = tokens.at(span.from() + 1, "bm25", "of") && Dialect.CASSANDRA.isInForce();
        if (span.size() < 4 || !(byText || tokens.at(span.from() + 1, "ann", "of"))) {
            return Optional.empty();
        }
        return Optional.of(new Written(byText ? Method.BM25_OF : Method.ANN, tokens.get(span.from()),
                tokens.text(new Tokens.Span(span.from() + 3, span.to()))));
    }

    /** {@code ANN(column, query)} or {@code BM25(column, query)}. */
    private static Optional<Written> prefix(FunctionCall call) {
        return Stream.of(Method.ANN, Method.BM25).filter(method -> method.name().equalsIgnoreCase(call.name()))
                .findFirst()
                .map(method -> new Written(method, call.column(), call.query()));
    }

    private static List<Written> fused(FunctionCall rrf) {
        checkTrue(Dialect.CASSANDRA.isInForce(), "ScyllaDB has no RRF(); it takes the plugin's 'cassandra' dialect");
        checkTrue(rrf.arguments().size() >= 2 && rrf.arguments().size() <= MAX_FUSED,
                "RRF() takes from 2 to %s searches", MAX_FUSED);
        return rrf.arguments().stream()
                .map(argument -> FunctionCall.at(rrf.tokens(), argument.from())
                        .filter(call -> call.span().equals(argument))
                        .flatMap(SearchSyntax::prefix)
                        .or(() -> infix(rrf.tokens(), argument))
                        .orElseThrow(() -> invalidRequest(
                                "Each argument of RRF() must be ANN(column, vector) or BM25(column, text)")))
                .toList();
    }

    private static List<Selected> liftSelectors(Tokens tokens) {
        // JSON and DISTINCT are not reserved, so they are keywords only where a selector follows.
        int from = IntStream.of(1, 2).filter(at -> !(tokens.at(at, "json") || tokens.at(at, "distinct"))
                || !tokens.get(at + 1).isName()).findFirst().orElse(3);
        List<Selected> selected = new ArrayList<>();
        int position = 0;
        for (Tokens.Span item : tokens.split(new Tokens.Span(from, first(tokens, from, "from")), ",")) {
            Optional<FunctionCall> call = FunctionCall.at(tokens, item.from());
            Optional<Output> output = call.flatMap(it ->
                    Stream.of(Output.values()).filter(known -> known.name().equalsIgnoreCase(it.name())).findFirst());
            if (output.isPresent()) {
                selected.add(liftSelector(call.get(), output.get(), item, position));
                position += selected.get(selected.size() - 1).calls().size();
            }
            position++;
        }
        return selected;
    }

    private static Selected liftSelector(FunctionCall call, Output output, Tokens.Span item, int position) {
        checkTrue(call.span().equals(item) || call.tokens().at(call.span().to(), "as"),
                "%s() is selected by itself, not as part of an expression", output);
        List<Written> searches = output != Output.RRF ? List.of(new Written(Method.BM25, call.column(), call.query()))
                : call.arguments().isEmpty() ? List.of()
                : fused(call);
        call.replaceWith(searches.stream().map(search -> search.query + ", ").collect(Collectors.joining()) + "0");
        String arguments = searches.stream().map(search -> search.column.value()).collect(Collectors.joining(", "));
        return new Selected(
                position, output, searches.stream().map(Written::call).toList(), call.name() + "(" + arguments + ")");
    }
}
