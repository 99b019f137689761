package io.tiermem.core.slice;

import io.tiermem.core.page.Slice;
import io.tiermem.core.slice.policy.Usage;
import org.jspecify.annotations.Nullable;

/** One slice's stay in a part of a slab. When another slice takes that memory, it gets a new frame. */
final class Frame {
    final Key key;
    final Usage usage;

    /** Where it starts in the {@link Slabs}. */
    final long position;

    final Slice memory;

    /** Its place in the list of its size class, or -1 once it has left the table. */
    int index = -1;

    /** How many leases and hints hold it. Only a frame without any is reused. */
    int holders;

    /** Whether a hint is keeping it for a lease that has not come yet. */
    boolean hinted;

    long hintedAt;

    /** Whether it was read for a single pass and has not been used since. */
    boolean passing;

    /** The read that is filling it or has filled it. It is null while the frame does not hold the slice. */
    @Nullable
    Read read;

    Frame(Key key, Usage usage, long position, Slice memory) {
        this.key = key;
        this.usage = usage;
        this.position = position;
        this.memory = memory;
    }

    long end() {
        return position + memory.byteSize();
    }
}
