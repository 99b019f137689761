package io.tiermem.core.allocator;

import io.tiermem.api.Tier;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.SharedPages;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** Where an allocator gets its memory: whole pages of zeros that belong to one tenant. */
public interface Chunks {
    long pageSize();

    SharedPages pages();

    /** Throws unless memory can prefer this tier. */
    void requirePreferable(Tier tier);

    /** Makes a writable region, and returns all of it. The name is for messages. */
    PageRange allocate(String name, long byteSize, Tier preferred);

    /**
     * Makes a writable region that is resident and pinned until it is freed, and returns all of it for writing. {@link
     * PageRange#view} reaches its bytes.
     */
    PageRange allocatePinned(String name, long byteSize, Tier preferred);

    /**
     * Unpins a pinned region that holds only zeros. It then counts against no limit, and its pages stay in their frames
     * only until something else needs those.
     */
    void park(PageRange range);

    /** Pins a parked region again. If it returns false or throws, it has freed the region instead. */
    boolean unpark(PageRange range);

    /** Runs a job on another thread, some time. The caller must hold a pinned region. */
    void submit(Runnable job);

    /**
     * Zeroes a range that is for overwriting, and has no guard and no lease. Leases on its neighbours may stay open.
     */
    void zero(PageRange range);

    /**
     * Works on the bytes of a range that has no guard, under a pin on the host. It waits for that up to some time, or the
     * runtime's timeout if that is less.
     */
    void use(PageRange range, long mostNanos, Consumer<MemorySegment> work);

    /**
     * Frees a range that {@link #allocate} or {@link #allocatePinned} returned. A second call does nothing. Pages under
     * a lease stay until it closes.
     *
     * @param wait whether to wait until its frames and scratch space are back
     */
    void free(PageRange range, boolean wait);
}
