package io.tiermem.api;

import java.util.List;

/**
 * A cache of read-only slices of mapped files, for data that is used in pieces which are not pages: experts, or the
 * rows of a table. It reads and keeps just the bytes of each slice, in memory from its owner's DRAM and CXL budget. One
 * from {@link Device#sliceCache} keeps them in HBM too, and its leases give device addresses.
 *
 * {@snippet :
 * try (SliceLease lease = cache.lease(chosenExperts)) {
 *     for (int i = 0; i < chosenExperts.size(); i++) {
 *         engine.run(lease.segment(i)); // This waits for expert i alone.
 *     }
 * }
 * }
 *
 * <p>A slice is any {@link Range} of a mapped file. It is known by its file, offset and size, so two ranges that merely
 * overlap are cached apart. Its address holds only during a lease.
 */
public interface SliceCache extends AutoCloseable {
    /**
     * Takes memory for all the slices or for none, and starts to read the missing ones, in the order given. It does not
     * wait for those reads. The cache learns from the order of leases, so lease together what is used together.
     *
     * @throws TierMemException if the slices cannot fit, or memory is not free in time
     * @throws IllegalArgumentException if a range is not part of a file that this cache's owner has mapped
     * @throws IllegalStateException if the cache or a range's region is closed
     */
    SliceLease lease(List<? extends Range> slices);

    /**
     * Leases slices for a pass that will not be repeated soon, such as a long prompt. It does not count as a use, and
     * what it reads is the first to be replaced, so the pass does not flush the cache. See {@link #lease}.
     */
    SliceLease leaseOnce(List<? extends Range> slices);

    /** Hints that some slices will be leased soon. A hint never waits and never fails; it may be dropped. */
    void prefetch(List<? extends Range> slices);

    /** Returns the smallest budget in which these slices can be leased together. */
    long footprint(List<? extends Range> slices);

    /** Returns a snapshot of this cache's counters. */
    SliceStats stats();

    /** Frees the memory. Open leases keep the slices that have arrived. Closing twice does nothing. */
    @Override
    void close();
}
