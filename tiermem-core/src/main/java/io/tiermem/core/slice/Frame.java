package io.tiermem.core.slice;

import io.tiermem.core.block.Block;
import io.tiermem.core.block.Load;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.slice.policy.Usage;
import org.jspecify.annotations.Nullable;

/** The part of a slab that holds one slice. When another slice takes that memory, it gets a new frame. */
final class Frame extends Block<SliceKey> {
    final SliceKey slice;
    final Usage usage;

    /** Where it starts in the {@link Slabs}. */
    final long position;

    final PageRange memory;

    /** Its place in the list of its size class, or -1 once it has left the table. */
    int index = -1;

    /** Whether a hint is keeping it for a lease that has not come yet. */
    boolean hinted;

    long hintedAt;

    /** Whether it was read for a single pass and has not been used since. */
    boolean passing;

    /** The load that is filling it or has filled it. It is null while the frame does not hold the slice. */
    @Nullable
    Load load;

    Frame(SliceKey slice, Usage usage, long position, PageRange memory) {
        this.slice = slice;
        this.usage = usage;
        this.position = position;
        this.memory = memory;
    }

    long end() {
        return position + memory.byteSize();
    }
}
