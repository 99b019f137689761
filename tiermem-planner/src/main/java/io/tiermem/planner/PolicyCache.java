package io.tiermem.planner;

import io.tiermem.core.slice.policy.Forecast;
import io.tiermem.core.slice.policy.Usage;
import io.tiermem.core.slice.policy.Victims;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** A slice cache without bytes: experts of one size, known by their numbers, under the production policy. */
final class PolicyCache {
    private static final class Entry {
        final Usage usage = new Usage();

        /** Its index among the cached entries, or -1. */
        int place = -1;
    }

    private final Forecast forecast = new Forecast();
    private final Victims<Entry> victims = new Victims<>();
    private final List<Entry> cached = new ArrayList<>();
    private final List<Entry> entries;
    private final long capacity;

    /** Makes a cache with room for a share of the experts. It starts full of arbitrary ones, as a prompt leaves it. */
    PolicyCache(int experts, double share) {
        entries = IntStream.range(0, experts).mapToObj(_ -> new Entry()).toList();
        capacity = Math.round(Math.clamp(share, 0, 1) * experts);
        new SplittableRandom(1).ints(0, experts).distinct().limit(capacity).forEach(n -> add(entries.get(n)));
    }

    /** Uses some experts together, and returns those that had to be read. They need no room while in use. */
    int[] lease(int[] experts) {
        if (experts.length == 0) {
            return experts;
        }
        int[] missing =
                Arrays.stream(experts).filter(n -> entries.get(n).place < 0).toArray();
        forecast.use(Arrays.stream(experts).mapToObj(n -> entries.get(n).usage).toList(), cached.size());
        Arrays.stream(missing).forEach(n -> add(entries.get(n)));
        while (cached.size() > capacity) {
            remove(Objects.requireNonNull(victims.cheapest(cached, this::worth)));
        }
        return missing;
    }

    private void add(Entry entry) {
        entry.place = cached.size();
        cached.add(entry);
    }

    private void remove(Entry entry) {
        Entry last = cached.getLast();
        cached.set(entry.place, last);
        last.place = entry.place;
        entry.place = -1;
        cached.removeLast();
    }

    private double worth(Entry entry) {
        return entry.place < 0 ? Double.POSITIVE_INFINITY : forecast.worth(entry.usage);
    }
}
