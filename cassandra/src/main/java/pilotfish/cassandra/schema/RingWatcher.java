package pilotfish.cassandra.schema;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.SortedSet;
import java.util.concurrent.TimeUnit;
import org.apache.cassandra.concurrent.ScheduledExecutors;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.gms.Gossiper;
import org.apache.cassandra.locator.InetAddressAndPort;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.Keyspaces;
import org.apache.cassandra.schema.Schema;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.service.StorageService;
import org.apache.cassandra.utils.FBUtilities;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.log.Ring;

/** Publishes a new stream set for each log whose newest one no longer fits the ring or its keyspace's replication. */
public final class RingWatcher {
    private static final Logger LOGGER = LoggerFactory.getLogger(RingWatcher.class);

    /** The ring and schema that were last checked. */
    private Object checked;

    private RingWatcher() {}

    /** It polls because Cassandra has no event for a node that begins to join, which is the time to act. */
    public static void start() {
        ScheduledExecutors.optionalTasks.scheduleWithFixedDelay(new RingWatcher()::check, 1, 1, TimeUnit.SECONDS);
    }

    private void check() {
        if (!isPublisher()) {
            return;
        }
        Ring ring = Ring.current();
        Object state = List.of(ring.ownership(), Schema.instance.getVersion());
        // Working from an outdated schema would overwrite sets that another node published.
        if (!state.equals(checked) && schemaIsAgreed()) {
            Schema.instance.transform(schema -> refit(schema, ring));
            checked = state;
        }
    }

    /** Of two concurrent schema changes one is lost, so only the live node with the lowest address publishes. */
    private static boolean isPublisher() {
        StorageService node = StorageService.instance;
        if (!node.isNormal() || !Gossiper.instance.isEnabled() || node.getTokenMetadata().getSizeOfAllEndpoints() < 2) {
            return false;
        }
        Set<InetAddressAndPort> live = Gossiper.instance.getLiveTokenOwners();
        return !live.isEmpty() && Collections.min(live).equals(FBUtilities.getBroadcastAddressAndPort());
    }

    /** Whether every other live node that holds data has this node's schema. */
    static boolean schemaIsAgreed() {
        return Gossiper.instance.getLiveTokenOwners().stream()
                .filter(node -> !node.equals(FBUtilities.getBroadcastAddressAndPort()))
                .allMatch(node -> Schema.instance.getVersion().equals(Gossiper.instance.getSchemaVersion(node)));
    }

    private static Keyspaces refit(Keyspaces schema, Ring ring) {
        Keyspaces refitted = schema;
        for (KeyspaceMetadata keyspace : schema) {
            if (keyspace.tables.stream().anyMatch(LogTable::isLog)) {
                refitted = refitted.withAddedOrUpdated(refit(keyspace, ring.cuts(keyspace)));
            }
        }
        return refitted;
    }

    private static KeyspaceMetadata refit(KeyspaceMetadata keyspace, SortedSet<Long> cuts) {
        KeyspaceMetadata refitted = keyspace;
        for (TableMetadata table : keyspace.tables) {
            if (LogTable.of(keyspace, table).filter(log -> !LogTable.streamSets(log).newest().fits(cuts)).isPresent()) {
                try {
                    refitted = LogRules.publishStreamSet(refitted, table, cuts);
                    LOGGER.info("The ring changed, so the CDC log of {} gets a new stream set", table);
                } catch (InvalidRequestException e) {
                    LOGGER.warn("The CDC log of {} keeps its streams, and its rows are forwarded between nodes: {}",
                            table, e.getMessage());
                }
            }
        }
        return refitted;
    }
}
