package io.tiermem.core.slice;

import io.tiermem.api.Range;
import io.tiermem.api.Side;
import io.tiermem.api.SliceCache;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Slice;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** What a slice cache needs from its owner, the runtime or a tenant. */
public interface SliceHost {
    Platform platform();

    /** Returns the owner's side on the host, which pins the pages of slabs. */
    Side side();

    long timeoutNanos();

    /** Returns a range as a part of a file, or throws if it is not one that the owner may lease now. */
    Slice requireFileRange(Range range);

    /**
     * Makes a region that takes no memory until its pages are leased, and whose bytes may be written under any lease.
     *
     * @param onDiscard hears the index of each page that has lost its bytes; it runs under the runtime's lock
     */
    Slice newSlab(long byteSize, LongConsumer onDiscard);

    void closeSlab(Slice slab);

    /** Returns how many pages the owner may hold, less those that have no home but memory. */
    long pageLimit();

    /** Returns how many more pages the cache may take without evicting what is in use. */
    long sparePages();

    /** Notes that some pages of a slab hold nothing, so that they are the next to be evicted. */
    void offer(Slice pages);

    /** Takes some idle memory back from a KV cache, and returns whether there was any. It may wait. */
    boolean shrinkKvCache();

    /** Returns the error for a lease of this many pages, which is more than the limit. */
    TierMemException tooLarge(long pages);

    /**
     * Starts a job that fills a pinned part of a slab from a file, and then reports on the job's thread.
     *
     * @param offset where in the file the target's first byte lies
     */
    void read(Slice file, long offset, Slice target, boolean demand, ReadListener listener);

    /** Hears how a read has ended. */
    interface ReadListener {
        void ended(long bytesRead, @Nullable RuntimeException failure);
    }

    /** Adds to the time that the owner's leases have waited. */
    void stalled(long nanos);

    void closed(SliceCache cache);
}
