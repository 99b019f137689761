package io.tiermem.llama.internal.weights;

/** How the experts' matrices fared: how many were in memory, how many were not, and how long compute waited for them. */
public record ExpertCounts(long hits, long misses, long stalledNanos) {
    public static final ExpertCounts NONE = new ExpertCounts(0, 0, 0);

    public ExpertCounts plus(ExpertCounts other) {
        return new ExpertCounts(hits + other.hits, misses + other.misses, stalledNanos + other.stalledNanos);
    }

    public ExpertCounts minus(ExpertCounts other) {
        return new ExpertCounts(hits - other.hits, misses - other.misses, stalledNanos - other.stalledNanos);
    }

    /** Returns the share of hits, which is not a number if nothing was asked for. */
    public double hitRate() {
        return (double) hits / (hits + misses);
    }
}
