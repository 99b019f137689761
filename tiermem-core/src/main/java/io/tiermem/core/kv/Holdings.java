package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** Each tenant's blocks in any level, least recently used first, with when that was. The cache's lock guards it. */
final class Holdings {
    private final Map<Long, LinkedHashMap<BlockKey, Long>> tenants = new LinkedHashMap<>();
    private final Map<Long, Long> quotas = new HashMap<>();

    /** Returns when a block was last used, or -1 if no level has it. */
    long usedAt(BlockKey key) {
        Map<BlockKey, Long> blocks = tenants.get(key.tenant());
        return blocks == null ? -1 : blocks.getOrDefault(key, -1L);
    }

    void put(BlockKey key, long usedAt) {
        tenants.computeIfAbsent(key.tenant(), _ -> new LinkedHashMap<>()).putLast(key, usedAt);
    }

    void remove(BlockKey key) {
        Map<BlockKey, Long> blocks = tenants.get(key.tenant());
        if (blocks != null && blocks.remove(key) != null && blocks.isEmpty()) {
            tenants.remove(key.tenant());
        }
    }

    void quota(long tenant, long blocks) {
        quotas.put(tenant, blocks);
    }

    /** Returns by how many blocks a tenant is over its quota, which is negative while it has room. */
    long excess(long tenant) {
        Map<BlockKey, Long> blocks = tenants.get(tenant);
        return (blocks == null ? 0 : blocks.size()) - quotas.getOrDefault(tenant, Long.MAX_VALUE);
    }

    /** Returns up to a number of a tenant's suitable blocks, oldest first. */
    List<BlockKey> oldest(long tenant, long count, Predicate<BlockKey> suitable) {
        Map<BlockKey, Long> blocks = tenants.get(tenant);
        return blocks == null || count <= 0
                ? List.of()
                : blocks.keySet().stream().filter(suitable).limit(count).toList();
    }

    List<BlockKey> usedBefore(long time) {
        List<BlockKey> keys = new ArrayList<>();
        for (Map<BlockKey, Long> blocks : tenants.values()) {
            blocks.entrySet().stream()
                    .takeWhile(block -> block.getValue() < time)
                    .forEach(block -> keys.add(block.getKey()));
        }
        return keys;
    }
}
