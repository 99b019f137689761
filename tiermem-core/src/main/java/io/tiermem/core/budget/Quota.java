package io.tiermem.core.budget;

/** One tenant's share of one tier, in pages. */
public class Quota {
    private long guaranteed;
    private long maximum = Long.MAX_VALUE;
    private long reserved;
    private long used;
    private long peak;

    /** Returns what is left of the guarantee for frames, since reservations come out of it first. */
    public final long guaranteed() {
        return Math.max(0, guaranteed - reserved);
    }

    /** Returns what is left of the maximum for frames. */
    public final long maximum() {
        return maximum - reserved;
    }

    public final long statedGuarantee() {
        return guaranteed;
    }

    public final long statedMaximum() {
        return maximum;
    }

    public final long reserved() {
        return reserved;
    }

    protected final void addReserved(long pages) {
        reserved += pages;
    }

    public final long used() {
        return used;
    }

    public final long peak() {
        return peak;
    }

    public final void set(long guaranteed, long maximum) {
        this.guaranteed = guaranteed;
        this.maximum = maximum;
    }

    public final void add(long pages) {
        used += pages;
        peak = Math.max(peak, used);
    }
}
