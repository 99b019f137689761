package io.tiermem.core.slice;

import io.tiermem.api.SliceCache;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.RegionState;
import java.util.function.LongConsumer;

/** What a slice cache needs from its owner, the runtime or a tenant. */
public interface SliceOwner {
    /**
     * Makes a region that takes no memory until its pages are leased. The cache may write to its pages under a read
     * lease.
     *
     * @param onDiscard hears the index of each page that has lost its bytes; it runs under the runtime's lock
     */
    PageRange newSlab(long byteSize, LongConsumer onDiscard);

    void closeSlab(PageRange slab);

    /**
     * Returns how many pages the cache may pin together. If that is fewer than it needs, the owner first takes idle
     * memory back from allocators and KV caches, and throws if that is not enough.
     */
    long requirePages(long pages);

    /** Returns how many more pages the cache may take without evicting what is in use. */
    long sparePages();

    /** Notes that some pages of a slab hold nothing, so that they are the next to be evicted. */
    void offer(PageRange pages);

    /** Fills a pinned part of a slab from an offset in a file, and returns the bytes read. It runs in a job. */
    long read(RegionState file, long offset, PageRange target);

    /** Adds to the time that the owner's leases have waited. */
    void countStall(long nanos);

    void closed(SliceCache cache);
}
