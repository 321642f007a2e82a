package pilotfish.cassandra;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import org.apache.cassandra.exceptions.ConfigurationException;
import org.junit.jupiter.api.Test;

class VersionsTest {
    @Test
    void onlyTheSupportedRangeStarts() {
        List.of("5.0.4", "5.0.9", "5.0.7-SNAPSHOT").forEach(Versions::check);
        for (String release : List.of("5.0.3", "5.0.10", "5.0.40", "4.1.9", "5.1.5", "Unknown")) {
            String message = assertThrows(ConfigurationException.class, () -> Versions.check(release)).getMessage();
            assertTrue(message.contains("5.0.4 to 5.0.9, but this is " + release), message);
        }
    }
}
