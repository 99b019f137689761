package io.tiermem.api;

import java.time.Duration;

/** The counters of a runtime or a tenant at one moment. Totals run from its start; a tier that is absent reads as zero, and HBM is all devices together. */
public interface Stats {
    /** Returns the most bytes that a tier may hold. That of {@link Tier#NVME} is for scratch space alone. */
    long budget(Tier tier);

    /** Returns the bytes that a tier holds, transfers in flight included. For {@link Tier#NVME}, mapped files count. */
    long used(Tier tier);

    /** Returns the highest value that {@link #used} has had. */
    long peak(Tier tier);

    /** Returns the bytes of a tier that leases pin. */
    long pinned(Tier tier);

    /** Returns the bytes of a tier's budget that {@link Reservation}s set aside. They count as neither used nor pinned. */
    long reserved(Tier tier);

    /** Returns the bytes that transfers have taken from a tier. */
    long bytesRead(Tier tier);

    /** Returns the bytes that transfers have put into a tier. */
    long bytesWritten(Tier tier);

    /** Returns how many pages were resident when a lease asked for them. */
    long hits();

    /** Returns how many pages a lease had to wait for. */
    long misses();

    /** Returns the time that leases have waited, summed over threads. */
    Duration stalled();

    /** Returns whether the tiers are emulated, so that times say nothing about this machine. */
    boolean emulated();
}
