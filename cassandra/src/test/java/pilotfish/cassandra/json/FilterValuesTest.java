package pilotfish.cassandra.json;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Map;
import org.apache.cassandra.cql3.CQL3Type;
import org.apache.cassandra.db.marshal.AbstractType;
import org.junit.jupiter.api.Test;

/** A value that is not printable is never pushed down, which would make its searches slow but leave them right. */
class FilterValuesTest {
    private static boolean isPrintable(String typeName, String value) {
        AbstractType<?> type = CQL3Type.Native.valueOf(typeName).getType();
        return FilterValues.isPrintable(type, type.fromString(value), false);
    }

    @Test
    void ordinaryValuesOfEveryTypeArePrintable() {
        Map.of("BIGINT", "-9223372036854775808", "VARINT", "123456789012345678901234567890", "DECIMAL", "2500.00",
                        "FLOAT", "0.1", "DOUBLE", "-0.0", "BOOLEAN", "true", "TEXT", "", "BLOB", "00ff")
                .forEach((type, value) -> assertTrue(isPrintable(type, value), type));
        Map.of("TIMESTAMP", "1700000000123", "DATE", "2024-02-29", "TIME", "05:06:07.000000089", "INET", "2001:db8::9",
                        "UUID", "5f1e0b1c-7c7e-4a55-9d0a-2f6b8c1d3e4f",
                        "TIMEUUID", "e3a1f7a0-4c2d-11ee-be56-0242ac120002")
                .forEach((type, value) -> assertTrue(isPrintable(type, value), type));
    }

    @Test
    void numbersThatAreNotFiniteArePrintedByName() {
        assertTrue(isPrintable("FLOAT", "NaN") && isPrintable("DOUBLE", "-Infinity"));
    }

    @Test
    void whatJsonWouldChangeIsNot() {
        assertFalse(isPrintable("INT", ""));
    }
}
