package pilotfish.cassandra.log;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import com.google.common.hash.Hashing;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SortedSet;
import org.apache.cassandra.dht.Murmur3Partitioner;
import pilotfish.cassandra.Settings;

/**
 * The streams in force from one moment on. Each stream takes a slice of the token ring.
 *
 * <p>An id has ScyllaDB's layout: the last token of its slice, 38 free bits, a vnode index of 0 and the version, 1.
 */
public final class StreamSet {
    /** Both ends are included. */
    private record Slice(long first, long last) {
        /** Unsigned. */
        long width() {
            return last - first;
        }
    }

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

    /** Slices the ring at the cuts, and then halves the widest slice until there are at least {@code count}. */
    static StreamSet sliced(long openedAtMillis, SortedSet<Long> cuts, int count) {
        checkTrue(cuts.size() < Settings.MAX_STREAMS,
                "A CDC log needs a stream for each of the ring's %s ranges, but can have at most %s; "
                        + "use a cluster with a lower num_tokens", cuts.size() + 1, Settings.MAX_STREAMS);
        Queue<Slice> slices = new PriorityQueue<>(Comparator.comparing(Slice::width, Long::compareUnsigned).reversed());
        long first = Long.MIN_VALUE;
        for (long cut : cuts) {
            slices.add(new Slice(first, cut));
            first = cut + 1;
        }
        slices.add(new Slice(first, Long.MAX_VALUE));
        while (slices.size() < count) {
            Slice widest = slices.remove();
            long middle = widest.first + (widest.width() >>> 1);
            slices.addAll(List.of(new Slice(widest.first, middle), new Slice(middle + 1, widest.last)));
        }
        return new StreamSet(openedAtMillis, slices.stream()
                .sorted(Comparator.comparingLong(Slice::last))
                .map(slice -> idWithin(slice, openedAtMillis))
                .toList());
    }

    /**
     * ScyllaDB places a stream by the token in its id, but Cassandra hashes the whole id. So this tries values of
     * the free bits until the hash falls in the slice too. Starting from the set's time gives each set its own ids.
     */
    private static ByteBuffer idWithin(Slice slice, long openedAtMillis) {
        ByteBuffer id = ByteBuffer.allocate(ID_BYTES).putLong(0, slice.last);
        for (long free = Hashing.murmur3_128().hashLong(openedAtMillis).asLong(); ; free++) {
            id.putLong(Long.BYTES, (free & FREE_BITS) << 26 | 1);
            long token = Murmur3Partitioner.instance.getToken(id).getLongValue();
            if (slice.first <= token && token <= slice.last) {
                return id;
            }
        }
    }

    /** Whether a slice ends at each of the cuts. */
    public boolean fits(SortedSet<Long> cuts) {
        return cuts.stream().allMatch(cut -> Arrays.binarySearch(lastTokens, cut) >= 0);
    }

    public long openedAtMillis() {
        return openedAtMillis;
    }

    public List<ByteBuffer> ids() {
        return ids.stream().map(ByteBuffer::duplicate).toList();
    }

    /** The first stream whose token is at least the partition's. */
    ByteBuffer streamFor(long token) {
        int found = Arrays.binarySearch(lastTokens, token);
        return ids.get(found >= 0 ? found : -found - 1).duplicate();
    }
}
