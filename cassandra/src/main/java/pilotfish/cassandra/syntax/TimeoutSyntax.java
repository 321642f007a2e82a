package pilotfish.cassandra.syntax;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.time.Duration;
import java.util.Optional;

/** {@code USING TIMEOUT 500ms}, alone or beside TTL and TIMESTAMP. */
final class TimeoutSyntax {
    private TimeoutSyntax() {}

    static Optional<Duration> lift(Tokens tokens) {
        int using = tokens.find(0, "using");
        if (using < 0) {
            return Optional.empty();
        }
        int option = using + 1;
        while (tokens.at(option, "ttl") || tokens.at(option, "timestamp")) {
            // The value is one token, or two for a named marker or a negative number.
            int next = option + (tokens.at(option + 1, ":") || tokens.at(option + 1, "-") ? 3 : 2);
            if (!tokens.at(next, "and")) {
                return Optional.empty();
            }
            option = next + 1;
        }
        if (!tokens.at(option, "timeout")) {
            return Optional.empty();
        }
        Duration timeout = parse(tokens.get(option + 1));
        if (tokens.at(option + 2, "and")) {
            tokens.replace(option, option + 3, "");
        } else {
            tokens.replace(option - 1, option + 2, "");
        }
        return Optional.of(timeout);
    }

    private static Duration parse(Token token) {
        checkTrue(token.text().matches("(?i)(\\d{1,9}(ms|s|m|h))++"),
                "USING TIMEOUT takes a literal duration such as 500ms or 10s, not '%s'", token.text());
        return Duration.ofNanos(org.apache.cassandra.cql3.Duration.from(token.text()).getNanoseconds());
    }
}
