package pilotfish.cassandra.log;

import com.google.common.hash.Hashing;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.cassandra.dht.Murmur3Partitioner;

/**
 * The streams in force from one moment on. Each stream takes a slice of the token ring.
 *
 * <p>An id has ScyllaDB's layout: the last token of its slice, 38 free bits, a vnode index of 0 and the version, 1.
 */
public final class StreamSet {
    static final int ID_BYTES = 16;

    private static final long FREE_BITS = (1L << 38) - 1;

    private final long openedAtMillis;
    private final List<ByteBuffer> ids;
    private final long[] lastTokens;

    /** @param ids in the order of their tokens */
    StreamSet(long openedAtMillis, List<ByteBuffer> ids) {
        this.openedAtMillis = openedAtMillis;
        this.ids = List.copyOf(ids);
        this.lastTokens = ids.stream().mapToLong(id -> id.getLong(id.position())).toArray();
    }

    /** Cuts the ring into equal slices. */
    static StreamSet evenlySliced(long openedAtMillis, int count) {
        List<ByteBuffer> ids = new ArrayList<>();
        long first = Long.MIN_VALUE;
        for (int slice = 1; slice <= count; slice++) {
            long width = BigInteger.valueOf(slice).shiftLeft(Long.SIZE).divide(BigInteger.valueOf(count)).longValue();
            long last = Long.MIN_VALUE + width - 1;
            ids.add(idWithin(first, last, openedAtMillis));
            first = last + 1;
        }
        return new StreamSet(openedAtMillis, ids);
    }

    /**
     * ScyllaDB places a stream by the token in its id, but Cassandra hashes the whole id. So this tries values of
     * the free bits until the hash falls in the slice too. Starting from the set's time gives each set its own ids.
     */
    private static ByteBuffer idWithin(long first, long last, long openedAtMillis) {
        for (long free = Hashing.murmur3_128().hashLong(openedAtMillis).asLong(); ; free++) {
            ByteBuffer id = ByteBuffer.allocate(ID_BYTES).putLong(last).putLong((free & FREE_BITS) << 26 | 1).flip();
            long token = Murmur3Partitioner.instance.getToken(id).getLongValue();
            if (first <= token && token <= last) {
                return id;
            }
        }
    }

    public long openedAtMillis() {
        return openedAtMillis;
    }

    public List<ByteBuffer> ids() {
        return ids.stream().map(ByteBuffer::duplicate).toList();
    }

    /** The first stream whose token is at least the partition's. The ring wraps around. */
    ByteBuffer streamFor(long token) {
        int found = Arrays.binarySearch(lastTokens, token);
        return ids.get((found >= 0 ? found : -found - 1) % ids.size()).duplicate();
    }
}
