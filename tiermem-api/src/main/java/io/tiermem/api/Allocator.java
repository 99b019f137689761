package io.tiermem.api;

import java.lang.foreign.Arena;

/**
 * Memory for a tensor library: buffers that move between the tiers, and pinned memory. Any thread may use it.
 *
 * {@snippet :
 * try (Allocator allocator = memory.allocator("activations");
 *         Region buffer = allocator.allocate(4096);
 *         Lease lease = memory.lease(buffer.forWrite()).confine()) {
 *     lease.buffer().putFloat(1.0f);
 * }
 * }
 */
public interface Allocator extends AutoCloseable {
    /** Allocates a buffer that prefers DRAM. See {@link #allocate(long, Tier)}. */
    default Region allocate(long byteSize) {
        return allocate(byteSize, Tier.DRAM);
    }

    /**
     * Allocates a buffer of zeros, aligned to 64 bytes, which is reached through leases and freed by closing it. Small
     * buffers share pages. One that is closed under a lease is freed when that lease closes.
     *
     * @param preferred {@link Tier#DRAM} or {@link Tier#CXL}: where it goes while there is room
     * @throws TierMemException if there is no room for its home
     */
    Region allocate(long byteSize, Tier preferred);

    /**
     * Allocates zeros that are pinned until they are closed, and are reached by their address. It is the quick way to serve
     * a library that expects {@code malloc}; prefer a buffer or an arena, whose use is checked.
     *
     * @param preferred {@link Tier#DRAM} or {@link Tier#CXL}: where it goes while there is room
     * @throws TierMemException if it cannot be pinned
     */
    default PinnedBuffer allocatePinned(long byteSize, Tier preferred) {
        return new ArenaBuffer(arena(preferred), byteSize);
    }

    /** Opens an arena that prefers DRAM. See {@link #arena(Tier)}. */
    default Arena arena() {
        return arena(Tier.DRAM);
    }

    /**
     * Opens an arena that behaves as {@link Arena#ofShared} does. Its memory needs no lease, and so is pinned until it
     * closes. An allocation that cannot be pinned throws a {@link TierMemException}.
     *
     * @param preferred {@link Tier#DRAM} or {@link Tier#CXL}: where its memory goes while there is room
     */
    Arena arena(Tier preferred);

    /** Returns the bytes that its open buffers and arenas have asked for. */
    long allocatedBytes();

    /** Gives back the memory that it keeps only for speed. */
    default void trim() {}

    /**
     * Frees all of its memory. Closing twice does nothing.
     *
     * @throws IllegalStateException after freeing, if buffers or arenas were still open; the message lists them
     */
    @Override
    void close();
}
