package pilotfish.cassandra.syntax;

import java.util.Locale;

/** One token of a statement, with its place in the text. Comments and white space are not tokens. */
record Token(Kind kind, String text, int start, int end) {
    enum Kind { WORD, QUOTED_NAME, STRING, SYMBOL }

    /** Whether this is the given keyword or symbol. A string or a quoted name never is. */
    boolean is(String keyword) {
        return (kind == Kind.WORD || kind == Kind.SYMBOL) && text.equalsIgnoreCase(keyword);
    }

    boolean isName() {
        return kind == Kind.WORD || kind == Kind.QUOTED_NAME;
    }

    /** What the token stands for: a name as it is stored, or a string's content. */
    String value() {
        if (kind == Kind.WORD || kind == Kind.SYMBOL) {
            return text.toLowerCase(Locale.ROOT);
        }
        if (text.startsWith("$$")) {
            return text.substring(2, text.length() - 2);
        }
        String quote = text.substring(0, 1);
        return text.substring(1, text.length() - 1).replace(quote + quote, quote);
    }
}
