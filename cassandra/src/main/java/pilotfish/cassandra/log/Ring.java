package pilotfish.cassandra.log;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import org.apache.cassandra.db.Keyspace;
import org.apache.cassandra.db.partitions.PartitionUpdate;
import org.apache.cassandra.dht.Token;
import org.apache.cassandra.locator.AbstractReplicationStrategy;
import org.apache.cassandra.locator.InetAddressAndPort;
import org.apache.cassandra.locator.ReplicaLayout;
import org.apache.cassandra.locator.TokenMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.service.StorageService;

/**
 * The token ring as it is, and as it will be once the nodes that are joining, moving or leaving have done so.
 *
 * <p>A replica writes log rows to itself, which is enough only if the stream has the same replicas as the base row.
 * So no stream should span a token at which the replicas change.
 */
public final class Ring {
    /** Finding an id for a slice of this width takes about four million hashes. */
    private static final long NARROWEST_SLICE = 1L << 42;

    private final List<TokenMetadata> states;

    private Ring(List<TokenMetadata> states) {
        this.states = states;
    }

    public static Ring current() {
        TokenMetadata ring = StorageService.instance.getTokenMetadata();
        TokenMetadata settled = ring.cloneAfterAllSettled();
        settled.updateNormalTokens(ring.getBootstrapTokens().inverse());
        return new Ring(List.of(ring.cloneOnlyTokenMap(), settled));
    }

    /** Who owns each token, now and later. */
    public List<Map<Token, InetAddressAndPort>> ownership() {
        return states.stream().map(TokenMetadata::getNormalAndBootstrappingTokenToEndpointMap).toList();
    }

    /** The tokens at which the keyspace's streams should end. There are none if every node holds all of it. */
    public SortedSet<Long> cuts(KeyspaceMetadata keyspace) {
        AbstractReplicationStrategy strategy = keyspace.createReplicationStrategy();
        SortedSet<Long> cuts = new TreeSet<>();
        for (TokenMetadata ring : states) {
            List<Token> tokens = ring.sortedTokens();
            List<Set<InetAddressAndPort>> replicas =
                    tokens.stream().map(token -> strategy.calculateNaturalReplicas(token, ring).endpoints()).toList();
            for (int i = 0; i < tokens.size(); i++) {
                if (!replicas.get(i).equals(replicas.get((i + 1) % tokens.size()))) {
                    cuts.add(tokens.get(i).getLongValue());
                }
            }
        }
        return withoutSlivers(cuts);
    }

    /** A range too narrow for a stream of its own shares its neighbour's, and its log rows are forwarded. */
    static SortedSet<Long> withoutSlivers(SortedSet<Long> cuts) {
        SortedSet<Long> kept = new TreeSet<>();
        long previous = Long.MIN_VALUE;
        for (long cut : cuts) {
            if (Long.compareUnsigned(cut - previous, NARROWEST_SLICE) >= 0 && cut <= Long.MAX_VALUE - NARROWEST_SLICE) {
                kept.add(cut);
                previous = cut;
            }
        }
        return kept;
    }

    /** Whether the two updates belong on the same nodes right now. */
    static boolean sameReplicas(Keyspace keyspace, PartitionUpdate a, PartitionUpdate b) {
        return replicas(keyspace, a).equals(replicas(keyspace, b));
    }

    private static Set<InetAddressAndPort> replicas(Keyspace keyspace, PartitionUpdate update) {
        return ReplicaLayout.forTokenWriteLiveAndDown(keyspace, update.partitionKey().getToken()).all().endpoints();
    }
}
