package pilotfish.cassandra.json;

import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import com.google.common.collect.Streams;
import com.google.common.net.InetAddresses;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.cassandra.cql3.CQL3Type;
import org.apache.cassandra.cql3.FieldIdentifier;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.BooleanType;
import org.apache.cassandra.db.marshal.ByteType;
import org.apache.cassandra.db.marshal.DecimalType;
import org.apache.cassandra.db.marshal.DoubleType;
import org.apache.cassandra.db.marshal.FloatType;
import org.apache.cassandra.db.marshal.Int32Type;
import org.apache.cassandra.db.marshal.IntegerType;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.LongType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.ShortType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.db.marshal.UUIDType;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.serializers.CollectionSerializer;
import org.apache.cassandra.serializers.MarshalException;
import org.apache.cassandra.utils.ByteBufferUtil;

/** Parses the primary keys in the engine's answer. It takes what ScyllaDB's coordinator takes, and no more. */
public final class KeyValues {
    /** The types for which {@code ""} stands for a value of no bytes. */
    private static final Set<CQL3Type.Native> MAY_BE_EMPTY = EnumSet.of(
            CQL3Type.Native.UUID, CQL3Type.Native.TIMEUUID, CQL3Type.Native.TIMESTAMP, CQL3Type.Native.DATE,
            CQL3Type.Native.TIME, CQL3Type.Native.FLOAT, CQL3Type.Native.DOUBLE, CQL3Type.Native.VARINT,
            CQL3Type.Native.DECIMAL);

    private KeyValues() {}

    /** The value's bytes, or an error for the CQL user. */
    public static ByteBuffer parse(AbstractType<?> type, JsonNode json) {
        try {
            ByteBuffer value = value(type.unwrap(), json);
            type.validate(value);
            return value;
        } catch (IllegalArgumentException | ArithmeticException | DateTimeException | MarshalException e) {
            throw invalidRequest("Pilotfish returned the key %s, which is not a valid %s: %s",
                    json, type.asCQL3Type(), e.getMessage());
        }
    }

    private static ByteBuffer value(AbstractType<?> type, JsonNode json) {
        if (type.asCQL3Type() instanceof CQL3Type.Native nativeType) {
            boolean empty = "".equals(json.textValue()) && MAY_BE_EMPTY.contains(nativeType);
            return empty ? ByteBufferUtil.EMPTY_BYTE_BUFFER : ofNative(nativeType, json);
        }
        if (type instanceof UserType userType) {
            return ofUserType(userType, json);
        }
        if (type instanceof MapType<?, ?> map) {
            return ofMap(map, json);
        }
        require(json.isArray(), "expected an array");
        if (type instanceof TupleType tuple) {
            require(json.size() <= tuple.size(), "too many elements");
            return TupleType.buildValue(IntStream.range(0, json.size())
                    .mapToObj(i -> value(tuple.type(i), json.get(i)))
                    .toArray(ByteBuffer[]::new));
        }
        if (type instanceof VectorType<?> vector) {
            return vector.decomposeRaw(elements(vector.elementType, json));
        }
        if (type instanceof SetType<?> set) {
            Set<ByteBuffer> sorted = new TreeSet<>(set.getElementsType());
            sorted.addAll(elements(set.getElementsType(), json));
            return CollectionSerializer.pack(sorted, sorted.size());
        }
        require(type instanceof ListType, "the type has no JSON form");
        return CollectionSerializer.pack(elements(((ListType<?>) type).getElementsType(), json), json.size());
    }

    private static ByteBuffer ofNative(CQL3Type.Native type, JsonNode json) {
        return switch (type) {
            case TINYINT -> ByteType.instance.decompose(integer(json).byteValueExact());
            case SMALLINT -> ShortType.instance.decompose(integer(json).shortValueExact());
            case INT -> Int32Type.instance.decompose(integer(json).intValueExact());
            case BIGINT -> LongType.instance.decompose(integer(json).longValueExact());
            case VARINT -> IntegerType.instance.decompose(integer(json));
            case DECIMAL -> DecimalType.instance.decompose(new BigDecimal(number(json)));
            case FLOAT -> FloatType.instance.decompose(Float.parseFloat(number(json)));
            case DOUBLE -> DoubleType.instance.decompose(Double.parseDouble(number(json)));
            case BOOLEAN -> {
                require(json.asText().matches("(?i)true|false"), "expected true or false");
                yield BooleanType.instance.decompose(Boolean.parseBoolean(json.asText()));
            }
            case ASCII, TEXT, VARCHAR -> UTF8Type.instance.decompose(string(json));
            case BLOB -> {
                require(string(json).startsWith("0x"), "expected 0x and hexadecimal digits");
                yield ByteBuffer.wrap(HexFormat.of().parseHex(string(json).substring(2)));
            }
            case UUID, TIMEUUID -> UUIDType.instance.decompose(UUID.fromString(string(json)));
            case INET -> inet(string(json));
            case TIMESTAMP -> LongType.instance.decompose(
                    json.isNumber() ? integer(json).longValueExact() : Times.parseTimestamp(string(json)));
            case DATE -> Int32Type.instance.decompose(Times.parseDate(string(json)));
            case TIME -> LongType.instance.decompose(Times.parseTime(string(json)));
            default -> throw new IllegalArgumentException("the type cannot be a key");
        };
    }

    /** Java turns an IPv4 address mapped into IPv6 into plain IPv4, which is a different key. */
    private static ByteBuffer inet(String text) {
        byte[] address = InetAddresses.forString(text).getAddress();
        return text.contains(":") && address.length == 4
                ? ByteBuffer.allocate(16).putShort(10, (short) -1).put(12, address)
                : ByteBuffer.wrap(address);
    }

    private static ByteBuffer ofUserType(UserType type, JsonNode json) {
        require(json.isObject(), "expected an object");
        ByteBuffer[] fields = new ByteBuffer[type.size()];
        Json.forEachMember(json, (name, field) -> {
            int position = type.fieldPosition(FieldIdentifier.forInternalString(name));
            require(position >= 0, "unknown field " + name);
            fields[position] = field.isNull() ? null : value(type.fieldType(position), field);
        });
        return TupleType.buildValue(fields);
    }

    private static ByteBuffer ofMap(MapType<?, ?> type, JsonNode json) {
        require(json.isObject(), "expected an object");
        Map<ByteBuffer, ByteBuffer> sorted = new TreeMap<>(type.getKeysType());
        Json.forEachMember(json, (key, entry) -> sorted.put(
                value(type.getKeysType(), mapKey(type.getKeysType(), key)), value(type.getValuesType(), entry)));
        List<ByteBuffer> flat = sorted.entrySet().stream().flatMap(e -> Stream.of(e.getKey(), e.getValue())).toList();
        return CollectionSerializer.pack(flat, sorted.size());
    }

    /** Object keys are strings: a native value's string form, or else JSON text. */
    private static JsonNode mapKey(AbstractType<?> type, String key) {
        try {
            return type.asCQL3Type() instanceof CQL3Type.Native ? TextNode.valueOf(key) : Json.MAPPER.readTree(key);
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException("a map key is not JSON", e);
        }
    }

    private static List<ByteBuffer> elements(AbstractType<?> type, JsonNode array) {
        return Streams.stream(array).map(element -> value(type, element)).toList();
    }

    private static BigInteger integer(JsonNode json) {
        return json.isNumber() ? json.decimalValue().toBigIntegerExact() : new BigInteger(string(json));
    }

    private static String number(JsonNode json) {
        return json.isNumber() ? json.asText() : string(json);
    }

    private static String string(JsonNode json) {
        require(json.isTextual(), "expected a string");
        return json.textValue();
    }

    private static void require(boolean condition, String problem) {
        if (!condition) {
            throw new IllegalArgumentException(problem);
        }
    }
}
