package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A granted lease: the right to remove some pins, once. */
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

    private PageRange range(int index) {
        if (closed) {
            throw new IllegalStateException("The lease is closed");
        }
        return ranges.get(index);
    }

    final PageRange hostRange(int index) {
        if (leases.side != Page.HOST) {
            throw new UnsupportedOperationException("The host cannot touch a device's memory; use the lease's address");
        }
        return range(index);
    }

    @Override
    public MemorySegment segment(int index) {
        return hostRange(index).segment();
    }

    @Override
    public final long address(int index) {
        return range(index).address(leases.side);
    }

    @Override
    public void close() {
        var _ = release();
    }

    /** Removes the pins, and returns whether they were still there. */
    final boolean release() {
        if (!CLOSED.compareAndSet(this, false, true)) {
            return false;
        }
        leases.unpin(ranges);
        if (onClose != null) {
            onClose.run();
        }
        return true;
    }
}
