package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.cassandra.index.sai.analyzer.filter.BasicFilters;
import org.junit.jupiter.api.Test;

/** The engine folds text by a table, which must say what SAI's {@code ascii} option does. */
class AsciiFoldingTest {
    private static final Path TABLE = Path.of("../model/src/ascii_folding.txt");
    private static final String HEADER = """
            What SAI's `ascii` option, which is Apache Lucene's ASCII folding, turns characters into. Before a tab stands
            the outcome, and after it each character that has that outcome. The plugin's AsciiFoldingTest checks this file.
            """;

    @Test
    void theEnginesTableIsWhatCassandraDoes() throws IOException {
        Map<String, String> sources = new TreeMap<>();
        for (char letter = 0x80; letter < Character.MAX_VALUE; letter++) {
            String folded = new BasicFilters.Ascii().process(String.valueOf(letter));
            if (!folded.equals(String.valueOf(letter))) {
                sources.merge(folded, String.valueOf(letter), String::concat);
            }
        }
        String expected = sources.entrySet().stream().map(entry -> entry.getKey() + "\t" + entry.getValue() + "\n")
                .collect(Collectors.joining("", HEADER, ""));
        Path copy = Files.writeString(Path.of("target").resolve(TABLE.getFileName()), expected);
        assertEquals(expected, Files.readString(TABLE), "the right table is in " + copy.toAbsolutePath());
    }
}
