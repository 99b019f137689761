package io.tiermem.valkey;

import io.lettuce.core.RedisException;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.cluster.SlotHash;
import io.lettuce.core.cluster.models.partitions.ClusterPartitionParser;
import io.lettuce.core.cluster.models.partitions.RedisClusterNode;
import io.lettuce.core.protocol.CommandType;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Removes a tenant's stripes by scanning every primary, on a thread of its own. A key that moves from a node not yet
 * scanned to one already scanned would survive, so a pass counts only if the nodes owned every slot, and none moved.
 */
record Deletion(long tenant) {
    private static final int PASSES = 3;

    CompletableFuture<Void> start(Servers servers) {
        return CompletableFuture.runAsync(() -> run(servers), Thread.ofVirtual()::start);
    }

    private void run(Servers servers) {
        for (int pass = 0; pass < PASSES; pass++) {
            List<StatefulRedisConnection<String, String>> primaries = servers.primaries();
            List<String> before = servers.isCluster() ? ownership(primaries) : List.of();
            primaries.forEach(primary -> sweep(servers, primary));
            if (!servers.isCluster() || (!before.isEmpty() && before.equals(ownership(primaries)))) {
                return;
            }
        }
        throw new RedisException("its slots are moving or have no owner, so blocks of the tenant may be left");
    }

    private void sweep(Servers servers, StatefulRedisConnection<String, String> primary) {
        Servers.forEachKey(primary, Format.pattern(tenant), name -> servers.count(CommandType.UNLINK, name));
    }

    /** Returns what each node says that it owns, or nothing if a slot is moving or is not among them. */
    private static List<String> ownership(List<StatefulRedisConnection<String, String>> primaries) {
        var claims = new ArrayList<String>();
        var owned = new BitSet();
        for (var primary : primaries) {
            String line = primary.sync()
                    .clusterNodes()
                    .lines()
                    .filter(each -> each.contains("myself"))
                    .findFirst()
                    .orElseThrow();
            if (line.contains("->-") || line.contains("-<-")) {
                return List.of();
            }
            RedisClusterNode node = ClusterPartitionParser.parse(line).getPartition(0);
            node.forEachSlot(owned::set);
            claims.add(node.getConfigEpoch() + " " + node.getSlots());
        }
        return owned.cardinality() == SlotHash.SLOT_COUNT ? claims : List.of();
    }
}
