package io.tiermem.core.stream;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/**
 * Where the ranges of a loop lie on a stage of a given size. A range has one address, so it stays or streams whole.
 *
 * <p>What a step streams lies together in one slot of the window, and steps take the slots in turn. Each byte of the
 * window is one more to copy in every pass, so it is small: it holds any two steps in a row, and one and a half times
 * the largest. Its two slots may therefore overlap, and half a copy still runs while the step before it computes.
 */
final class Layout {
    /** The window aims at this share of the overflow, to ride out uneven steps and a jittery drive. */
    private static final double WINDOW_SHARE = 0.05;

    private static final int MOST_PAGES_FOR_JITTER = 256;
    private static final int MOST_SLOTS = 16;
    private static final int SECTOR = 4096;

    /** Each limit on a step's streamed bytes that is tried is this share of the one before. */
    private static final double LIMIT_STEP = 0.8;

    private static final int BISECTIONS = 16;

    /** For each step, the ranges that it streams, and the bytes that they take in a slot. */
    @SuppressWarnings("ArrayRecordComponent") // Choices are never compared or printed.
    private record Choice(List<List<Extent>> streamed, long[] bytes) {
        long total() {
            return LongStream.of(bytes).sum();
        }

        long largest() {
            return LongStream.of(bytes).max().orElseThrow();
        }

        long smallestWindow() {
            long window = largest() + largest() / 2;
            for (int step = 0; step < bytes.length; step++) {
                window = Math.max(window, bytes[step] + bytes[(step + 1) % bytes.length]);
            }
            return window;
        }
    }

    private final long unit;
    private final long capacity;
    private final Choice choice;
    private final Map<Extent, Long> fixed = new HashMap<>();
    private final long windowStart;
    private final int slots;

    /** Lays out some steps, each of distinct ranges that are not empty, in whole pages. */
    Layout(List<List<Extent>> steps, long capacity, long pageSize) {
        this.capacity = capacity;
        unit = unit(pageSize);
        choice = choose(steps, MOST_PAGES_FOR_JITTER * pageSize);
        long end = 0;
        for (int step = 0; step < steps.size(); step++) {
            Set<Extent> streamed = Set.copyOf(streamed(step));
            for (Extent extent : steps.get(step)) {
                if (!streamed.contains(extent) && fixed.putIfAbsent(extent, end + extent.offset() % unit) == null) {
                    end += padded(extent, unit);
                }
            }
        }
        windowStart = end;
        slots = Math.clamp((capacity - end) / Math.max(1, choice.largest()), 2, MOST_SLOTS);
    }

    /** A range keeps its offset within this unit, so that it is aligned as in its file, for kernels and for drives. */
    private static long unit(long pageSize) {
        return Math.clamp(pageSize / 16, 1, SECTOR);
    }

    private static long padded(Extent extent, long unit) {
        return Math.ceilDiv(extent.offset() % unit + extent.byteSize(), unit) * unit;
    }

    /** Returns the pages of a stage on which all of some ranges stay. */
    static long pagesFor(Collection<Extent> extents, long pageSize) {
        return Math.ceilDiv(bytes(extents, unit(pageSize)), pageSize);
    }

    private static long bytes(Collection<Extent> extents, long unit) {
        return extents.stream().distinct().mapToLong(each -> padded(each, unit)).sum();
    }

    /** Finds the choice that streams least. Ranges that several steps use stream only if everything must. */
    private Choice choose(List<List<Extent>> steps, long mostForJitter) {
        Map<Extent, Long> uses = steps.stream()
                .flatMap(List::stream)
                .collect(Collectors.groupingBy(Function.identity(), Collectors.counting()));
        long overflow = bytes(uses.keySet(), unit) - capacity;
        if (overflow <= 0) {
            return spread(steps, 0, 0);
        }
        List<List<Extent>> candidates = steps.stream()
                .map(step -> step.stream()
                        .filter(extent -> Objects.equals(uses.get(extent), 1L))
                        .sorted(Comparator.comparingLong(Extent::byteSize).reversed())
                        .toList())
                .toList();
        long forJitter = Math.min(mostForJitter, (long) (WINDOW_SHARE * (double) overflow));
        Predicate<Choice> fits = tried -> tried.total() - overflow >= Math.max(forJitter, tried.smallestWindow());
        Choice best = new Choice(
                steps, steps.stream().mapToLong(step -> bytes(step, unit)).toArray());
        for (long limit = best.largest();
                limit * steps.size() > overflow;
                limit = (long) (LIMIT_STEP * (double) limit)) {
            double enough = 1;
            double tooLittle = 0;
            for (int i = 0; i < BISECTIONS && tooLittle < 1; i++) {
                double share = i == 0 ? 1 : (tooLittle + enough) / 2;
                Choice tried = spread(candidates, limit, share);
                if (fits.test(tried)) {
                    enough = share;
                    best = tried.total() < best.total() ? tried : best;
                } else {
                    tooLittle = share;
                }
            }
        }
        return best;
    }

    /**
     * Has each step stream a share of what it could within a limit, so that the link always has work. What a step
     * cannot stream in whole ranges is left to the next.
     */
    private Choice spread(List<List<Extent>> candidates, long limit, double share) {
        var spread = new Choice(new ArrayList<>(), new long[candidates.size()]);
        long owed = 0;
        for (int step = 0; step < candidates.size(); step++) {
            List<Extent> streamed = new ArrayList<>();
            owed += (long) (share * (double) take(candidates.get(step), limit, _ -> {}));
            spread.bytes[step] = take(candidates.get(step), Math.min(limit, owed), streamed::add);
            spread.streamed.add(streamed);
            owed -= spread.bytes[step];
        }
        return spread;
    }

    /** Passes on each range that still fits within a limit, and returns the bytes that they take. */
    private long take(List<Extent> extents, long limit, Consumer<Extent> taken) {
        long bytes = 0;
        for (Extent extent : extents) {
            if (bytes + padded(extent, unit) <= limit) {
                bytes += padded(extent, unit);
                taken.accept(extent);
            }
        }
        return bytes;
    }

    int slots() {
        return slots;
    }

    List<Extent> streamed(int step) {
        return choice.streamed.get(step);
    }

    /** Returns the positions of a step's ranges, when it takes a slot. Those that do not fit are left out. */
    Map<Extent, Long> place(int step, List<Extent> extents, int slot) {
        Map<Extent, Long> positions = new HashMap<>();
        for (Extent extent : extents) {
            positions.computeIfAbsent(extent, fixed::get);
        }
        long slack = capacity - windowStart - choice.bytes[step];
        long position = windowStart + slack * slot / (slots - 1) / unit * unit;
        for (Extent extent : slack < 0 ? List.<Extent>of() : streamed(step)) {
            positions.put(extent, position + extent.offset() % unit);
            position += padded(extent, unit);
        }
        return positions;
    }
}
