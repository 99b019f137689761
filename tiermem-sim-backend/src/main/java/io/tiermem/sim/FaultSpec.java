package io.tiermem.sim;

import static io.tiermem.sim.Checks.badInput;

import io.tiermem.api.Tier;
import java.time.Duration;
import java.util.Objects;

/** What a fault is, and where it strikes. */
record FaultSpec(Kind kind, Tier tier, int gpu, double share, long nanos) implements Fault {
    static final int ANY_GPU = -1;

    /** One for each factory of {@link Fault}. */
    enum Kind {
        ERROR,
        BIT_FLIP,
        MISDIRECTED_WRITE,
        TORN_WRITE,
        SHORT_READ,
        REFUSED_READ,
        STALL,
        THROTTLE,
        FULL,
        LOST
    }

    static Fault of(Kind kind, Tier tier) {
        return slow(kind, tier, 1, Duration.ZERO);
    }

    static Fault slow(Kind kind, Tier tier, double share, Duration time) {
        if (!(share > 0 && share <= 1)) {
            throw badInput("Cannot throttle to a share of " + share + "; give more than 0, and at most 1");
        }
        return new FaultSpec(kind, Objects.requireNonNull(tier, "tier"), ANY_GPU, share, Checks.nanos(time, "A fault"));
    }

    @Override
    public Fault onGpu(int ordinal) {
        if (tier != Tier.HBM || ordinal < 0) {
            throw badInput("A fault of " + tier + " cannot strike GPU " + ordinal + "; name HBM, and a GPU from 0 up");
        }
        return new FaultSpec(kind, tier, ordinal, share, nanos);
    }

    boolean corrupts() {
        return kind == Kind.BIT_FLIP || kind == Kind.MISDIRECTED_WRITE || kind == Kind.TORN_WRITE;
    }
}
