package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What is true of a block across the levels: its admission, its use, its expiry and its removal. Needs the lock. */
final class Catalog {
    private final Parts parts;
    private final Holdings holdings = new Holdings();

    /** How long a block may go unused, in milliseconds. */
    private final long lifetime;

    Catalog(Parts parts, long lifetime) {
        this.parts = parts;
        this.lifetime = lifetime;
    }

    private long now() {
        return parts.platform.currentTimeMillis();
    }

    /** Returns the time before which a last use means that a block has expired. */
    long horizon() {
        return now() - lifetime;
    }

    long usedAt(BlockKey key) {
        return holdings.usedAt(key);
    }

    /** Notes a block that the folder held at the start. */
    void recovered(BlockKey key, long usedAt) {
        holdings.put(key, Math.clamp(usedAt, 0, now()));
    }

    /** Returns a block's frame if it is in memory. A block that has expired is dropped from every level first. */
    @Nullable
    Frame find(BlockKey key) {
        long usedAt = holdings.usedAt(key);
        if (usedAt >= 0 && usedAt < horizon() && idle(key)) {
            drop(key);
        }
        return parts.memory.get(key);
    }

    private boolean idle(BlockKey key) {
        Frame frame = parts.memory.get(key);
        return frame == null || frame.sequences == 0;
    }

    /** Caches a frame whose block is not in memory, unless its tenant's quota is full of blocks that are in use. */
    boolean admit(BlockKey key, int depth, Frame frame) {
        if (holdings.usedAt(key) < 0) {
            holdings.oldest(key.tenant(), holdings.excess(key.tenant()) + 1, this::idle)
                    .forEach(this::drop);
            if (holdings.excess(key.tenant()) >= 0) {
                return false;
            }
        }
        parts.memory.add(key, depth, frame);
        holdings.put(key, now());
        return true;
    }

    /** Has a cached block written to the folder and the pool, where they may lack it. */
    void offer(Frame frame) {
        if (frame.key != null && parts.disk != null) {
            parts.disk.offer(frame.key, frame);
        }
        if (frame.key != null && parts.pool != null) {
            parts.pool.offer(frame);
        }
    }

    /** Notes a use of some blocks, so that the last of them is the first to go. */
    void touch(List<BlockKey> chain) {
        long now = now();
        for (BlockKey key : chain.reversed()) {
            if (holdings.usedAt(key) >= 0) {
                holdings.put(key, now);
            }
        }
    }

    /** Notes the end of a request. */
    void used(List<BlockKey> chain) {
        touch(chain);
        parts.memory.request(chain);
        if (parts.disk != null) {
            parts.disk.used(chain);
        }
    }

    void leftMemory(BlockKey key, Frame frame) {
        if (parts.pool != null) {
            parts.pool.withdraw(frame);
        }
        if (parts.disk != null) {
            parts.disk.withdraw(frame);
        }
        leftALevel(key);
    }

    void leftALevel(BlockKey key) {
        if (parts.memory.get(key) == null && (parts.disk == null || !parts.disk.slots.contains(key))) {
            holdings.remove(key);
        }
    }

    /** Removes a block from memory and the folder. */
    void drop(BlockKey key) {
        parts.memory.remove(key);
        if (parts.disk != null) {
            parts.disk.slots.drop(key);
        }
    }

    void quota(long tenant, long blocks) {
        holdings.quota(tenant, blocks);
        holdings.oldest(tenant, holdings.excess(tenant), _ -> true).forEach(this::drop);
    }

    void dropAll(long tenant) {
        holdings.oldest(tenant, Long.MAX_VALUE, _ -> true).forEach(this::drop);
    }

    void expire() {
        for (BlockKey key : holdings.usedBefore(horizon())) {
            if (idle(key)) {
                drop(key);
            } else {
                holdings.put(key, now());
            }
        }
    }
}
