package pilotfish.cassandra.syntax;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntPredicate;

/** Splits CQL into tokens, just finely enough to tell keywords from strings, quoted names and comments. */
final class Lexer {
    private final String text;
    private final List<Token> tokens = new ArrayList<>();
    private int position;

    private Lexer(String text) {
        this.text = text;
    }

    /** The tokens, or none if a string or comment is left open: Cassandra's parser reports that. */
    static List<Token> tokens(String text) {
        Lexer lexer = new Lexer(text);
        while (lexer.position < text.length()) {
            if (!lexer.advance()) {
                return List.of();
            }
        }
        return lexer.tokens;
    }

    private boolean advance() {
        char first = text.charAt(position);
        if (Character.isWhitespace(first)) {
            return skipTo(position + 1);
        }
        if (text.startsWith("--", position) || text.startsWith("//", position)) {
            return skipTo(endOfRun(c -> c != '\n' && c != '\r'));
        }
        if (text.startsWith("/*", position)) {
            return skipTo(endOf("*/"));
        }
        if (text.startsWith("$$", position)) {
            return emit(Token.Kind.STRING, endOf("$$"));
        }
        if (first == '\'' || first == '"') {
            return emit(first == '"' ? Token.Kind.QUOTED_NAME : Token.Kind.STRING, endOfQuoted(first));
        }
        return isWordPart(first)
                ? emit(Token.Kind.WORD, endOfRun(Lexer::isWordPart))
                : emit(Token.Kind.SYMBOL, position + 1);
    }

    private static boolean isWordPart(int c) {
        return c == '_' || Character.isLetterOrDigit(c);
    }

    private int endOfRun(IntPredicate belongs) {
        int end = position;
        while (end < text.length() && belongs.test(text.charAt(end))) {
            end++;
        }
        return end;
    }

    private int endOf(String closer) {
        int found = text.indexOf(closer, position + 2);
        return found < 0 ? -1 : found + closer.length();
    }

    /** A doubled quote stands for the quote itself. */
    private int endOfQuoted(char quote) {
        int found = text.indexOf(quote, position + 1);
        while (found >= 0 && found + 1 < text.length() && text.charAt(found + 1) == quote) {
            found = text.indexOf(quote, found + 2);
        }
        return found < 0 ? -1 : found + 1;
    }

    private boolean emit(Token.Kind kind, int end) {
        if (end >= 0) {
            tokens.add(new Token(kind, text.substring(position, end), position, end));
        }
        return skipTo(end);
    }

    private boolean skipTo(int end) {
        position = end;
        return end >= 0;
    }
}
