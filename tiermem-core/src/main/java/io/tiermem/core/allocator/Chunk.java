package io.tiermem.core.allocator;

import io.tiermem.core.page.PageRange;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * One region of a {@link Heap}, whose monitor guards it. The chunks lie on one line of numbers, with gaps so that their
 * free runs never merge.
 */
final class Chunk {
    final PageRange range;
    /** Its place on that line. */
    final long start;
    /** Whether it may hold more than one slot. */
    final boolean shared;
    /** Its bytes if it is pinned, and otherwise empty. */
    final MemorySegment pinnedBytes;
    /** The slots that are out, by offset. */
    final TreeMap<Long, Slot> slots = new TreeMap<>();

    /** How often the {@link Salvage} has forgotten one of its pages. A failure from before that may be out of date. */
    final AtomicLong timesForgotten = new AtomicLong();

    /** The offset from which all free space holds zeros. */
    long dirtyEnd;

    Chunk(PageRange range, long start, boolean shared, boolean pinned) {
        this.range = range;
        this.start = start;
        this.shared = shared;
        pinnedBytes = pinned ? range.view(Arena.global()) : MemorySegment.NULL;
    }

    long byteSize() {
        return range.byteSize();
    }
}
