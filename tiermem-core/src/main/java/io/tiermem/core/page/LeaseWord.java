package io.tiermem.core.page;

import io.tiermem.core.policy.Entry;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;

/**
 * The one word of a page that leases change without the runtime's lock: counts of read and write pins, and two gates.
 *
 * <p>While the gate for its kind of access is open, {@link #tryPin} pins with one CAS. Only the holder of the lock
 * moves the gates, and {@link #tryShut} succeeds only with no pins. A page is therefore never both pinned and leaving.
 * The holder of the lock may also pin behind shut gates, to claim a page that is on its way in.
 */
public class LeaseWord extends Entry {
    private static final long READABLE = 1L << 63;
    private static final long WRITABLE = 1L << 62;
    private static final long WRITER = 1L << 32;
    private static final long PINS = WRITABLE - 1;
    private static final long WRITERS = PINS & -WRITER;
    private static final VarHandle WORD;

    static {
        try {
            WORD = MethodHandles.lookup().findVarHandle(LeaseWord.class, "word", long.class);
        } catch (ReflectiveOperationException e) {
            throw new ExceptionInInitializerError(e);
        }
    }

    private volatile long word;

    public final boolean tryPin(boolean write) {
        long gate = write ? WRITABLE : READABLE;
        for (long seen = word; (seen & gate) != 0; seen = word) {
            if (WORD.compareAndSet(this, seen, seen + unit(write))) {
                return true;
            }
        }
        return false;
    }

    /** Pins whatever the gates say. Needs the lock. */
    public final void pin(boolean write) {
        var _ = (long) WORD.getAndAdd(this, unit(write));
    }

    public final void unpin(boolean write) {
        var _ = (long) WORD.getAndAdd(this, -unit(write));
    }

    private static long unit(boolean write) {
        return write ? WRITER : 1;
    }

    public final boolean pinned() {
        return (word & PINS) != 0;
    }

    final boolean writePinned() {
        return (word & WRITERS) != 0;
    }

    /** Sets the gates, leaving any pins. Needs the lock. */
    final void gates(boolean readable, boolean writable) {
        long gates = (readable ? READABLE : 0) | (writable ? WRITABLE : 0);
        long seen;
        do {
            seen = word;
        } while ((seen & ~PINS) != gates && !WORD.compareAndSet(this, seen, (seen & PINS) | gates));
    }

    /** Shuts both gates if nothing is pinned. Needs the lock. */
    final boolean tryShut() {
        return tryShut(READABLE | WRITABLE, PINS);
    }

    /** Shuts the write gate if no write is pinned. Needs the lock. */
    final boolean tryShutWrites() {
        return tryShut(WRITABLE, WRITERS);
    }

    private boolean tryShut(long gates, long unless) {
        for (long seen = word; (seen & unless) == 0; seen = word) {
            if (WORD.compareAndSet(this, seen, seen & ~gates)) {
                return true;
            }
        }
        return false;
    }
}
