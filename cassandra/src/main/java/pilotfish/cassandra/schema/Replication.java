package pilotfish.cassandra.schema;

import static org.apache.cassandra.cql3.statements.RequestValidations.invalidRequest;

import java.util.HashMap;
import java.util.Map;
import org.apache.cassandra.locator.TokenMetadata;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.KeyspaceParams;
import org.apache.cassandra.service.ClientWarn;
import org.apache.cassandra.service.StorageService;
import pilotfish.cassandra.Settings;

/** What the plugin asks of a keyspace's replication. */
final class Replication {
    private Replication() {}

    /** Applies to CREATE and ALTER KEYSPACE. A keyspace's {@code tablets} property is checked and has no effect. */
    static KeyspaceMetadata amend(KeyspaceMetadata keyspace, Map<String, Map<String, String>> properties) {
        Options tablets = new Options("tablets", properties.getOrDefault("tablets", Map.of()));
        tablets.allowOnly("enabled", "initial");
        tablets.flag("enabled");
        tablets.integer("initial", 0, Integer.MAX_VALUE);
        KeyspaceMetadata amended = Settings.LOCAL ? withOneReplica(keyspace) : keyspace;
        if (amended.tables.stream().anyMatch(CdcOptions::isLogged)) {
            checkEveryNodeIsReplica(amended);
        }
        return amended;
    }

    /** A replica writes log rows to itself, which is only right if it also holds the stream's partition. */
    static void checkEveryNodeIsReplica(KeyspaceMetadata keyspace) {
        TokenMetadata ring = StorageService.instance.getTokenMetadata().cloneOnlyTokenMap();
        int nodes = ring.getAllEndpoints().size();
        int replicas = keyspace.createReplicationStrategy()
                .calculateNaturalReplicas(ring.partitioner.getMinimumToken(), ring)
                .size();
        if (replicas < nodes) {
            throw invalidRequest("A vector index or CDC log needs a replica on every node, but keyspace %s has %d "
                    + "for %d nodes; raise its replication factor", keyspace.name, replicas, nodes);
        }
    }

    /** Tutorials ask for three replicas, and a lone node could then never reach a quorum. */
    private static KeyspaceMetadata withOneReplica(KeyspaceMetadata keyspace) {
        Map<String, String> replication = new HashMap<>(keyspace.params.replication.asMap());
        replication.replaceAll((name, factor) -> factor.matches("\\d+") && !factor.matches("0*[01]") ? "1" : factor);
        if (replication.equals(keyspace.params.replication.asMap())) {
            return keyspace;
        }
        ClientWarn.instance.warn("This development database has one node, so the replication factor of keyspace "
                + keyspace.name + " was lowered to 1");
        return keyspace.withSwapped(KeyspaceParams.create(keyspace.params.durableWrites, replication));
    }
}
