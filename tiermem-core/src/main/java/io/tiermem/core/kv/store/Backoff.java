package io.tiermem.core.kv.store;

import java.time.Duration;

/** The rest that a failing folder or pool gets, which doubles while the trouble goes on. */
final class Backoff {
    private final long shortest;
    private final long longest;
    private long nanos;

    Backoff(Duration shortest, Duration longest) {
        this.shortest = shortest.toNanos();
        this.longest = longest.toNanos();
        nanos = this.shortest;
    }

    long nextNanos() {
        long rest = nanos;
        nanos = Math.min(2 * nanos, longest);
        return rest;
    }

    void reset() {
        nanos = shortest;
    }
}
