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
import org.jspecify.annotations.Nullable;

/**
 * A checked lease on the host's writable memory. Its segments have an arena that closes before the pins go.
 *
 * <p>The first call decides who may use it. After {@link #confine} that is one thread, which needs no lock, and the arena
 * is confined. After {@link #segment} or {@link #close} it is any thread, under the lease's monitor, and the arena is
 * shared.
 */
final class WritableLease extends PinLease {
    private static final Object ANY_THREAD = new Object();
    private static final VarHandle USER;

    static {
        try {
            USER = MethodHandles.lookup().findVarHandle(WritableLease.class, "user", Object.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    /** A thread or {@link #ANY_THREAD}. It is set once. */
    private volatile @Nullable Object user;

    /** Made with the first segment, as closing a shared one is slow. */
    private @Nullable Arena arena;

    WritableLease(Leases leases, @Nullable LeaseCounts counts, List<PageRange> ranges, @Nullable Runnable onClose) {
        super(leases, counts, ranges, onClose);
    }

    WritableLease(Leases leases, @Nullable LeaseCounts counts, PageRange onlyRange, Page onlyPage) {
        super(leases, counts, onlyRange, onlyPage);
    }

    /** Returns the user, which is the one proposed if there was none. */
    private Object decideUser(Object proposed) {
        Object seen = user;
        if (seen == null) {
            seen = (Object) USER.compareAndExchange(this, (Object) null, proposed);
        }
        return seen == null ? proposed : seen;
    }

    @Override
    public Lease confine() {
        requireOpen();
        if (!(decideUser(Thread.currentThread()) instanceof Thread owner)) {
            throw new IllegalStateException(
                    "The lease has already given out a segment that any thread may use; call confine() before that");
        }
        requireCurrent(owner);
        return this;
    }

    @Override
    @SuppressWarnings("MustBeClosedChecker") // close() closes it.
    MemorySegment view(PageRange range) {
        if (decideUser(ANY_THREAD) instanceof Thread owner) {
            requireCurrent(owner);
            if (arena == null) {
                arena = Arena.ofConfined();
            }
            return range.view(arena);
        }
        synchronized (this) {
            requireOpen();
            if (arena == null) {
                arena = Arena.ofShared();
            }
            return range.view(arena);
        }
    }

    @Override
    public void close() {
        if (closed()) {
            return;
        }
        if (!(decideUser(ANY_THREAD) instanceof Thread owner)) {
            synchronized (this) {
                closeArena();
                super.close();
            }
        } else if (owner.equals(Thread.currentThread())) {
            closeArena();
            closeAlone();
        } else if (owner.isAlive()) {
            throw wrongThread(owner);
        } else {
            super.close(); // The arena stays open, but no thread is left that could use its segments.
        }
    }

    private void closeArena() {
        if (arena != null) {
            arena.close(); // This throws, changing nothing, while a native call holds one of its segments.
            arena = null;
        }
    }

    private void requireCurrent(Thread owner) {
        if (!owner.equals(Thread.currentThread())) {
            throw wrongThread(owner);
        }
    }

    private WrongThreadException wrongThread(Thread owner) {
        return new WrongThreadException("The lease on " + range(0) + " is confined to " + owner
                + ", and is still open; use and close it there, or leave out confine() to share it between threads");
    }
}
