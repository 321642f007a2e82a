package pilotfish.cassandra.log;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Random;
import java.util.SortedSet;
import java.util.TreeSet;
import org.apache.cassandra.dht.Murmur3Partitioner;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.junit.jupiter.api.Test;

class StreamSetTest {
    private static final SortedSet<Long> NO_CUTS = new TreeSet<>();

    private final Random random = new Random(7);

    private SortedSet<Long> randomCuts(int count) {
        return Ring.withoutSlivers(new TreeSet<>(random.longs(count).boxed().toList()));
    }

    @Test
    void aStreamIsStoredInTheSameRingRangeAsEveryKeyItTakes() {
        for (int round = 0; round < 30; round++) {
            SortedSet<Long> cuts = randomCuts(round);
            StreamSet set = StreamSet.sliced(round, cuts, 16);
            assertTrue(set.fits(cuts));
            assertEquals(Math.max(16, cuts.size() + 1), set.ids().size());
            TreeSet<Long> keys = new TreeSet<>(randomCuts(100));
            keys.addAll(List.of(Long.MIN_VALUE + 1, Long.MAX_VALUE));
            cuts.forEach(cut -> keys.addAll(List.of(cut, cut + 1)));
            for (long key : keys) {
                ByteBuffer stream = set.streamFor(key);
                long storedAt = Murmur3Partitioner.instance.getToken(stream).getLongValue();
                assertEquals(cuts.headSet(key), cuts.headSet(storedAt));
            }
        }
    }

    @Test
    void aSetFitsFewerCutsButNotOthers() {
        SortedSet<Long> cuts = randomCuts(8);
        StreamSet set = StreamSet.sliced(0, cuts, 1);
        assertTrue(set.fits(cuts.headSet(cuts.last())));
        assertFalse(set.fits(randomCuts(1)));
    }

    @Test
    void neighbouringTokensAndTheRingsEndsMakeNoSlices() {
        SortedSet<Long> cuts = new TreeSet<>(List.of(Long.MIN_VALUE, 0L, 1L, Long.MAX_VALUE - 1, Long.MAX_VALUE));
        assertEquals(List.of(0L), List.copyOf(Ring.withoutSlivers(cuts)));
    }

    @Test
    void aRingOfTooManyRangesIsRefused() {
        SortedSet<Long> cuts = randomCuts(1100);
        String message = assertThrows(InvalidRequestException.class, () -> StreamSet.sliced(0, cuts, 1)).getMessage();
        assertTrue(message.contains("num_tokens"), message);
    }

    @Test
    void onlySetsThatClosedBeforeTheCutOffAreForgotten() {
        StreamSets sets = StreamSets.first(100, NO_CUTS, 2).withNewSet(200, NO_CUTS, 4).withNewSet(150, NO_CUTS, 1);
        assertEquals(List.of(100L, 200L, 201L), times(StreamSets.decode(sets.encode()).withoutSetsClosedBefore(199)));
        assertEquals(List.of(200L, 201L), times(sets.withoutSetsClosedBefore(200)));
    }

    private static List<Long> times(StreamSets sets) {
        return sets.sets().stream().map(StreamSet::openedAtMillis).toList();
    }
}
