package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.sim.FaultSpec.Kind;
import java.time.Duration;

/**
 * Something that goes wrong, for {@link EmulatedMachine#inject(Fault)}.
 *
 * <p>Silent corruption strikes only writes to scratch and KV folders, since that is all that the runtime checksums. It trusts memory to
 * have ECC, and mapped files to hold what their owner put there.
 */
public interface Fault {
    /** A read or write of NVMe, a copy or a mapping on a GPU, or a mapping of DRAM or CXL fails. */
    static Fault error(Tier tier) {
        return FaultSpec.of(Kind.ERROR, tier);
    }

    /** A write to scratch stores one wrong bit, and reports success. */
    static Fault bitFlip() {
        return FaultSpec.of(Kind.BIT_FLIP, Tier.NVME);
    }

    /** A write to scratch lands on another page, or nowhere if there is no other, and reports success. */
    static Fault misdirectedWrite() {
        return FaultSpec.of(Kind.MISDIRECTED_WRITE, Tier.NVME);
    }

    /** A write to scratch stores only its first part, and reports success. */
    static Fault tornWrite() {
        return FaultSpec.of(Kind.TORN_WRITE, Tier.NVME);
    }

    /** A {@linkplain EmulatedMachine.Builder#directStorage direct read} stops short, and its rest waits for the drive again. */
    static Fault shortRead() {
        return FaultSpec.of(Kind.SHORT_READ, Tier.NVME);
    }

    /** A {@linkplain EmulatedMachine.Builder#directStorage direct read} is refused, so that GPU's reads stop in DRAM from then on. */
    static Fault refusedRead() {
        return FaultSpec.of(Kind.REFUSED_READ, Tier.NVME);
    }

    /** A transfer to or from a tier hangs for a time, while others pass it. */
    static Fault stall(Tier tier, Duration time) {
        return FaultSpec.slow(Kind.STALL, tier, 1, time);
    }

    /** A transfer overheats its part of a tier, which keeps only a share of its bandwidth for a time. */
    static Fault throttle(Tier tier, double share, Duration time) {
        return FaultSpec.slow(Kind.THROTTLE, tier, share, time);
    }

    /** A tier refuses a request for more memory or disk space, though the budget has room. */
    static Fault full(Tier tier) {
        return FaultSpec.of(Kind.FULL, tier);
    }

    /** A GPU is gone for good, with its bytes. At a rate, it strikes the GPU's copies and mappings. */
    static Fault lost(int gpu) {
        return FaultSpec.of(Kind.LOST, Tier.HBM).onGpu(gpu);
    }

    /** Returns this fault of {@link Tier#HBM}, for one GPU alone. */
    Fault onGpu(int gpu);
}
