package io.tiermem.shim;

import java.lang.foreign.MemorySegment;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.slf4j.LoggerFactory;

/**
 * The rings of a runtime's mapped files, or of a folder. A job borrows one for a batch, so there are as many as jobs
 * have needed at once. Once the host has refused a ring, as containers often do, no more are asked for.
 */
final class Rings {
    private final Deque<Ring> idle = new ConcurrentLinkedDeque<>();
    private volatile boolean usable = true;

    boolean usable() {
        return usable;
    }

    /** Reads as {@link Ring#read} does. Without a ring, every result is 0. */
    int[] read(int file, long[] offsets, List<MemorySegment> targets) {
        Ring ring = idle.pollFirst();
        if (ring == null && usable) {
            ring = Ring.open();
        }
        if (ring == null) {
            refused();
            return new int[offsets.length];
        }
        int[] results = ring.read(file, offsets, targets);
        idle.addFirst(ring);
        if (!usable) {
            close();
        }
        return results;
    }

    private synchronized void refused() {
        if (usable) {
            close();
            LoggerFactory.getLogger("io.tiermem")
                    .info(
                            "No io_uring, so small slices and blocks are read by threads, which takes more CPU; allow it in the"
                                    + " container's seccomp profile and in kernel.io_uring_disabled");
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
