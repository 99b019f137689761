package io.tiermem.core.budget;

/** One tenant's share of one tier, in pages. */
public class Quota {
    private long guaranteed;
    private long maximum = Long.MAX_VALUE;
    private long used;
    private long peak;

    public final long guaranteed() {
        return guaranteed;
    }

    public final long maximum() {
        return maximum;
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
