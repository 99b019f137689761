package io.tiermem.arrow;

import io.tiermem.api.Allocator;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.RootAllocator;

/**
 * Makes Arrow allocators whose buffers count against the budget of a runtime or a tenant.
 *
 * {@snippet :
 * try (Allocator allocator = memory.allocator("arrow");
 *         BufferAllocator root = ArrowAllocators.create(allocator);
 *         var vector = new IntVector("ids", root)) {
 *     vector.setSafe(0, 42);
 * }
 * }
 *
 * <p>Arrow reaches memory by its address, so a buffer is pinned until it is released, and nothing checks its use after
 * the {@link Allocator} has closed: that can crash the JVM. Close Arrow's allocator first. {@link IdleVectors} lets
 * vectors spill while they are not in use.
 */
public final class ArrowAllocators {
    private ArrowAllocators() {}

    /** Makes a root allocator that prefers DRAM. See {@link #create(Allocator, Tier)}. */
    public static BufferAllocator create(Allocator allocator) {
        return create(allocator, Tier.DRAM);
    }

    /**
     * Makes a root allocator. It and its children throw {@link OutOfMemoryException} for a buffer that cannot be pinned.
     * Closing it reports Arrow's leaks, and leaves {@code allocator} open.
     *
     * @param preferred {@link Tier#DRAM} or {@link Tier#CXL}: where buffers go while there is room
     * @throws TierMemException if memory cannot prefer that tier
     */
    public static BufferAllocator create(Allocator allocator, Tier preferred) {
        allocator.arena(preferred).close(); // Fails now, and not at the first buffer.
        var config = RootAllocator.configBuilder()
                .allocationManagerFactory(new PinnedAllocations(allocator, preferred))
                .roundingPolicy(PinnedAllocations::rounded)
                .build();
        return new RootAllocator(config) {
            @Override
            public synchronized void close() {
                super.close();
                allocator.trim(); // Unpins the pages that were kept for the next buffers.
            }
        };
    }
}
