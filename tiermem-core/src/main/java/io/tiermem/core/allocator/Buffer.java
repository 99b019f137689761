package io.tiermem.core.allocator;

import io.tiermem.api.Region;
import io.tiermem.api.TierMemException;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Guard;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.SharedPages;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import org.jspecify.annotations.Nullable;

/**
 * One use of a slot. The object is never reused, so a stale handle cannot reach the slot's next owner.
 *
 * <p>Its address never changes, but its bytes are put there only for a lease: zeros for the first, which keeps allocation
 * from touching memory that may be on disk, and its {@link Copies copy} after the {@link Packer} has taken them away.
 * The slot's monitor guards those moves. A lease counts itself and then looks at {@link #inPlace} and {@link #loss},
 * while whoever changes those looks at the count afterwards, so one of the two always sees the other.
 */
final class Buffer extends PageRange implements Region, Guard {
    private static final int CLOSED = Integer.MIN_VALUE;
    private static final VarHandle STATE;

    static {
        try {
            STATE = MethodHandles.lookup().findVarHandle(Buffer.class, "state", int.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    private final Shard shard;
    private final Slot slot;
    private final Packer packer;

    /** The number of leases, and {@link #CLOSED}. */
    private volatile int state;

    /** Whether its bytes are at its address. */
    private volatile boolean inPlace;

    /** The same bytes elsewhere, from when it is packed until it is written. */
    private volatile Copies.@Nullable Copy copy;

    /** Why its bytes are gone, once its page has been given to other buffers. */
    private volatile @Nullable TierMemException loss;

    Buffer(Shard shard, Slot slot, Packer packer, long byteSize) {
        super(slot.chunk.range.region, slot.offset, byteSize, Access.READ);
        this.shard = shard;
        this.slot = slot;
        this.packer = packer;
    }

    @Override
    public Guard guard() {
        return this;
    }

    @Override
    public void enter(boolean write) {
        shard.heap.requireOpen();
        if (!hold(0)) {
            throw new IllegalStateException("The buffer " + this + " is closed");
        }
        try {
            requireNotLost();
            if (mayBePacked() && away()) {
                packer.noteMiss(slot);
            }
            if (!inPlace || (write && copy != null)) {
                putInPlace(write);
            }
        } catch (RuntimeException | Error e) {
            exit(write);
            throw e;
        }
    }

    /** Counts a lease and sets some flags, unless it is closed. */
    private boolean hold(int flags) {
        for (int seen; (seen = state) >= 0; ) {
            if (STATE.compareAndSet(this, seen, (seen + 1) | flags)) {
                return true;
            }
        }
        return false;
    }

    private void requireNotLost() {
        TierMemException cause = loss;
        if (cause != null) {
            throw new TierMemException(
                    cause.reason(),
                    "The buffer " + this + " has lost its bytes; close it and allocate another. " + cause.getMessage(),
                    cause);
        }
    }

    /** A page that cannot spill gains nothing by packing, and the copies would take more of the budget. */
    private boolean mayBePacked() {
        return byteSize() <= packer.mostPerPage && !region.claimsFrames();
    }

    /** Returns whether its first or last page, which it may share, is away from the host's memory. */
    private boolean away() {
        return firstPage < endPage && (SharedPages.away(region, firstPage) || SharedPages.away(region, endPage - 1));
    }

    private void putInPlace(boolean write) {
        synchronized (slot) {
            Copies.Copy source = copy;
            if (!inPlace && byteSize() > 0) {
                fill(source);
            }
            inPlace = true;
            if (source != null && (write || source.inThinChunk())) {
                copy = null;
                source.free();
            }
        }
    }

    private void fill(Copies.@Nullable Copy source) {
        if (slot.chunk.shared && away()) {
            shard.heap.salvage.makeUsable(slot, byteSize());
        }
        slot.occupant = this;
        if (source != null) {
            source.restoreTo(slot.range(byteSize(), Access.WRITE));
            shard.heap.noteChanged(slot);
        } else if (slot.dirty) {
            shard.heap.source.zero(slot.range(byteSize(), Access.OVERWRITE));
        }
        slot.dirty = true;
    }

    /** Moves its bytes to a copy, so that its pages can be forgotten. It does nothing under a lease. */
    void pack(Copies copies) {
        if (!STATE.compareAndSet(this, 0, 1)) {
            return;
        }
        try {
            synchronized (slot) {
                if (inPlace) {
                    tryPack(copies);
                }
            }
        } finally {
            exit(false);
        }
    }

    private void tryPack(Copies copies) {
        inPlace = false;
        boolean packed = false;
        try {
            if (state == 1 && loss == null) {
                if (copy == null) {
                    copy = copies.add(slot.range(byteSize(), Access.READ));
                }
                slot.occupant = null;
                packed = true;
            }
        } finally {
            inPlace = !packed;
        }
    }

    /**
     * Notes that a page of it is lost, and returns whether that page may now be given to others: no lease that is on its
     * way could take the new bytes for this buffer's.
     */
    boolean lose(TierMemException why) {
        if (inPlace) {
            loss = why;
        }
        return (state & ~CLOSED) == 0 && (loss != null || !inPlace);
    }

    @Override
    public void exit(boolean write) {
        if ((int) STATE.getAndAdd(this, -1) == CLOSED + 1) {
            free(false);
        }
    }

    @Override
    public void close() {
        if (STATE.compareAndSet(this, 0, CLOSED)) {
            free(true);
        } else if (hold(CLOSED)) {
            shard.retire(slot);
            exit(false);
        }
    }

    private void free(boolean wait) {
        slot.occupant = null;
        Copies.Copy unneeded = copy;
        if (unneeded != null) {
            unneeded.free();
        }
        shard.free(slot, wait);
    }
}
