package pilotfish.cassandra.engine;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.NullNode;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import pilotfish.cassandra.Release.Feature;
import pilotfish.cassandra.json.Json;

/**
 * An engine's response.
 *
 * @param isPacked whether it came on a channel, where rows are packed. A refusal is the same either way
 */
public record Reply(URI engine, int status, byte[] body, boolean isPacked) {
    private static final int MAX_MESSAGE_CHARS = 4096;

    /** Whether the engine is still starting, which is the one answer that sends a query elsewhere. */
    boolean isBootstrapping() {
        return status == 503 && json().path("reason").asText().equals("NODE_BOOTSTRAPPING");
    }

    EngineException toException() {
        String reason = status == 503 ? json().path("reason").asText() : "";
        EngineException.Kind kind = status == 404 || reason.equals("INDEX_BUILDING") ? EngineException.Kind.BUILDING
                : reason.equals("INDEX_BEHIND") ? EngineException.Kind.BEHIND
                : status == 400 ? EngineException.Kind.BAD_REQUEST
                : EngineException.Kind.OTHER;
        String text = Feature.ERROR_TEXT.isMissing() ? "" : ": " + message();
        return new EngineException(kind, "Pilotfish answered with HTTP status %d%s", status, text);
    }

    boolean isServing() {
        return status == 200 && "SERVING".equals(json().textValue());
    }

    /** The body if that is a JSON string, else its {@code message} member, else the raw body. */
    String message() {
        JsonNode json = json();
        JsonNode text = json.isTextual() ? json : json.path("message");
        String message = text.isTextual() ? text.textValue() : new String(body, StandardCharsets.UTF_8);
        return message.length() > MAX_MESSAGE_CHARS ? message.substring(0, MAX_MESSAGE_CHARS) + "..." : message;
    }

    JsonNode json() {
        try {
            return Json.MAPPER.readTree(body);
        } catch (IOException e) {
            return NullNode.instance;
        }
    }
}
