package io.tiermem.api;

import java.nio.file.Path;
import java.util.List;

/**
 * One address space over several tiers of memory. Addresses never change; the runtime decides which tier holds the
 * bytes behind them.
 *
 * {@snippet :
 * try (var memory = TierMem.builder().dram("8GiB").build()) {
 *     Region weights = memory.map(file);
 *     try (Lease lease = memory.lease(weights.slice(0, 64 << 20))) {
 *         engine.run(lease.segment());
 *     }
 * }
 * }
 *
 * <p>Every method is safe to call from any thread. Users do not implement the interfaces of this package: releases add
 * methods to them.
 */
public interface TieredMemory extends Side, AutoCloseable {
    /** The unit of residency, 2 MiB. A lease pins each page that its ranges touch. */
    long PAGE_SIZE = 2L << 20;

    /**
     * Maps a file, read-only and in place. As with {@code mmap}, the file must not change while it is mapped; once the
     * runtime sees that it has, leases on it throw.
     *
     * @throws TierMemException if the file cannot be opened
     */
    Region map(Path file);

    /**
     * Makes a writable region of zeros, in whole pages. Its home is reserved now: in the scratch folders, or in DRAM
     * and CXL if there are none. Its bytes are reached through leases only. For small buffers use an {@link
     * #allocator}.
     *
     * @throws TierMemException if there is no room for it
     */
    Region allocate(long byteSize);

    /**
     * Sets a part of this DRAM budget aside for memory that the caller allocates itself, so that both together stay
     * within the budget. Caches and plans make do with the rest.
     *
     * @param bytes may be 0
     * @throws TierMemException as {@link Reservation#resize} does
     */
    Reservation reserve(long bytes);

    /** Makes an allocator for buffers and arenas. Its name appears in errors and leak reports. */
    Allocator allocator(String name);

    /**
     * Starts to build a KV cache, which borrows memory from this budget. Its blocks are leased here, or on one of the
     * {@link #devices}.
     *
     * @param blockBytes the size of the keys and values of that many tokens, in all layers
     */
    KvCache.Builder kvCache(int blockTokens, long blockBytes);

    /** Makes a cache for slices of the files that are mapped here. It takes memory from this budget as it is used. */
    SliceCache sliceCache();

    /** Returns the GPUs that the builder asked for, in its order. The runtime itself is the host's {@link Side}. */
    List<Device> devices();

    /** Returns the bytes of budget that a lease on these ranges takes: each page that they touch, once. */
    long footprint(List<? extends Range> ranges);

    /**
     * Returns the open tenant of this name, making it if need be. A new tenant is guaranteed nothing and may use
     * everything. What the runtime itself maps and allocates belongs to a tenant like that too.
     *
     * @throws UnsupportedOperationException if this is itself a tenant
     */
    Tenant tenant(String name);

    /**
     * Changes the budget of a tier, and returns once the tier is within it. That of HBM is for each device.
     *
     * @throws TierMemException if guarantees, allocations, reservations or pins need more; the budget is then as it was
     */
    void resize(Tier tier, long bytes);

    /** Returns a snapshot of the counters. */
    Stats stats();

    /**
     * Closes every tenant, cache, allocator, reservation, plan and region, and logs how many leases are still open;
     * with {@code -Dtiermem.traceLeases=true}, also where each was taken. Closing twice does nothing.
     */
    @Override
    void close();
}
