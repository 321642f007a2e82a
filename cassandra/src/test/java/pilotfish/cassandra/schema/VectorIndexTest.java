package pilotfish.cassandra.schema;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Map;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.junit.jupiter.api.Test;

class VectorIndexTest {
    @Test
    void withoutTheHandlerANewIndexIsRefusedAndAStoredOneLoads() {
        String message = assertThrows(InvalidRequestException.class,
                () -> VectorIndex.validateOptions(Map.of("target", "v"), null)).getMessage();
        assertTrue(message.contains("-Dcassandra.custom_query_handler_class=pilotfish.cassandra.Handler"), message);
        assertEquals(Map.of(), VectorIndex.validateOptions(Map.of("target", "v", "index_version", "1"), null));
    }
}
