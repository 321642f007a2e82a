package pilotfish.cassandra.syntax;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** A statement as tokens, and edits to it. Text outside the edits stays exactly as it was written. */
final class Tokens {
    /** The tokens from {@code from} up to but not including {@code to}. */
    record Span(int from, int to) {
        int size() {
            return to - from;
        }
    }

    private record Edit(int end, String replacement) {}

    private final String text;
    private final List<Token> tokens;
    private final SortedMap<Integer, Edit> edits = new TreeMap<>();

    /** What {@link #after} gives for each token. A literal vector has a thousand, and is skipped many times. */
    private final int[] ends;

    Tokens(String text) {
        this.text = text;
        this.tokens = Lexer.tokens(text);
        this.ends = new int[tokens.size()];
        Deque<Integer> open = new ArrayDeque<>();
        for (int i = 0; i < ends.length; i++) {
            // Only a symbol can start with a bracket.
            char first = text.charAt(tokens.get(i).start());
            boolean opens = "({[".indexOf(first) >= 0;
            ends[i] = opens ? ends.length : i + 1;
            if (opens) {
                open.push(i);
            } else if (")}]".indexOf(first) >= 0 && !open.isEmpty()) {
                ends[open.pop()] = i + 1;
            }
        }
    }

    /** The number of tokens, less any closing semicolons. */
    int size() {
        int size = tokens.size();
        while (size > 0 && tokens.get(size - 1).is(";")) {
            size--;
        }
        return size;
    }

    /** Past the end there is an empty symbol, so that callers can look ahead freely. */
    Token get(int index) {
        return index >= 0 && index < tokens.size()
                ? tokens.get(index)
                : new Token(Token.Kind.SYMBOL, "", text.length(), text.length());
    }

    /** Whether these keywords or symbols stand at {@code index}. */
    boolean at(int index, String... keywords) {
        for (int i = 0; i < keywords.length; i++) {
            if (!get(index + i).is(keywords[i])) {
                return false;
            }
        }
        return true;
    }

    /** Where the keywords first stand from {@code from} on, outside any brackets opened since; else -1. */
    int find(int from, String... keywords) {
        for (int i = from; i < tokens.size(); i = after(i)) {
            if (at(i, keywords)) {
                return i;
            }
        }
        return -1;
    }

    /** The index after this token, or after the whole bracketed group that it opens. */
    int after(int index) {
        return index >= 0 && index < ends.length ? ends[index] : index + 1;
    }

    /** The comma-separated items inside the brackets that open at {@code index}. */
    List<Span> items(int index) {
        Span inside = new Span(index + 1, after(index) - 1);
        return inside.size() > 0 ? split(inside, ",") : List.of();
    }

    List<Span> split(Span span, String separator) {
        List<Span> parts = new ArrayList<>();
        int start = span.from;
        for (int i = start; i < span.to; i = after(i)) {
            if (at(i, separator)) {
                parts.add(new Span(start, i));
                start = i + 1;
            }
        }
        parts.add(new Span(start, span.to));
        return parts;
    }

    String text(Span span) {
        return span.size() > 0 ? text.substring(get(span.from).start(), get(span.to - 1).end()) : "";
    }

    /** Replaces a span that is not empty and overlaps no earlier edit. */
    void replace(int from, int to, String replacement) {
        edits.put(get(from).start(), new Edit(get(to - 1).end(), replacement));
    }

    /** The statement with its edits. */
    String edited() {
        StringBuilder result = new StringBuilder();
        int copied = 0;
        for (Map.Entry<Integer, Edit> edit : edits.entrySet()) {
            result.append(text, copied, Math.max(copied, edit.getKey())).append(edit.getValue().replacement);
            copied = Math.max(copied, edit.getValue().end);
        }
        return result.append(text, copied, text.length()).toString();
    }
}
