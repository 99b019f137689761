package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.core.budget.LeaseCounts;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Objects;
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

    private final Leases leases;

    /** The counts that have it as open, or null if the runtime holds it for itself. */
    private final @Nullable LeaseCounts counts;

    /** Empty in the commonest lease, on one range in one page, which keeps those two instead to be quick. */
    private final List<PageRange> ranges;

    private final @Nullable PageRange onlyRange;
    private final @Nullable Page onlyPage;

    /** Tells a plan that the step is over, and forgets a traced lease's stack. */
    private final @Nullable Runnable onClose;

    private volatile boolean closed;

    PinLease(Leases leases, @Nullable LeaseCounts counts, List<PageRange> ranges, @Nullable Runnable onClose) {
        this.leases = leases;
        this.counts = counts;
        this.ranges = ranges;
        this.onClose = onClose;
        onlyRange = null;
        onlyPage = null;
    }

    PinLease(Leases leases, @Nullable LeaseCounts counts, PageRange onlyRange, Page onlyPage) {
        this.leases = leases;
        this.counts = counts;
        this.onlyRange = onlyRange;
        this.onlyPage = onlyPage;
        ranges = List.of();
        onClose = null;
    }

    final PageRange range(int index) {
        if (onlyRange == null) {
            return ranges.get(index);
        }
        Objects.checkIndex(index, 1);
        return onlyRange;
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
        PageRange range = range(index);
        return range.region.writable() ? view(range) : range.segment();
    }

    /** Returns the bytes of one of its ranges of writable memory. */
    MemorySegment view(PageRange range) {
        return range.view(Arena.global());
    }

    @Override
    public final long address(int index) {
        requireOpen();
        return range(index).address(leases.side);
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
        if (counts != null) {
            counts.add(0, -1);
        }
        if (onlyRange != null && onlyPage != null) {
            leases.pagers.unpin(onlyRange, onlyPage);
            Guards.exit(onlyRange);
            return;
        }
        leases.pagers.unpin(leases.side, ranges);
        if (onClose != null) {
            onClose.run();
        }
        Guards.exit(ranges);
    }
}
