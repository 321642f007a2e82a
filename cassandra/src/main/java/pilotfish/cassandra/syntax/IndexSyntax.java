package pilotfish.cassandra.syntax;

import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.schema.IndexColumns;
import pilotfish.cassandra.schema.IndexKind;
import pilotfish.cassandra.schema.StockIndexes;
import pilotfish.cassandra.schema.TextOptions;

/**
 * The column list of an index of the plugin. Cassandra cannot parse a local index and refuses columns that ScyllaDB
 * allows, so the list is taken out whole and Cassandra is asked for a custom index on no column.
 */
final class IndexSyntax {
    /** Asks for SAI itself where {@code sai_as_vector_index} would make a vector index of it. */
    private static final String STOCK_SAI = "stock_sai";

    private IndexSyntax() {}

    static Optional<IndexClause> lift(Tokens tokens, Predicate<IndexClause> isOurs) {
        int on = tokens.find(0, "on");
        boolean qualified = tokens.at(on + 2, ".");
        int open = on + (qualified ? 4 : 2);
        int using = tokens.after(open);
        if (on < 0 || !tokens.at(open, "(") || !tokens.at(using, "using")
                || tokens.get(using + 1).kind() != Token.Kind.STRING) {
            return Optional.empty();
        }
        if (Dialect.CASSANDRA.isInForce() && tokens.get(using + 1).value().equalsIgnoreCase(STOCK_SAI)) {
            tokens.replace(using + 1, using + 2, "'sai'");
            return Optional.empty();
        }
        List<Tokens.Span> items = tokens.items(open);
        boolean local = tokens.at(open + 1, "(");
        Optional<List<String>> partitionColumns = names(tokens, local ? tokens.items(open + 1) : List.of());
        Optional<List<String>> columns = names(tokens, local && !items.isEmpty() ? tail(items) : items);
        if (Dialect.CASSANDRA.isInForce() && items.size() == 1 && tokens.at(open + 1, "{")) {
            // Drivers describe an index by printing its stored target between the brackets.
            Optional<IndexColumns> stored = IndexColumns.ofJson(tokens.text(items.get(0)));
            partitionColumns = stored.map(IndexColumns::partition);
            columns = stored.map(it -> Stream.concat(Stream.of(it.vector()), it.filtering().stream()).toList());
        }
        if (partitionColumns.isEmpty() || columns.isEmpty() || (local && !tokens.at(tokens.after(open + 1), ","))) {
            return Optional.empty();
        }
        int afterKeywords = tokens.find(0, "index") + 1;
        boolean ifNotExists = tokens.at(afterKeywords, "if", "not", "exists");
        IndexClause clause = new IndexClause(
                ifNotExists,
                on > afterKeywords + (ifNotExists ? 3 : 0),
                qualified ? Optional.of(tokens.get(on + 1).value()) : Optional.empty(),
                tokens.get(open - 1).value(),
                partitionColumns.get(),
                columns.get(),
                className(tokens, using));
        if (!isOurs.test(clause)) {
            return Optional.empty();
        }
        tokens.replace(open, using + 2, "() USING '" + IndexKind.of(clause).className + "'");
        return Optional.of(clause);
    }

    /** DataStax asks for a full-text index as SAI with an analyzer, which stock Cassandra refuses. */
    private static String className(Tokens tokens, int using) {
        String written = tokens.get(using + 1).value();
        boolean analyzed = Dialect.CASSANDRA.isInForce() && StockIndexes.isSai(written)
                && tokens.at(using + 2, "with", "options", "=", "{")
                && tokens.items(using + 5).stream()
                        .anyMatch(option -> tokens.get(option.from()).value().equals(TextOptions.INDEX_ANALYZER));
        return analyzed ? IndexKind.TEXT.className : written;
    }

    private static List<Tokens.Span> tail(List<Tokens.Span> items) {
        return items.subList(1, items.size());
    }

    /** The items as column names, unless one is something else, such as {@code ENTRIES(m)}. */
    private static Optional<List<String>> names(Tokens tokens, List<Tokens.Span> items) {
        return items.stream().allMatch(item -> item.size() == 1 && tokens.get(item.from()).isName())
                ? Optional.of(items.stream().map(item -> tokens.get(item.from()).value()).toList())
                : Optional.empty();
    }
}
