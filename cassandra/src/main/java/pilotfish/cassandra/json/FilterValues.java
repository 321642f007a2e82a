package pilotfish.cassandra.json;

import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.DecimalNode;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import com.google.common.net.InetAddresses;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.UUID;
import org.apache.cassandra.cql3.CQL3Type;
import org.apache.cassandra.db.marshal.AbstractType;
import org.apache.cassandra.db.marshal.ByteBufferAccessor;
import org.apache.cassandra.db.marshal.DecimalType;
import org.apache.cassandra.db.marshal.IntegerType;
import org.apache.cassandra.db.marshal.ListType;
import org.apache.cassandra.db.marshal.MapType;
import org.apache.cassandra.db.marshal.SetType;
import org.apache.cassandra.db.marshal.TupleType;
import org.apache.cassandra.db.marshal.UserType;
import org.apache.cassandra.db.marshal.VectorType;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.Dialect;

/** Prints the values of a WHERE clause as ScyllaDB's coordinator does. */
public final class FilterValues {
    private FilterValues() {}

    /** The right-hand side of a comparison with one column. Big numbers are strings here. */
    public static JsonNode scalar(AbstractType<?> type, ByteBuffer value) {
        JsonNode json = nested(type, value);
        boolean big = type.unwrap() == IntegerType.instance || type.unwrap() == DecimalType.instance;
        return big && json.isNumber() ? TextNode.valueOf(type.unwrap().compose(value).toString()) : json;
    }

    /** A value inside an IN list, a tuple or a collection. */
    public static JsonNode nested(AbstractType<?> declared, ByteBuffer value) {
        AbstractType<?> type = declared.unwrap();
        if (value == null) {
            return NullNode.instance;
        }
        if (type.asCQL3Type() instanceof CQL3Type.Native nativeType) {
            return !value.hasRemaining() && nativeType != CQL3Type.Native.BLOB
                    ? TextNode.valueOf("")
                    : ofNative(nativeType, value);
        }
        if (type instanceof TupleType tuple) {
            return ofFields(tuple, tuple.split(ByteBufferAccessor.instance, value));
        }
        if (type instanceof VectorType<?> vector) {
            return array(vector.elementType, vector.split(value));
        }
        if (type instanceof MapType<?, ?> map) {
            return ofMap(map, elements(value));
        }
        if (type instanceof ListType<?> list) {
            return array(list.getElementsType(), elements(value));
        }
        if (type instanceof SetType<?> set) {
            return array(set.getElementsType(), elements(value));
        }
        throw unsupported(type);
    }

    /**
     * Whether the value's JSON means that value. That of an empty number, for one, does not.
     *
     * @param byBytes whether an equal value with other bytes will not do, as in a partition key
     */
    public static boolean isPrintable(AbstractType<?> type, ByteBuffer value, boolean byBytes) {
        try {
            ByteBuffer read = KeyValues.parse(type, nested(type, value));
            return byBytes ? read.equals(value) : type.compare(read, value) == 0;
        } catch (InvalidRequestException e) {
            return false;
        }
    }

    private static ArrayNode array(AbstractType<?> elementType, List<ByteBuffer> elements) {
        ArrayNode array = Json.NODES.arrayNode();
        elements.forEach(element -> array.add(nested(elementType, element)));
        return array;
    }

    private static JsonNode ofNative(CQL3Type.Native type, ByteBuffer bytes) {
        Object value = type.getType().compose(bytes);
        return switch (type) {
            case TINYINT, SMALLINT, INT, BIGINT -> Json.NODES.numberNode(((Number) value).longValue());
            case VARINT -> Json.NODES.numberNode((BigInteger) value);
            case DECIMAL -> decimal((BigDecimal) value);
            case FLOAT -> Float.isFinite((Float) value) ? Json.NODES.numberNode((Float) value) : notFinite(value);
            case DOUBLE -> Double.isFinite((Double) value) ? Json.NODES.numberNode((Double) value) : notFinite(value);
            case BOOLEAN -> Json.NODES.booleanNode((Boolean) value);
            case ASCII, TEXT, VARCHAR, UUID, TIMEUUID -> TextNode.valueOf(value.toString());
            case BLOB -> TextNode.valueOf("0x" + ByteBufferUtil.bytesToHex(bytes));
            case INET -> TextNode.valueOf(inet((InetAddress) value, bytes));
            case TIMESTAMP -> TextNode.valueOf(Times.printTimestamp(((Date) value).getTime()));
            case DATE -> TextNode.valueOf(Times.printDate((Integer) value));
            case TIME -> TextNode.valueOf(Times.printTime((Long) value));
            default -> throw unsupported(type.getType());
        };
    }

    /** ScyllaDB prints a number, without the scale that tells partitions apart. The engine also reads a string. */
    private static JsonNode decimal(BigDecimal value) {
        return Dialect.SCYLLADB.isInForce()
                ? DecimalNode.valueOf(value.stripTrailingZeros())
                : TextNode.valueOf(value.toString());
    }

    /** ScyllaDB prints a null, which does not say which of them it was. The engine also reads the name. */
    private static JsonNode notFinite(Object value) {
        return Dialect.SCYLLADB.isInForce() ? NullNode.instance : TextNode.valueOf(value.toString());
    }

    /** Java turns an IPv4 address mapped into IPv6 into plain IPv4, which is a different value to CQL. */
    private static String inet(InetAddress address, ByteBuffer bytes) {
        boolean mapped = bytes.remaining() > address.getAddress().length;
        return (mapped ? "::ffff:" : "") + InetAddresses.toAddrString(address);
    }

    private static JsonNode ofFields(TupleType type, ByteBuffer[] values) {
        ArrayNode array = Json.NODES.arrayNode();
        for (int i = 0; i < type.size(); i++) {
            array.add(nested(type.type(i), i < values.length ? values[i] : null));
        }
        if (!(type instanceof UserType userType)) {
            return array;
        }
        ObjectNode object = Json.NODES.objectNode();
        for (int i = 0; i < type.size(); i++) {
            object.set(userType.fieldNameAsString(i), array.get(i));
        }
        return object;
    }

    private static JsonNode ofMap(MapType<?, ?> type, List<ByteBuffer> keysAndValues) {
        ObjectNode object = Json.NODES.objectNode();
        for (int i = 0; i + 1 < keysAndValues.size(); i += 2) {
            JsonNode key = scalar(type.getKeysType(), keysAndValues.get(i));
            object.set(key.isTextual() ? key.asText() : key.toString(),
                    nested(type.getValuesType(), keysAndValues.get(i + 1)));
        }
        return object;
    }

    /** A serialized collection is a count and then values with their lengths. A map's alternate key and value. */
    public static List<ByteBuffer> elements(ByteBuffer collection) {
        ByteBuffer rest = collection.duplicate();
        List<ByteBuffer> elements = new ArrayList<>();
        rest.getInt();
        while (rest.hasRemaining()) {
            int length = rest.getInt();
            elements.add(length < 0 ? null : ByteBufferUtil.readBytes(rest, length));
        }
        return elements;
    }

    private static InvalidRequestException unsupported(AbstractType<?> type) {
        return invalidRequest("Unsupported restriction in an ANN query: a value of type %s", type.asCQL3Type());
    }
}
