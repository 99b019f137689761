package io.tiermem.api;

import java.util.List;

/**
 * A GPU, as the runtime or the tenant that gave it sees it. Its leases give {@linkplain Lease#address device addresses}
 * in the GPU's primary context, which are the same for every lease on a range, except for those of a {@link #stream} or
 * a {@link #sliceCache}.
 *
 * {@snippet :
 * try (Lease lease = memory.devices().getFirst().lease(List.of(weights, output.forWrite()))) {
 *     launch(kernel, lease.address(0), lease.address(1));
 *     synchronize();
 * }
 * }
 *
 * <p>The runtime cannot see kernels: close a lease only after the work that uses it has finished.
 */
public interface Device extends Side {
    /** Returns its number in CUDA. */
    int ordinal();

    /** Returns its model name. */
    String name();

    /**
     * Declares a loop of steps as {@link #plan} does, but an address holds only during its lease. A fixed set stays in
     * HBM, and the rest streams through a window that is mapped once, so this is the fast way to run a model that does
     * not fit. Ranges of writable memory keep their stable addresses.
     *
     * <p>A range stays or streams whole, so give each tensor its own. It is aligned as in its file, up to 4 KiB.
     *
     * @throws TierMemException if a step cannot fit; the message gives the smallest budget that works
     */
    Plan stream(List<? extends List<? extends Range>> steps);

    /**
     * Makes a cache of slices in this device's HBM, over one in the owner's DRAM and CXL, over the drive. Its leases
     * give device addresses, and no segments.
     */
    SliceCache sliceCache();

    /** Returns the owner's counters, in which the size of {@link Tier#HBM} is that of this device alone. */
    Stats stats();
}
