package io.tiermem.core.policy;

/** How much a resident item is wanted. Eviction takes from the earliest shelf that has something to give. */
public enum Shelf {
    /** Made ready ahead and still all zeros. A lease takes its frame first, since no data is lost; a hint never does. */
    EMPTY,
    /** Chosen as a victim ahead of need, and clean. A touch sends it back to {@link #MAIN}. */
    COLD,
    /** Known not to be needed for a long time. */
    SPENT,
    /** Ordinary items, which compete by heat. */
    MAIN,
    /** The last few ordinary arrivals, which get a moment to prove themselves. */
    RECENT,
    /** Fetched ahead and not yet used. */
    EXPECTED,
    /** In the fixed set of a running plan. */
    KEPT
}
