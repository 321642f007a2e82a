package pilotfish.cassandra.syntax;

import java.nio.charset.StandardCharsets;
import java.util.regex.Pattern;
import org.antlr.runtime.RecognitionException;
import org.apache.cassandra.cql3.CQLFragmentParser;
import org.apache.cassandra.cql3.CqlParser;
import org.apache.cassandra.exceptions.RequestValidationException;

/** The target of {@code make fuzz TARGETS=cql}. Its seeds, and what it has found, are in {@code statements.cql}. */
public final class TranslatorFuzzer {
    /** What the plugin gives a meaning of its own, though Cassandra parses it. */
    private static final Pattern REDEFINED = Pattern.compile("(?i)tablets|cdc|vector_index|stock_sai|system");

    private TranslatorFuzzer() {}

    /** A statement is translated or refused. One that Cassandra takes as it is stays as it is. */
    public static void fuzzerTestOneInput(byte[] input) {
        String query = new String(input, StandardCharsets.UTF_8);
        String outcome;
        try {
            outcome = Translator.translate(query, index -> index.className().equals("vector_index")).text();
        } catch (RequestValidationException refusal) {
            outcome = refusal.toString();
        }
        if (!outcome.equals(query) && !REDEFINED.matcher(query).find() && isStock(query)) {
            throw new AssertionError(query + " became " + outcome);
        }
    }

    private static boolean isStock(String query) {
        try {
            return CQLFragmentParser.parseAnyUnhandled(CqlParser::query, query) != null;
        } catch (RecognitionException | RuntimeException | AssertionError refusal) {
            return false;
        }
    }
}
