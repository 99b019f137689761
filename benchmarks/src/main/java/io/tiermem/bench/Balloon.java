package io.tiermem.bench;

import io.tiermem.api.Sizes;
import io.tiermem.shim.HostLimits;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;

/** Holds memory in this process so that only a given amount is left for its children and the page cache. */
final class Balloon implements AutoCloseable {
    /** What a budget leaves free beside the process's own memory, for its files and the kernel. */
    static final long SLACK = 128 << 20;

    private static final long STEP = 64 << 20;

    @SuppressWarnings("MustBeClosedChecker") // close() closes it.
    private final Arena arena = Arena.ofConfined();

    /** What was left once it was full. */
    final long left;

    Balloon(long leave) throws IOException {
        // If memory runs out after all, the kernel should end this process and no other.
        Files.writeString(Path.of("/proc/self/oom_score_adj"), "1000");
        boolean swaps = HostLimits.system().memInfo("SwapTotal") > 0;
        while (available() > leave + STEP / 2) {
            MemorySegment more = arena.allocate(STEP);
            if (swaps && Kernel.call("mlock", more.address(), STEP) != 0) {
                arena.close();
                throw new IOException("the balloon would be swapped out; raise ulimit -l, or use a host without swap");
            }
        }
        left = available();
        Bench.say("The balloon leaves " + Sizes.format(left));
    }

    /** Returns the memory that a new process could get, within a container's limit. */
    static long available() throws IOException {
        HostLimits host = HostLimits.system();
        return Math.min(host.memInfo("MemAvailable"), host.usableMemory() - Kernel.memory("VmRSS"));
    }

    @Override
    public void close() {
        arena.close();
    }
}
