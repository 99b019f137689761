package io.tiermem.core.budget;

import io.tiermem.api.Tier;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** One tenant's hits, misses, stalls, transfers and open leases. Only misses and transfers need the lock. */
public final class Traffic {
    public final LeaseCounts leases = new LeaseCounts();

    private final LongAdder stalledNanos = new LongAdder();
    private final Map<Tier, Long> bytesRead = new EnumMap<>(Tier.class);
    private final Map<Tier, Long> bytesWritten = new EnumMap<>(Tier.class);
    private long misses;

    public void countHits(long pages) {
        leases.add(pages, 0);
    }

    public void countMisses(long pages) {
        misses += pages;
    }

    public void countStall(long nanos) {
        stalledNanos.add(nanos);
    }

    public void countTransfer(Tier from, Tier to, long bytes) {
        bytesRead.merge(from, bytes, Long::sum);
        bytesWritten.merge(to, bytes, Long::sum);
    }

    /** Adds another tenant's totals to these. Its open leases stay its own. */
    public void add(Traffic other) {
        countHits(other.hits());
        stalledNanos.add(other.stalledNanos());
        misses += other.misses;
        other.bytesRead.forEach((tier, bytes) -> bytesRead.merge(tier, bytes, Long::sum));
        other.bytesWritten.forEach((tier, bytes) -> bytesWritten.merge(tier, bytes, Long::sum));
    }

    public long hits() {
        return leases.hits();
    }

    public long misses() {
        return misses;
    }

    public long stalledNanos() {
        return stalledNanos.sum();
    }

    public long bytesRead(Tier tier) {
        return bytesRead.getOrDefault(tier, 0L);
    }

    public long bytesWritten(Tier tier) {
        return bytesWritten.getOrDefault(tier, 0L);
    }
}
