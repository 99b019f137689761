package io.tiermem.cli.selftest;

import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.shim.cuda.GpuProbe;

/**
 * The speed of one direction between DRAM and a GPU, in bytes per second.
 *
 * @param leased that of a lease whose pages are all on the other side, from the call to its return
 * @param plain that of one {@code cuMemcpy} of as many pinned bytes
 */
public record Transfer(int gpu, boolean toDevice, double leased, double plain) {
    /** The share of a plain copy's speed that leases aim for. */
    public static final double TARGET = 0.9;

    private static final int ROUNDS = 6;

    /** Returns the share of the plain copy's speed that the lease reached. */
    public double share() {
        return leased / plain;
    }

    /** Takes the best of several rounds, of which the first also makes and pins the frames. */
    static Transfer measure(int gpu, GpuProbe probe, Region region, User from, User to) {
        boolean toDevice = to.probe() != null;
        long size = region.byteSize();
        long leased = Long.MAX_VALUE;
        long plain = Long.MAX_VALUE;
        for (int round = 0; round < ROUNDS; round++) {
            long seed = round + (toDevice ? 0L : ROUNDS);
            try (Lease lease = from.side().lease(region.forOverwrite()).confine()) {
                from.write(lease, size, seed);
            }
            long start = System.nanoTime();
            try (Lease lease = to.side().lease(region).confine()) {
                leased = Math.min(leased, System.nanoTime() - start);
                to.check(lease, size, seed);
            }
            start = System.nanoTime();
            probe.copyPlainly(size, toDevice);
            plain = Math.min(plain, System.nanoTime() - start);
        }
        return new Transfer(gpu, toDevice, 1e9 * size / leased, 1e9 * size / plain);
    }
}
