package io.tiermem.cli;

import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.shim.HostLimits;

/**
 * The DRAM budget of a GGUF model that was given none. With the runtime's default of half the memory, a model that
 * mmap keeps whole in the page cache would be read from the drive for every token.
 */
final class DefaultBudget {
    /** The JVM and other programs get a quarter of the available memory, and at least this. */
    private static final long LEAST_LEFT = 2L << 30;

    /** Frames are a little larger than the weights in them. */
    private static final int PADDING_SHARE = 32;

    private DefaultBudget() {}

    /** Returns the memory that the host has available, within a container's limit. */
    static long available() {
        HostLimits host = HostLimits.system();
        return Math.min(host.memInfo("MemAvailable"), host.usableMemory());
    }

    /** Returns the budget that the largest model gets on this host. */
    static long most(long available) {
        return Math.max(HostLimits.system().usableMemory() / 2, spare(available));
    }

    private static long spare(long available) {
        return available - Math.max(LEAST_LEFT, available / 4);
    }

    /** Raises the budget as far as a model needs and the available memory allows. */
    static void raise(TieredMemory memory, long modelBytes, long available) {
        long budget = Math.min(modelBytes + modelBytes / PADDING_SHARE, spare(available));
        if (budget > memory.stats().budget(Tier.DRAM)) {
            memory.resize(Tier.DRAM, budget);
        }
    }
}
