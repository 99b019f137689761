package io.tiermem.core.kv.memory;

import io.tiermem.api.extension.BlockKey;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedMap;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Lists each tenant's blocks, in memory or the folder, in the order of their last use, and keeps the time of that use.
 * The cache's lock guards it.
 */
public final class Holdings {
    private static final class Held {
        long usedAt;

        /** How many levels have it: memory, the folder, or both. */
        int levels;
    }

    private static final class TenantBlocks {
        final SequencedMap<BlockKey, Held> byAge = new LinkedHashMap<>();

        /** The blocks that a search for a victim has found in open sequences. No later search has to pass them. */
        final Map<BlockKey, Held> setAside = new LinkedHashMap<>();

        int size() {
            return byAge.size() + setAside.size();
        }
    }

    private final LongSupplier millis;
    private final Map<Long, TenantBlocks> tenants = new LinkedHashMap<>();
    private final Map<Long, Long> quotas = new HashMap<>();

    public Holdings(LongSupplier millis) {
        this.millis = millis;
    }

    private @Nullable Held find(BlockKey key) {
        TenantBlocks blocks = tenants.get(key.tenant());
        if (blocks == null) {
            return null;
        }
        Held held = blocks.byAge.get(key);
        return held != null ? held : blocks.setAside.get(key);
    }

    private TenantBlocks blocksOf(BlockKey key) {
        return tenants.computeIfAbsent(key.tenant(), _ -> new TenantBlocks());
    }

    /** Returns when a block was last used, or -1 if no level has it. */
    public long usedAt(BlockKey key) {
        Held held = find(key);
        return held == null ? -1 : held.usedAt;
    }

    /** Notes that one more level has a block. A block that is new counts as just used. */
    public void enteredLevel(BlockKey key) {
        Held held = find(key);
        if (held == null) {
            recovered(key, millis.getAsLong());
        } else {
            held.levels++;
        }
    }

    /** Notes a block that only one level has, and that was used after those noted before it. */
    public void recovered(BlockKey key, long usedAt) {
        var held = new Held();
        held.usedAt = usedAt;
        held.levels = 1;
        blocksOf(key).byAge.put(key, held);
    }

    public void leftLevel(BlockKey key) {
        if (--Objects.requireNonNull(find(key)).levels == 0) {
            TenantBlocks blocks = blocksOf(key);
            blocks.byAge.remove(key);
            blocks.setAside.remove(key);
            if (blocks.size() == 0) {
                tenants.remove(key.tenant());
            }
        }
    }

    /** Notes a use of a block, if any level has it. */
    public void touch(BlockKey key, long now) {
        Held held = find(key);
        if (held != null) {
            held.usedAt = now;
            TenantBlocks blocks = blocksOf(key);
            blocks.setAside.remove(key);
            blocks.byAge.putLast(key, held);
        }
    }

    /** Notes that no sequence has a block any more, so that it may be a victim again. */
    void becameIdle(BlockKey key) {
        if (blocksOf(key).setAside.containsKey(key)) {
            touch(key, millis.getAsLong());
        }
    }

    public void quota(long tenant, long blocks) {
        quotas.put(tenant, blocks);
    }

    /** Returns by how many blocks a tenant is over its quota, which is negative while it has room. */
    public long excess(long tenant) {
        TenantBlocks blocks = tenants.get(tenant);
        return (blocks == null ? 0 : blocks.size()) - quotas.getOrDefault(tenant, Long.MAX_VALUE);
    }

    /** Returns a tenant's least recently used block that no sequence has, or null. */
    public @Nullable BlockKey oldestIdle(long tenant, Predicate<BlockKey> idle) {
        TenantBlocks blocks = tenants.get(tenant);
        while (blocks != null && !blocks.byAge.isEmpty()) {
            BlockKey key = blocks.byAge.firstEntry().getKey();
            if (idle.test(key)) {
                return key;
            }
            blocks.setAside.put(key, blocks.byAge.pollFirstEntry().getValue());
        }
        return null;
    }

    /** Returns up to a number of a tenant's blocks, oldest first. */
    public List<BlockKey> oldest(long tenant, long count) {
        TenantBlocks blocks = tenants.get(tenant);
        return blocks == null || count <= 0
                ? List.of()
                : Stream.concat(blocks.byAge.keySet().stream(), blocks.setAside.keySet().stream())
                        .limit(count)
                        .toList();
    }

    public List<BlockKey> usedBefore(long time) {
        List<BlockKey> keys = new ArrayList<>();
        for (TenantBlocks blocks : tenants.values()) {
            blocks.byAge.entrySet().stream()
                    .takeWhile(block -> block.getValue().usedAt < time)
                    .forEach(block -> keys.add(block.getKey()));
        }
        return keys;
    }
}
