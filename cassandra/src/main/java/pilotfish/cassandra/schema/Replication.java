package pilotfish.cassandra.schema;

import java.util.HashMap;
import java.util.Map;
import org.apache.cassandra.schema.KeyspaceMetadata;
import org.apache.cassandra.schema.KeyspaceParams;
import org.apache.cassandra.service.ClientWarn;
import pilotfish.cassandra.Settings;

/** Lets a keyspace be defined as ScyllaDB's tutorials define it. */
final class Replication {
    private Replication() {}

    /** Applies to CREATE and ALTER KEYSPACE. A keyspace's {@code tablets} property is checked and has no effect. */
    static KeyspaceMetadata amend(KeyspaceMetadata keyspace, Map<String, Map<String, String>> properties) {
        Options tablets = new Options("tablets", properties.getOrDefault("tablets", Map.of()));
        tablets.allowOnly("enabled", "initial");
        tablets.flag("enabled");
        tablets.integer("initial", 0, Integer.MAX_VALUE);
        return Settings.LOCAL ? withOneReplica(keyspace) : keyspace;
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
