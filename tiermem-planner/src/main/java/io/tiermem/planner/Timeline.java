package io.tiermem.planner;

import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A runtime's counters over time. It thins itself, so a run of any length takes the same room. */
public final class Timeline {
    static final int MOST_SAMPLES = 6000;

    /** Beside the runtime's counters stand those of experts that were cached outside it, for so many passes so far. */
    private record Sample(long nanos, Stats stats, CachedExperts experts, double passes) {}

    private final List<Sample> samples = new ArrayList<>();
    private long leastGap = 1;

    /** Adds a sample that is no earlier than the last. */
    public void add(long nanos, Stats stats) {
        add(nanos, stats, CachedExperts.NONE, 0);
    }

    void add(long nanos, Stats stats, CachedExperts experts, double passes) {
        int size = samples.size();
        if (size > 0 && (nanos == samples.getLast().nanos || (size > 1 && gapBefore(size - 1) < leastGap))) {
            samples.removeLast();
        }
        samples.add(new Sample(nanos, stats, experts, passes));
        if (samples.size() > MOST_SAMPLES) {
            leastGap = 2 * (nanos - samples.getFirst().nanos) / MOST_SAMPLES;
            List<Sample> all = List.copyOf(samples);
            samples.clear();
            all.forEach(sample -> add(sample.nanos, sample.stats, sample.experts, sample.passes));
        }
    }

    private long gapBefore(int index) {
        return samples.get(index).nanos - samples.get(index - 1).nanos;
    }

    /** Returns the time of each sample, from the first. */
    public List<Double> seconds() {
        return samples.stream()
                .map(sample -> (sample.nanos - samples.getFirst().nanos) / 1e9)
                .toList();
    }

    /** Returns the bytes that transfers have taken from a tier, up to each sample. */
    public List<Double> bytesRead(Tier tier) {
        return samples.stream()
                .map(sample -> sample.stats.bytesRead(tier) + sample.experts.read(tier) * sample.passes)
                .toList();
    }

    /** Returns the bytes that a tier holds at each sample. */
    public List<Double> used(Tier tier) {
        return samples.stream()
                .map(sample -> sample.stats.used(tier) + sample.experts.held(tier))
                .toList();
    }

    /**
     * Returns the seconds that the engine's thread has stalled, up to each sample. The runtime counts a stall when it
     * ends, so one that spans several samples is spread back over them.
     */
    public List<Double> stalledSeconds() {
        long[] total = samples.stream()
                .mapToLong(sample -> sample.stats.stalled().toNanos()
                        + Math.round(1e9 * sample.experts.waitSeconds() * sample.passes))
                .toArray();
        for (int i = total.length - 1; i > 0; i--) {
            total[i - 1] = Math.max(total[i - 1], total[i] - gapBefore(i));
        }
        return Arrays.stream(total).mapToObj(nanos -> (nanos - total[0]) / 1e9).toList();
    }
}
