package pilotfish.cassandra.log;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkTrue;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.SortedSet;
import org.apache.cassandra.utils.ByteBufferUtil;

/**
 * A log's stream sets, oldest first.
 *
 * <p>They are stored as a version byte and then, per set, its time in milliseconds (8 bytes), its stream count
 * (4 bytes) and its ids. The ids carry their own boundaries, so the format holds any slicing of the ring.
 */
public record StreamSets(List<StreamSet> sets) {
    private static final byte VERSION = 1;

    /** The sets travel with every copy of the schema. */
    private static final int MAX_SETS = 128;

    public static StreamSets first(long openedAtMillis, SortedSet<Long> cuts, int streams) {
        return new StreamSets(List.of(StreamSet.sliced(openedAtMillis, cuts, streams)));
    }

    public StreamSets withNewSet(long notBeforeMillis, SortedSet<Long> cuts, int streams) {
        checkTrue(sets.size() < MAX_SETS,
                "The log already has %s stream sets; wait until the oldest pass the cdc 'ttl'", MAX_SETS);
        long opened = Math.max(notBeforeMillis, newest().openedAtMillis() + 1);
        List<StreamSet> more = new ArrayList<>(sets);
        more.add(StreamSet.sliced(opened, cuts, streams));
        return new StreamSets(more);
    }

    public StreamSet newest() {
        return sets.get(sets.size() - 1);
    }

    public StreamSets withoutSetsClosedBefore(long millis) {
        return new StreamSets(sets.subList(indexAt(millis), sets.size()));
    }

    /** The set in force at a write's timestamp. The oldest one also takes hints and replays from before its time. */
    StreamSet at(long micros) {
        return sets.get(indexAt(Math.floorDiv(micros, 1000)));
    }

    private int indexAt(long millis) {
        int index = sets.size() - 1;
        while (index > 0 && sets.get(index).openedAtMillis() > millis) {
            index--;
        }
        return index;
    }

    ByteBuffer encode() {
        int size = sets.stream().mapToInt(s -> Long.BYTES + Integer.BYTES + s.ids().size() * StreamSet.ID_BYTES).sum();
        ByteBuffer bytes = ByteBuffer.allocate(1 + size).put(VERSION);
        for (StreamSet set : sets) {
            bytes.putLong(set.openedAtMillis()).putInt(set.ids().size());
            set.ids().forEach(bytes::put);
        }
        return bytes.flip();
    }

    static StreamSets decode(ByteBuffer stored) {
        ByteBuffer bytes = stored.duplicate();
        byte version = bytes.get();
        checkTrue(version == VERSION, "The log's streams are in format %s; upgrade the Pilotfish plugin", version);
        List<StreamSet> sets = new ArrayList<>();
        while (bytes.hasRemaining()) {
            long opened = bytes.getLong();
            List<ByteBuffer> ids = new ArrayList<>();
            for (int count = bytes.getInt(); count > 0; count--) {
                ids.add(ByteBufferUtil.clone(ByteBufferUtil.readBytes(bytes, StreamSet.ID_BYTES)));
            }
            sets.add(new StreamSet(opened, ids));
        }
        return new StreamSets(sets);
    }
}
