package io.tiermem.cli.selftest;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.shim.HostLimits;

/**
 * How large the measurements are.
 *
 * @param room the bytes of each side's memory in which to time the driver's calls
 * @param layerBytes the size of a layer of the model, or 0 if no model fits
 * @param rounds how often to repeat what is timed
 */
record Scale(long room, long layerBytes, int rounds) {
    /** For the test double, whose speed means nothing. */
    static final Scale SMALLEST = new Scale(32L << 20, PAGE_SIZE, 1);

    private static final long MOST_ROOM = 1L << 30;
    private static final long LARGEST_LAYER = 64L << 20;

    static Scale ofThisHost(long freeHbm) {
        HostLimits limits = HostLimits.system();
        long available = limits.memInfo("MemAvailable");
        return of(freeHbm, Math.min(limits.usableMemory(), available > 0 ? available : Long.MAX_VALUE));
    }

    /** The model takes a quarter of the DRAM, as the runtime gets more than its size and its file may be in memory too. */
    static Scale of(long freeHbm, long freeDram) {
        long room = Math.min(MOST_ROOM, Math.min(freeHbm, freeDram) / 4);
        long layer = Math.min(freeHbm / 2 / Schedule.LAYERS_IN_BUDGET, freeDram / 4 / Schedule.LAYERS);
        return new Scale(
                Math.max(2 * PAGE_SIZE, Long.highestOneBit(room)),
                Math.min(LARGEST_LAYER, layer) / PAGE_SIZE * PAGE_SIZE,
                21);
    }
}
