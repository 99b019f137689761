package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.Holdings;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Source;
import io.tiermem.core.kv.store.FolderLink;
import io.tiermem.core.kv.store.PoolLink;
import java.util.List;
import java.util.Set;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Admits, touches, expires and removes blocks in memory, the folder and the pool together. Needs the lock. */
final class Catalog {
    private final LongSupplier millis;
    private final Memory memory;
    private final Holdings holdings;
    private final @Nullable FolderLink folder;
    private final @Nullable PoolLink pool;

    /** How long a block may go unused, in milliseconds. */
    private final long lifetime;

    Catalog(
            LongSupplier millis,
            Memory memory,
            Holdings holdings,
            @Nullable FolderLink folder,
            @Nullable PoolLink pool,
            long lifetime) {
        this.millis = millis;
        this.memory = memory;
        this.holdings = holdings;
        this.folder = folder;
        this.pool = pool;
        this.lifetime = lifetime;
    }

    /** Returns the time before which a last use means that a block has expired. */
    long horizon() {
        return millis.getAsLong() - lifetime;
    }

    /** Returns a block's frame if it is in memory. A block that has expired is dropped from every level first. */
    @Nullable
    Frame find(BlockKey key) {
        long usedAt = holdings.usedAt(key);
        if (usedAt >= 0 && usedAt < horizon() && idle(key)) {
            drop(key);
        }
        return memory.get(key);
    }

    /** Returns whether a block is in memory or the folder, and has not expired. */
    boolean has(BlockKey key) {
        return find(key) != null || holdings.usedAt(key) >= 0;
    }

    /** Returns where a block that is not in memory can be loaded from, or null. The caller has asked the pool. */
    @Nullable
    Source source(BlockKey key, boolean seenInPool) {
        if (folder != null && !folder.stuck() && folder.has(key)) {
            return folder;
        }
        return seenInPool && pool != null && pool.up() ? pool : null;
    }

    private boolean idle(BlockKey key) {
        Frame frame = memory.get(key);
        return frame == null || !frame.inSequence();
    }

    /** Caches a frame whose block is not in memory, unless its tenant's quota is full of blocks that are in use. */
    boolean admit(BlockKey key, int depth, Frame frame) {
        return admit(key, depth, frame, Set.of());
    }

    /** As above, but also refuses if the quota would evict one of some blocks. */
    boolean admit(BlockKey key, int depth, Frame frame, Set<BlockKey> spared) {
        boolean known = holdings.usedAt(key) >= 0;
        while (!known && holdings.excess(key.tenant()) >= 0) {
            BlockKey victim = holdings.oldestIdle(key.tenant(), this::idle);
            if (victim == null || spared.contains(victim)) {
                return false;
            }
            drop(victim);
        }
        memory.add(key, depth, frame);
        if (known) {
            holdings.touch(key, millis.getAsLong());
        }
        return true;
    }

    /** Has a cached block written to the folder and the pool, where they may lack it. */
    void offer(Frame frame) {
        BlockKey key = frame.key();
        if (key != null && folder != null) {
            folder.offer(key, frame);
        }
        if (key != null && pool != null) {
            pool.offer(frame);
        }
    }

    /** Notes that a block found no frame to be written to. A flush reports that, if the folder should have had it. */
    void leftOut(BlockKey key, int depth) {
        if (folder != null && !has(key)) {
            folder.leftOut(key, depth);
        }
    }

    /** Notes a use of a chain. Its blocks are touched from the last to the first, so that the last is evicted first. */
    void touch(List<BlockKey> chain) {
        long now = millis.getAsLong();
        chain.reversed().forEach(key -> holdings.touch(key, now));
    }

    /** Notes that a request has ended. Its chain was in these frames, and the first {@code hits} blocks were cached. */
    void used(List<BlockKey> chain, List<Frame> frames, int hits) {
        if (pool != null) {
            pool.restore(frames.subList(0, Math.min(hits, frames.size())));
        }
        frames.forEach(this::offer);
        touch(chain);
        memory.request(chain);
        if (folder != null) {
            folder.used(chain);
        }
    }

    /** Removes a block from the folder and from memory. */
    private void drop(BlockKey key) {
        if (folder != null) {
            folder.drop(key);
        }
        memory.remove(key);
    }

    void quota(long tenant, long blocks) {
        holdings.quota(tenant, blocks);
        holdings.oldest(tenant, holdings.excess(tenant)).forEach(this::drop);
    }

    void dropAll(long tenant) {
        holdings.oldest(tenant, Long.MAX_VALUE).forEach(this::drop);
    }

    void expire() {
        for (BlockKey key : holdings.usedBefore(horizon())) {
            if (idle(key)) {
                drop(key);
            } else {
                holdings.touch(key, millis.getAsLong());
            }
        }
    }
}
