package pilotfish.cassandra.syntax;

import java.util.List;

/**
 * What a search says beyond Cassandra's grammar. Its terms stay in the text, in their order, so that Cassandra parses
 * them and numbers the bind markers. This says what each of them stood for.
 *
 * @param ranking the searches of ORDER BY, several if it is RRF. In the text, each is an {@code ANN OF} ordering
 * @param where the conditions that must all hold. In the text, their relations are joined by AND
 * @param selected the scores and highlights of the select list
 */
public record SearchClauses(List<Call> ranking, List<Where> where, List<Selected> selected) {
    /** Of a statement whose text says it all: no search, or one by a vector with nothing but plain relations. */
    public static final SearchClauses NONE = new SearchClauses(List.of(), List.of(), List.of());

    /** How one search ranks. DataStax's {@code BM25 OF} takes plain words, and {@code BM25()} takes operators too. */
    public enum Method { ANN, BM25, BM25_OF }

    /** One search of a column. */
    public record Call(Method method, String column) {}

    /** The functions that the select list of a search can call. */
    public enum Output { BM25, BM25_HIGHLIGHT, RRF }

    /**
     * A call in the select list. In the text it is the query of each of its searches, and then a placeholder that
     * carries its alias.
     *
     * @param position that of the first of those among the selectors
     * @param name that of its column in the result, unless it has an alias
     */
    public record Selected(int position, Output output, List<Call> calls, String name) {}

    /** A condition of WHERE. */
    public sealed interface Where {}

    /** A condition that is one relation in the text. */
    public enum Relation implements Where {
        AS_WRITTEN,
        /** {@code !=}, {@code NOT IN}, {@code NOT CONTAINS} or {@code IS NULL}. The text has its opposite. */
        NEGATED,
        /** {@code column : words}. The text has {@code =}. */
        MATCH
    }

    /** {@code function(column, query) > bound}. The text has {@code column = query AND column > bound}. */
    public record Score(String function) implements Where {}

    /** Branches joined by OR, each of conditions joined by AND. */
    public record Or(List<List<Where>> branches) implements Where {}

    /** Whether Cassandra would misread the text if it ran it itself. */
    public boolean isExtended() {
        return !equals(NONE);
    }
}
