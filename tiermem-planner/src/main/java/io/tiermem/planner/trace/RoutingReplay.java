package io.tiermem.planner.trace;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.slice.policy.Forecast;
import io.tiermem.core.slice.policy.Usage;
import io.tiermem.core.slice.policy.Victims;
import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.trace.Routing;
import io.tiermem.trace.Routing.Choice;
import io.tiermem.trace.Routing.Expert;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;

/** Runs a routing trace through one cold cache with a capacity in bytes. The experts of a choice are held together. */
public final class RoutingReplay {
    /** These tokens fill the cache and are not counted. */
    public static final int WARM_UP_TOKENS = 16;

    /** What the counted tokens did. */
    public record Result(int tokens, long uses, long hits, long bytesUsed, long bytesRead) {
        public double hitRate() {
            return (double) hits / uses;
        }

        public double bytesReadPerToken() {
            return (double) bytesRead / tokens;
        }
    }

    private static final class Entry {
        final Usage usage = new Usage();

        /** The positions in the trace of its uses that are still to come. */
        final Queue<Long> future = new ArrayDeque<>();

        final long byteSize;
        long lastUse;
        boolean cached;
        boolean held;

        Entry(long byteSize) {
            this.byteSize = byteSize;
        }
    }

    private final Forecast forecast = new Forecast();
    private final Victims<Entry> victims = new Victims<>();
    private final List<Entry> cached = new ArrayList<>();
    private final Eviction eviction;
    private long free;
    private long position;

    private RoutingReplay(long capacity, Eviction eviction) {
        this.eviction = eviction;
        free = capacity;
    }

    /** Returns the bytes of the largest choice, which is the least capacity that works. */
    public static long leastCapacity(Routing routing) {
        return routing.choices().stream()
                .mapToLong(choice ->
                        choice.experts().stream().mapToLong(Expert::byteSize).sum())
                .max()
                .orElseThrow();
    }

    public static Result run(Routing routing, long capacity, Eviction eviction) {
        if (routing.tokens() <= WARM_UP_TOKENS) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "the trace has only " + routing.tokens() + " tokens, and the first " + WARM_UP_TOKENS
                            + " are not counted; record a longer one");
        }
        long least = leastCapacity(routing);
        if (capacity < least) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    Sizes.format(capacity) + " cannot hold one layer's experts for a token; the minimum is "
                            + Math.ceilDiv(least, 1 << 20) + "MiB");
        }
        return new RoutingReplay(capacity, eviction).run(routing);
    }

    private Result run(Routing routing) {
        Map<Expert, Entry> entries = new HashMap<>();
        long use = 0;
        for (Choice choice : routing.choices()) {
            for (Expert expert : choice.experts()) {
                entries.computeIfAbsent(expert, _ -> new Entry(expert.byteSize()))
                        .future
                        .add(use++);
            }
        }
        long uses = 0;
        long hits = 0;
        long bytesUsed = 0;
        long bytesRead = 0;
        for (Choice choice : routing.choices()) {
            List<Entry> set = choice.experts().stream().map(entries::get).toList();
            for (Entry entry : choice.token() < WARM_UP_TOKENS ? List.<Entry>of() : set) {
                uses++;
                hits += entry.cached ? 1 : 0;
                bytesUsed += entry.byteSize;
                bytesRead += entry.cached ? 0 : entry.byteSize;
            }
            use(set);
        }
        return new Result(routing.tokens() - WARM_UP_TOKENS, uses, hits, bytesUsed, bytesRead);
    }

    private void use(List<Entry> set) {
        forecast.use(set.stream().map(entry -> entry.usage).toList(), cached.size());
        set.forEach(entry -> entry.held = true);
        for (Entry entry : set) {
            entry.lastUse = position++;
            entry.future.remove();
            if (!entry.cached) {
                load(entry);
            }
        }
        set.forEach(entry -> entry.held = false);
    }

    private void load(Entry entry) {
        while (free < entry.byteSize) {
            Entry victim = eviction == Eviction.DEFAULT
                    ? Objects.requireNonNull(victims.cheapest(cached, this::worth))
                    : Collections.min(cached, Comparator.comparingDouble(this::worth));
            cached.remove(victim);
            victim.cached = false;
            free += victim.byteSize;
        }
        cached.add(entry);
        entry.cached = true;
        free -= entry.byteSize;
    }

    private double worth(Entry entry) {
        if (entry.held || !entry.cached) {
            return Double.POSITIVE_INFINITY;
        }
        return switch (eviction) {
            case DEFAULT -> forecast.worth(entry.usage);
            case LRU -> (double) entry.lastUse;
            case OPTIMAL -> -(double) Objects.requireNonNullElse(entry.future.peek(), Long.MAX_VALUE);
        };
    }
}
