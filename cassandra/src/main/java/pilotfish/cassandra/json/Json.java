package pilotfish.cassandra.json;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.util.function.BiConsumer;

/** The plugin's one JSON mapper. */
public final class Json {
    public static final JsonNodeFactory NODES = JsonNodeFactory.instance;
    public static final ObjectMapper MAPPER =
            new ObjectMapper().enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);

    private Json() {}

    /** An object's members. Cassandra 5.0.4 comes with Jackson 2.13, whose way to list them later ones deprecate. */
    public static void forEachMember(JsonNode object, BiConsumer<String, JsonNode> action) {
        object.fieldNames().forEachRemaining(name -> action.accept(name, object.get(name)));
    }

    /** Reads JSON that the plugin itself stored in the schema. */
    public static JsonNode readStored(String text) {
        try {
            return MAPPER.readTree(text);
        } catch (JsonProcessingException e) {
            throw new IllegalStateException("The schema holds broken JSON: " + text, e);
        }
    }
}
