package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A granted lease: the right to remove some pins, once. Its segments of writable memory are not checked. */
class PinLease implements Lease {
    private static final VarHandle CLOSED;

    static {
        try {
            CLOSED = MethodHandles.lookup().findVarHandle(PinLease.class, "closed", boolean.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    final List<PageRange> ranges;
    private final Leases leases;
    /** Tells a plan that the step is over. */
    private final @Nullable Runnable onClose;

    private volatile boolean closed;

    PinLease(Leases leases, List<PageRange> ranges, @Nullable Runnable onClose) {
        this.leases = leases;
        this.ranges = ranges;
        this.onClose = onClose;
    }

    final boolean closed() {
        return closed;
    }

    final void requireOpen() {
        if (closed) {
            throw new IllegalStateException("The lease is closed");
        }
    }

    @Override
    public final MemorySegment segment(int index) {
        if (leases.side != Page.HOST) {
            throw new UnsupportedOperationException("The host cannot touch a device's memory; use the lease's address");
        }
        requireOpen();
        PageRange range = ranges.get(index);
        return range.region.writable() ? view(range) : range.segment();
    }

    /** Returns the bytes of one of its ranges of writable memory. */
    MemorySegment view(PageRange range) {
        return range.view(Arena.global());
    }

    @Override
    public final long address(int index) {
        requireOpen();
        return ranges.get(index).address(leases.side);
    }

    @Override
    public void close() {
        if (CLOSED.compareAndSet(this, false, true)) {
            release();
        }
    }

    /** Closes an open lease that no other thread can be closing. */
    final void closeAlone() {
        CLOSED.setRelease(this, true);
        release();
    }

    private void release() {
        leases.unpin(ranges);
        if (onClose != null) {
            onClose.run();
        }
        Guards.exit(ranges);
    }
}
