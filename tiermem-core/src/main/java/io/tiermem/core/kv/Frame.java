package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Slice;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The memory of one block. It is free (no references, no key), private to a sequence or a load (no key), or cached
 * (a key). Its bytes never change while it is cached or shared, and it is reused only once it has no references.
 */
final class Frame {
    /** Whose bytes it holds, apart from a tenant's tag. */
    enum Stain {
        NONE,
        UNKNOWN
    }

    final Slice slab;
    private final long offset;
    private final long byteSize;

    /** How many sequences, leases and transfers hold it. */
    int references;

    /** How many of those are sequences. */
    int sequences;

    /** How many of those are leases that write. */
    int writers;

    /** Whether a sequence that has it in private has leased it for writing. */
    boolean written;

    @Nullable
    BlockKey key;

    /** Its position in its chain, while it is cached. */
    int depth;

    /** A tenant's tag or a {@link Stain}. */
    Object lastOwner = Stain.NONE;

    /** The connection to the pool on which its block was last known to be there, or -1. */
    int pooledOn;

    Frame(Slice slab, long offset, long byteSize) {
        this.slab = slab;
        this.offset = offset;
        this.byteSize = byteSize;
    }

    /** Returns all of it, padding included. */
    Slice range(Access access) {
        return new Slice(slab.area, offset, byteSize, access);
    }

    /** Returns its bytes, for a caller that has leased them on the host. */
    MemorySegment bytes() {
        return range(Access.WRITE).view(Arena.global());
    }
}
