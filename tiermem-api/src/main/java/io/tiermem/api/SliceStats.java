package io.tiermem.api;

import java.time.Duration;

/** The counters of a {@link SliceCache} at one moment. Totals run from when it was made. */
public interface SliceStats {
    /** Returns how many slices were in memory when a lease asked for them. */
    long hits();

    /** Returns how many slices were not, including those that a hint or another lease had begun to read. */
    long misses();

    /** Returns the bytes read from files, with the padding that whole sectors add; on a device, the bytes brought to it. */
    long bytesRead();

    /** Returns the bytes of memory that cached slices take. */
    long bytesCached();

    /** Returns the time that leases have waited for reads, summed over threads. */
    Duration stalled();
}
