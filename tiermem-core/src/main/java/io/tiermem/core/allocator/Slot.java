package io.tiermem.core.allocator;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import org.jspecify.annotations.Nullable;

/**
 * A run of a chunk, from when a {@link Heap} hands it out until it is given back. It may serve many buffers in turn.
 */
final class Slot {
    /** What {@link #asked} holds while no open buffer has the slot. */
    static final long IDLE = -1;

    final Chunk chunk;
    final long offset;
    final long length;
    /** Whether it may hold anything but zeros. */
    boolean dirty;

    /**
     * The buffer whose bytes are in it, or are about to be. It is set before a page is pinned to write them, so whoever
     * has seen the page without pins sees it too.
     */
    @Nullable
    Buffer occupant;

    // The rest belongs to the shard that took it.
    long asked = IDLE;
    int index;
    long epoch;

    @Nullable
    Slot next;

    Slot(Chunk chunk, long offset, long length, boolean dirty) {
        this.chunk = chunk;
        this.offset = offset;
        this.length = length;
        this.dirty = dirty;
    }

    /** Returns its first bytes, without a guard. */
    PageRange range(long byteSize, Access access) {
        return new PageRange(chunk.range.region, offset, byteSize, access);
    }
}
