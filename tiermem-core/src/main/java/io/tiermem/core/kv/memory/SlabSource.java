package io.tiermem.core.kv.memory;

import io.tiermem.core.page.PageRange;
import org.jspecify.annotations.Nullable;

/** Lends a cache memory. Both methods make system calls, so call them without the cache's lock. */
public interface SlabSource {
    /** Makes a writable region whose home is in DRAM and CXL, or returns null if the budget has no room for it. */
    @Nullable
    PageRange borrow(long byteSize);

    /** Frees a slab. Pages under a lease stay until it closes. */
    void giveBack(PageRange slab);
}
