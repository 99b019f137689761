package io.tiermem.api;

import io.tiermem.api.extension.EvictionPolicy;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.Supplier;

/**
 * A prefix cache for attention keys and values, in blocks of a fixed number of tokens. It may miss; it never returns
 * other bytes. Any thread may use it.
 *
 * {@snippet :
 * try (KvCache cache = memory.kvCache(16, blockBytes).folder(dir, "20GiB").build();
 *         KvSequence sequence = cache.open(identity, prompt, prompt.length + maxNewTokens)) {
 *     int cached = sequence.length();
 *     sequence.append(Arrays.copyOfRange(prompt, cached, prompt.length));
 *     try (Lease lease = memory.lease(sequence.blocks()).confine()) {
 *         engine.prefill(prompt, cached, lease);
 *     }
 *     sequence.commit();
 * }
 * }
 */
public interface KvCache extends AutoCloseable {
    /** The settings of a cache. Sizes are text that {@link Sizes#parse} reads. */
    interface Builder {
        /**
         * Sets the most DRAM and CXL that the cache borrows from its owner's budget, as it fills. Open sequences must
         * fit in it together. The default is half of what the owner may hold.
         */
        Builder memory(String size);

        /**
         * Keeps committed blocks in a folder, across restarts. One cache at a time may have it open.
         *
         * @param quota the most that its files may take; a folder that holds more is cut down
         */
        Builder folder(Path folder, String quota);

        /**
         * Shares committed blocks with other processes through a pool, such as {@code shm:/dev/shm/kv?size=8GiB} or
         * {@code valkey://host:6379}. A pool that is slow or down costs hits only.
         */
        Builder pool(String uri);

        /** Shares committed blocks through a pool of your own. {@link #build} opens it, and the cache closes it. */
        Builder pool(Supplier<? extends Pool> pool);

        /** Replaces the default eviction policy. The cache makes one for its memory, and one for its folder. */
        Builder eviction(Supplier<? extends EvictionPolicy> policy);

        /** Drops a block that no sequence has used for this long. By default blocks do not expire. */
        Builder expireAfter(Duration idle);

        /**
         * Sets how long {@link #open} waits for the folder and the pool. What has not arrived by then is a miss. The
         * default is 2 seconds.
         *
         * <p>A longer deadline says that hits matter more than time, as in a bulk load. A request then also waits, up
         * to the deadline, for the folder to store earlier blocks. Otherwise writes that the folder cannot keep up with
         * are {@linkplain KvStats#shedWrites shed}.
         */
        Builder deadline(Duration deadline);

        /**
         * Opens the cache.
         *
         * @throws TierMemException if a setting is wrong, or the folder is in use or has a newer format
         */
        KvCache build();
    }

    /**
     * Copies the blocks of a {@link #read} or a {@link #write}. It runs on the caller's thread, in order. The copier of
     * a write may call {@code read} if the cache holds two blocks or more; any other call for memory may time out.
     */
    @FunctionalInterface
    interface BlockCopier {
        /**
         * Copies one block.
         *
         * @param index the block's position in the tokens, from 0
         * @param block is valid only during this call and on this thread; a reader gets it read-only
         */
        void copy(int index, MemorySegment block);
    }

    /** Returns the tokens in a block. */
    int blockTokens();

    /** Returns the bytes in a block. */
    long blockBytes();

    /** Returns the most blocks that its memory holds, and so the most that open sequences may have together. */
    int capacity();

    /** Returns the most bytes that it borrows from its owner's budget, padding included. */
    long memoryBytes();

    /** Returns whether it was built with a folder. */
    boolean hasFolder();

    /** Returns whether it was built with a pool. */
    boolean hasPool();

    /**
     * Opens a sequence that holds the longest cached prefix of some tokens, in whole blocks, and reserves room for the
     * rest. The prefix is in memory, and stays there until the sequence closes.
     *
     * @param maxTokens the length that the sequence may reach, at least that of the tokens
     * @throws TierMemException if that cannot fit, or other sequences hold the room until the runtime's timeout
     */
    KvSequence open(KvIdentity identity, int[] tokens, int maxTokens);

    /**
     * Opens a sequence that also has its room on a device, so that a lease there on its blocks never lacks HBM. The
     * prefix is in HBM, and no plan or other lease can take the room until the sequence closes. A block that sequences
     * share counts once. Forks are on the same device.
     *
     * @param device one of the {@linkplain TieredMemory#devices devices} of the cache's owner
     * @throws TierMemException if it cannot fit in memory or in HBM, others hold the room until the runtime's timeout,
     *     or a copy to the device fails
     */
    KvSequence open(KvIdentity identity, int[] tokens, int maxTokens, Device device);

    /**
     * Shows the cached whole blocks of some tokens from block {@code first} on, in order, until the first miss. Only a
     * few are held at a time, so there may be more than the memory holds. The deadline applies to each wait for the
     * folder or the pool, and not to the whole. The blocks before {@code first} need not be cached.
     *
     * @return the index after the last block shown, which is {@code first} if there was none
     * @throws TierMemException if sequences hold all the memory until the runtime's timeout
     */
    int read(KvIdentity identity, int[] tokens, int first, BlockCopier reader);

    /**
     * Caches the whole blocks of some tokens from block {@code first} on, under the keys that {@link #open} uses. The
     * writer is called only for those that are neither in memory nor in the folder, and must fill each. If it throws,
     * the blocks before that one stay cached.
     *
     * <p>If the blocks are more than the memory holds, this waits until the folder and the pool have them. One that
     * stalls is given up after the deadline, and {@link #flush} reports the loss. Where not all can be kept, as without
     * a folder or under a quota, the leading blocks are, and the writer is not called for the rest.
     *
     * @throws TierMemException if sequences hold all the memory until the runtime's timeout
     */
    void write(KvIdentity identity, int[] tokens, int first, BlockCopier writer);

    /** Hints that some tokens will be opened soon, as when a request is queued. A hint never waits and may be dropped. */
    void prefetch(KvIdentity identity, int[] tokens);

    /**
     * Limits the bytes of a tenant's blocks, in memory and in the folder together. Its least recently used blocks make
     * way. The limit is not stored in the folder.
     *
     * @param bytes {@link Long#MAX_VALUE} for no limit, which is the default
     */
    void quota(String tenant, long bytes);

    /**
     * Deletes a tenant's blocks from memory, the folder and the pool. Its open sequences keep what they hold, and what
     * they commit is no longer cached.
     *
     * @throws TierMemException if the folder or the pool did not confirm it in time; call it again
     */
    void delete(String tenant);

    /**
     * Waits until every block committed so far is durable in the folder, and has been offered to the pool. Only a block
     * that a quota, expiry or {@link #delete} has removed may be missing.
     *
     * @throws TierMemException if the folder stalls, or if blocks were lost; the message says how many and why. The
     *     cache works on, and the other blocks are durable. A loss is reported until the block has been stored after
     *     all, or the folder has taken a quota's worth of later blocks
     */
    void flush();

    /** Returns a snapshot of the counters. */
    KvStats stats();

    /** Closes its sequences, flushes, and gives its memory back. It logs a failure. Closing twice does nothing. */
    @Override
    void close();
}
