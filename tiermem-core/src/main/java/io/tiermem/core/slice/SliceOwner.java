package io.tiermem.core.slice;

import io.tiermem.api.SliceCache;
import io.tiermem.core.page.DeviceCopies.Copy;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.Urgency;
import java.util.List;
import java.util.function.LongConsumer;

/** What a slice cache needs from its owner, the runtime or a tenant, on one side. */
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

    /**
     * Returns a transfer that fills pinned parts of slabs, and whose result is the bytes moved. A source may reach past
     * the end of its file. On the host, all the copies are from one file.
     */
    Transfer<Long> transfer(List<Copy> copies, Urgency urgency, Transfer.Ending<Long> ending);

    /** Returns the number of the side on which the cache lies. */
    int side();

    /** Returns whether the host holds some bytes of a file as pages, so that a second copy there would be waste. */
    boolean pagedIn(PageRange range);

    /** Adds to the time that the owner's leases have waited. */
    void countStall(long nanos);

    void closed(SliceCache cache);
}
