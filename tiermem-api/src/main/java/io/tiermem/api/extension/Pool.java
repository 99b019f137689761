package io.tiermem.api.extension;

import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A store of immutable blocks that several processes share. It may miss, and never gives other bytes.
 *
 * <p>No method but {@link #close} waits or throws. Calls overlap freely, and are pipelined. Every future completes in
 * bounded time, also on close, and fails with a {@link io.tiermem.api.TierMemException} that holds no secret if the pool
 * is out of reach. The pool reconnects by itself. It uses a segment until its future completes and never after, so
 * callers do not cancel. Segments are native, never close, and have the block size that the pool was opened for.
 */
public interface Pool extends AutoCloseable {
    /** Opens the pools of some URI schemes. It is found by {@link java.util.ServiceLoader}. */
    interface Provider {
        /** Returns whether it serves a scheme, given in lower case. */
        boolean serves(String scheme);

        /**
         * Opens a pool. It does not wait for a server, and one that is down is no error.
         *
         * @throws io.tiermem.api.TierMemException if the URI or what it names can never work
         */
        Pool open(String uri, long blockBytes);
    }

    /** Returns how many blocks can be written in a row before they start to evict each other, if it knows. */
    default int longestChain() {
        return Integer.MAX_VALUE;
    }

    /** Counts the leading keys that seem to be there, in few round trips. */
    CompletableFuture<Integer> lookup(List<BlockKey> chain);

    /** Fills a segment, and says whether that is the whole block, checked. After false the segment holds anything. */
    CompletableFuture<Boolean> read(BlockKey key, MemorySegment into);

    /**
     * Offers a block, and says whether the pool now has it; a full one may not. Two writers of one key may hold
     * different bytes, and a read gives one or the other whole.
     *
     * @param lifetime after which it is a miss; null for no limit
     */
    CompletableFuture<Boolean> write(BlockKey key, MemorySegment from, @Nullable Duration lifetime);

    /** Removes every block of a tenant whose write has completed, whoever wrote it. */
    CompletableFuture<Void> delete(long tenant);

    /** Leaves the pool. Its blocks stay. Its {@code toString} names it for logs, without secrets. */
    @Override
    void close();
}
