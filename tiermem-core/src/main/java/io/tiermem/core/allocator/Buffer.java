package io.tiermem.core.allocator;

import io.tiermem.api.Region;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Guard;
import io.tiermem.core.page.PageRange;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * One use of a slot. The object is never reused, so a stale handle cannot reach the slot's next owner. What an earlier
 * owner left is zeroed before the first lease, which keeps allocation from touching memory that may be on disk.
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

    /** The number of leases, and {@link #CLOSED}. */
    private volatile int state;

    private volatile boolean zeroed;

    Buffer(Shard shard, Slot slot, long byteSize) {
        super(slot.chunk.range.region, slot.offset, byteSize, Access.READ);
        this.shard = shard;
        this.slot = slot;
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
        if (!zeroed) {
            try {
                zero();
            } catch (RuntimeException | Error e) {
                exit(write);
                throw e;
            }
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

    private void zero() {
        synchronized (slot) {
            if (!zeroed && slot.dirty && byteSize() > 0) {
                shard.heap.source.zero(slot.range(byteSize(), Access.OVERWRITE));
            }
            slot.dirty = true;
            zeroed = true;
        }
    }

    @Override
    public void exit(boolean write) {
        if ((int) STATE.getAndAdd(this, -1) == CLOSED + 1) {
            shard.free(slot, false);
        }
    }

    @Override
    public void close() {
        if (STATE.compareAndSet(this, 0, CLOSED)) {
            shard.free(slot, true);
        } else if (hold(CLOSED)) {
            shard.retire(slot);
            exit(false);
        }
    }
}
