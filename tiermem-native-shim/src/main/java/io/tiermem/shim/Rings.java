package io.tiermem.shim;

import io.tiermem.api.TierMemException;
import java.lang.foreign.MemorySegment;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.jspecify.annotations.Nullable;

/**
 * The rings of a runtime's mapped files, or of a folder. A job borrows one for a batch, so there are as many as jobs
 * have needed at once. Once the host has refused a ring, as containers often do, no more are asked for.
 */
final class Rings {
    static final String IO_URING = "io_uring";

    private final Fallbacks fallbacks;
    private final Deque<Ring> idle = new ConcurrentLinkedDeque<>();
    private volatile boolean usable = true;

    Rings(Fallbacks fallbacks) {
        this.fallbacks = fallbacks;
    }

    boolean usable() {
        return usable;
    }

    /** Reads as {@link Ring#read} does. Without a ring, every result is 0. */
    int[] read(int file, long[] offsets, List<MemorySegment> targets) {
        Ring ring = borrow();
        if (ring == null) {
            return new int[offsets.length];
        }
        int[] results = ring.read(file, offsets, targets);
        idle.addFirst(ring);
        if (!usable) {
            close();
        }
        return results;
    }

    private @Nullable Ring borrow() {
        Ring ring = idle.pollFirst();
        try {
            return ring == null && usable ? Ring.open() : ring;
        } catch (TierMemException e) {
            close();
            fallbacks.note(
                    IO_URING,
                    "No io_uring, so threads read small slices and blocks, which takes more CPU: " + e.getMessage());
            return null;
        }
    }

    /** A ring that is lent closes when it comes back. */
    void close() {
        usable = false;
        for (Ring ring; (ring = idle.pollFirst()) != null; ) {
            ring.close();
        }
    }
}
