package io.tiermem.core.kv;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.KvStats;
import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.page.Slice;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.LoggerFactory;

/** A KV cache as its user sees it. {@link Parts} tells how it works. */
public final class BlockCache implements KvCache {
    /** The share of the deadline that a lookup in the pool may take. It is one round trip, and the reads are many. */
    private static final int LOOKUP_SHARE = 4;

    private final Parts parts;
    private final Room room;
    private final Object closing = new Object();
    private Runnable stopExpiry = () -> {};

    BlockCache(Parts parts) {
        this.parts = parts;
        room = new Room(parts);
    }

    /** Looks for expired blocks, again and again. */
    void expireEvery(long nanos) {
        parts.monitor.run(() -> {
            if (!parts.closed) {
                parts.catalog.expire();
                stopExpiry = parts.platform.after(nanos, () -> expireEvery(nanos));
            }
        });
    }

    @Override
    public int blockTokens() {
        return parts.keys.blockTokens();
    }

    @Override
    public long blockBytes() {
        return parts.keys.blockBytes();
    }

    @Override
    public int capacity() {
        return parts.memory.frames.capacity;
    }

    @Override
    public KvSequence open(KvIdentity identity, int[] tokens, int maxTokens) {
        int[] own = tokens.clone();
        BlockKey root = parts.keys.root(identity);
        var sequence = new Sequence(parts, root, own, maxTokens);
        var prefix = new Prefix(parts, parts.keys.chain(root, own, 0, own.length));
        try {
            sequence.start(() -> {
                long asking = askPool(prefix);
                room.await(sequence.maxBlocks, true, () -> prefix.claim(sequence));
                var _ = parts.await(() -> parts.closed || prefix.settled(), parts.deadlineNanos - asking);
                parts.monitor.run(() -> prefix.cut(sequence));
                sequence.reserve();
            });
        } catch (RuntimeException e) {
            parts.monitor.run(prefix::abandon);
            throw e;
        }
        return sequence;
    }

    /** Returns how long it took. */
    private long askPool(Prefix prefix) {
        long start = parts.platform.nanoTime();
        var answered = new AtomicBoolean();
        if (parts.pool != null && parts.monitor.get(() -> prefix.askPool(() -> answered.set(true)))) {
            boolean inTime = parts.await(answered::get, parts.deadlineNanos / LOOKUP_SHARE);
            parts.monitor.run(inTime ? parts.pool::punctual : parts.pool::late);
        }
        return parts.platform.nanoTime() - start;
    }

    @Override
    public void prefetch(KvIdentity identity, int[] tokens) {
        var prefix = new Prefix(parts, parts.keys.chain(parts.keys.root(identity), tokens, 0, tokens.length));
        parts.monitor.run(() -> {
            if (!parts.closed) {
                prefix.hint();
                var _ = prefix.askPool(prefix::hint);
            }
        });
    }

    @Override
    public void quota(String tenant, long bytes) {
        if (bytes < 0) {
            throw KvBuilder.badInput("A quota of " + bytes + " bytes is negative; check it for overflow");
        }
        long tag = Keys.tag(tenant);
        parts.monitor.run(() -> {
            parts.requireOpen();
            parts.catalog.quota(tag, bytes / blockBytes());
        });
    }

    @Override
    public void delete(String tenant) {
        long tag = Keys.tag(tenant);
        forget(tag);
        try {
            if (parts.pool != null) {
                parts.pool.delete(tag);
            }
        } finally {
            forget(tag); // A sequence that was opened meanwhile may have read from the pool.
            if (parts.disk != null) {
                parts.disk.erase(tag);
            }
        }
    }

    private void forget(long tenant) {
        parts.monitor.run(() -> {
            parts.requireOpen();
            parts.sequences.forEach(sequence -> sequence.caching &= sequence.tenant != tenant);
            parts.loads.delete(tenant);
            parts.catalog.dropAll(tenant);
        });
    }

    @Override
    public void flush() {
        parts.monitor.run(parts::requireOpen);
        flushStores();
    }

    private void flushStores() {
        try {
            if (parts.disk != null) {
                parts.disk.flush();
            }
        } finally {
            if (parts.pool != null) {
                parts.pool.flush();
            }
        }
    }

    @Override
    public KvStats stats() {
        return parts.monitor.get(() -> parts.counters.snapshot(
                parts.memory.size(), parts.disk == null ? 0 : parts.disk.slots.size(), parts.memory.pinned()));
    }

    /** Evicts the blocks of one slab that nothing is using and gives it back, if there is one. */
    public boolean shrink() {
        List<Slice> slab = new ArrayList<>();
        parts.monitor.run(() -> {
            Slice idle = parts.closed ? null : parts.memory.removeIdleSlab();
            if (idle != null) {
                slab.add(idle);
            }
        });
        slab.forEach(parts.host::giveBack);
        return !slab.isEmpty();
    }

    @Override
    public void close() {
        synchronized (closing) {
            if (parts.monitor.get(this::refuseWork)) {
                boolean interrupted = Thread.interrupted(); // Servers interrupt their threads to shut down.
                try {
                    flushStores();
                } catch (TierMemException e) {
                    LoggerFactory.getLogger("io.tiermem").warn("The KV cache closes unflushed: {}", e.getMessage());
                } finally {
                    free();
                    if (interrupted) {
                        Thread.currentThread().interrupt();
                    }
                }
            }
        }
    }

    private boolean refuseWork() {
        if (parts.closed) {
            return false;
        }
        parts.closed = true;
        stopExpiry.run();
        List.copyOf(parts.sequences).forEach(Sequence::close);
        parts.loads.abandonHints();
        return true;
    }

    private void free() {
        try {
            if (parts.pool != null) {
                parts.pool.close();
            }
            if (parts.disk != null) {
                parts.disk.close();
            }
        } finally {
            parts.monitor.get(parts.memory.frames::slabs).forEach(parts.host::giveBack);
            parts.host.closed(this);
        }
    }
}
