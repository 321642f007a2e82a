package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;
import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalInt;
import org.apache.cassandra.exceptions.InvalidRequestException;

/** A map of options as the user typed them, read with checks whose messages name the option. */
public record Options(String owner, Map<String, String> values) {
    public void allowOnly(String... names) {
        for (String name : values.keySet()) {
            checkTrue(List.of(names).contains(name),
                    "Unknown %s option '%s'; the options are %s", owner, name, String.join(", ", names));
        }
    }

    /** The value in lower case, which must be one of the choices. The first choice is the default. */
    String choice(String name, String... choices) {
        String value = values.getOrDefault(name, choices[0]).toLowerCase(Locale.ROOT);
        if (!List.of(choices).contains(value)) {
            throw invalid(name, "one of " + String.join(", ", choices));
        }
        return value;
    }

    public boolean flag(String name) {
        return choice(name, "false", "true").equals("true");
    }

    public OptionalInt integer(String name, int min, int max) {
        if (!values.containsKey(name)) {
            return OptionalInt.empty();
        }
        String value = values.get(name).stripLeading();
        if (!value.matches("[+-]?\\d{1,10}") || Long.parseLong(value) < min || Long.parseLong(value) > max) {
            throw invalid(name, "a whole number from " + min + " to " + max);
        }
        return OptionalInt.of(Integer.parseInt(value));
    }

    /** A number in the range; {@code min} is the default. */
    float number(String name, float min, float max) {
        String value = values.getOrDefault(name, Float.toString(min)).stripLeading();
        if (!value.matches("\\+?\\d+(\\.\\d*)?([eE][+-]?\\d+)?")
                || Float.parseFloat(value) < min || Float.parseFloat(value) > max) {
            throw invalid(name, "a number from " + min + " to " + max);
        }
        return Float.parseFloat(value);
    }

    private InvalidRequestException invalid(String name, String expected) {
        return invalidRequest("The %s option '%s' must be %s, not '%s'", owner, name, expected, values.get(name));
    }
}
