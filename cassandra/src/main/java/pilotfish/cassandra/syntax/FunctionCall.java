package pilotfish.cassandra.syntax;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.util.List;
import java.util.Optional;

/** A call of a function, bare or in the keyspace {@code system}, among a statement's tokens. */
record FunctionCall(Tokens tokens, String name, Tokens.Span span, List<Tokens.Span> arguments) {
    /** The call that starts at this token, if one does. */
    static Optional<FunctionCall> at(Tokens tokens, int from) {
        int name = tokens.at(from, "system", ".") ? from + 2 : from;
        int end = tokens.after(name + 1);
        if (tokens.get(name).kind() != Token.Kind.WORD || !tokens.at(name + 1, "(") || !tokens.at(end - 1, ")")) {
            return Optional.empty();
        }
        return Optional.of(
                new FunctionCall(tokens, tokens.get(name).value(), new Tokens.Span(from, end), tokens.items(name + 1)));
    }

    /** The first of two arguments, which must be a column where the second is not. */
    Token column() {
        checkTrue(arguments.size() == 2 && isColumn(arguments.get(0)) && !isColumn(arguments.get(1)),
                "%s takes a column, and then a literal or a bind marker", name);
        return tokens.get(arguments.get(0).from());
    }

    /** The text of the second argument. */
    String query() {
        return tokens.text(arguments.get(1));
    }

    /** For a function of two arguments whose order does not matter. */
    FunctionCall withColumnFirst() {
        return arguments.size() == 2 && isColumn(arguments.get(1))
                ? new FunctionCall(tokens, name, span, List.of(arguments.get(1), arguments.get(0)))
                : this;
    }

    void replaceWith(String text) {
        tokens.replace(span.from(), span.to(), " " + text + " ");
    }

    private boolean isColumn(Tokens.Span argument) {
        Token token = tokens.get(argument.from());
        return argument.size() == 1 && token.isName() && !token.is("null")
                && !Character.isDigit(token.text().charAt(0));
    }
}
