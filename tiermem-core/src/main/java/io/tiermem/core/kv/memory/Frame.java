package io.tiermem.core.kv.memory;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.block.Block;
import io.tiermem.core.kv.policy.Policy;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * The memory of one KV block. It is free (no references, no key), private to a sequence or a load (no key), or cached
 * (a key). Its bytes never change while it is cached or shared.
 */
public final class Frame extends Block<BlockKey> {
    /** What a frame holds if it is not a known tenant's bytes: only zeros, or bytes that may be anyone's. */
    enum Stain {
        NONE,
        UNKNOWN
    }

    final PageRange slab;

    /** Its place in the eviction policy, while it is cached. */
    Policy.@Nullable Ticket ticket;

    int depth;

    /** How many of its references are sequences. */
    int sequences;

    /** A tenant's tag or a {@link Stain}. */
    Object lastOwner = Stain.NONE;

    private final long offset;
    private final long byteSize;

    /** How many of its references are leases that write. */
    private int writers;

    private boolean written;
    private int pooledOn;

    Frame(PageRange slab, long offset, long byteSize) {
        this.slab = slab;
        this.offset = offset;
        this.byteSize = byteSize;
    }

    void reuse() {
        written = false;
        pooledOn = -1;
    }

    /** Returns all of it, padding included. */
    public PageRange range(Access access) {
        return new PageRange(slab.region, offset, byteSize, access);
    }

    /** Returns its bytes, for a caller that has leased them on the host. */
    MemorySegment bytes() {
        return range(Access.WRITE).view(Arena.global());
    }

    /** Returns its position in its chain, while it is cached. */
    public int depth() {
        return depth;
    }

    public boolean inSequence() {
        return sequences > 0;
    }

    /** Returns whether it has been leased for writing, or filled by a copy, since it became a private frame. */
    public boolean written() {
        return written;
    }

    public void setWritten(boolean written) {
        this.written = written;
    }

    public boolean beingWritten() {
        return writers > 0;
    }

    public void beginWrite() {
        writers++;
        written = true;
    }

    public void endWrite() {
        writers--;
    }

    /** Returns the number of the connection to the pool on which its block was last known to be there, or -1. */
    public int pooledOn() {
        return pooledOn;
    }

    public void setPooledOn(int connection) {
        pooledOn = connection;
    }
}
