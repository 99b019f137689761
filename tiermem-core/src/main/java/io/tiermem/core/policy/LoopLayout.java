package io.tiermem.core.policy;

import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.stream.IntStream;

/**
 * Splits the pages of a loop into a fixed set that stays and a rest that streams through a window.
 *
 * <p>Each frame of the window costs one more page read in each pass, so the window is small. It must still hold the
 * streamed pages of two steps, one in use and one arriving. Every step streams the same share of its pages, so that the
 * drive always has work, except that no step streams more than half a window. Pages that several steps use are the last
 * to stream, since each use may be another read.
 *
 * @param streamed the numbers of the pages that stream
 * @param window how many frames they share
 */
public record LoopLayout(BitSet streamed, int window) {
    /** The window aims at this share of the overflow, to ride out uneven steps and a jittery drive. */
    private static final double WINDOW_SHARE = 0.05;

    private static final int MIN_WINDOW = 4;
    private static final int MAX_WINDOW = 256;

    /**
     * Lays out a loop.
     *
     * @param steps for each step, the distinct numbers of its pages, which run from 0 to {@code pages - 1}
     */
    public static LoopLayout of(int[][] steps, int pages, int frames) {
        return of(steps, pages, frames, 1);
    }

    /** Lays out a loop in which each page and each frame stands for this many. */
    public static LoopLayout of(int[][] steps, int pages, int frames, int scale) {
        if (pages <= frames) {
            return new LoopLayout(new BitSet(), 0);
        }
        var chooser = new Chooser(steps, pages);
        // The smallest window that works, from the one aimed at up to all the frames.
        int low = Math.clamp(
                (long) ((pages - frames) * WINDOW_SHARE), MIN_WINDOW, Math.max(MIN_WINDOW, MAX_WINDOW / scale));
        int high = frames;
        LoopLayout best = null;
        for (int window = low; low < high; window = (low + high) >>> 1) {
            BitSet streamed = chooser.choose(pages - frames + window, window / 2);
            if (streamed.cardinality() == pages - frames + window) {
                best = new LoopLayout(streamed, window);
                high = window;
            } else {
                low = window + 1;
            }
        }
        if (best != null) {
            return best;
        }
        var all = new BitSet();
        all.set(0, pages);
        return new LoopLayout(all, frames);
    }

    /** Lays out a loop whose other pages need no frames here. */
    public static LoopLayout withoutWindow(int[][] steps, int pages, int frames) {
        return new LoopLayout(new Chooser(steps, pages).choose(pages - frames, Integer.MAX_VALUE), 0);
    }

    /** Returns, for each page, the steps that use it. */
    public static int[][] users(int[][] steps, int pages) {
        int[] counts = new int[pages];
        Arrays.stream(steps).flatMapToInt(Arrays::stream).forEach(page -> counts[page]++);
        int[][] users = new int[pages][];
        Arrays.setAll(users, page -> new int[counts[page]]);
        for (int step = 0; step < steps.length; step++) {
            for (int page : steps[step]) {
                users[page][--counts[page]] = step;
            }
        }
        return users;
    }

    /**
     * Takes pages in the order of how far into their step they lie. Each step so gives one run from its start, and a
     * small change of budget changes few pages.
     */
    private static final class Chooser {
        private final int steps;
        private final int[][] users;
        private final int[] order;

        Chooser(int[][] steps, int pages) {
            this.steps = steps.length;
            users = users(steps, pages);
            double[] depth = new double[pages];
            for (int[] step : steps) {
                for (int i = 0; i < step.length; i++) {
                    depth[step[i]] = (i + 0.5) / step.length;
                }
            }
            order = IntStream.range(0, pages)
                    .boxed()
                    .sorted(Comparator.<Integer>comparingInt(page -> users[page].length)
                            .thenComparingDouble(page -> depth[page]))
                    .mapToInt(page -> page)
                    .toArray();
        }

        BitSet choose(int wanted, int mostInStep) {
            var streamed = new BitSet();
            int[] load = new int[steps];
            for (int i = 0, taken = 0; i < order.length && taken < wanted; i++) {
                boolean room = true;
                for (int step : users[order[i]]) {
                    room &= load[step] < mostInStep;
                }
                if (room) {
                    for (int step : users[order[i]]) {
                        load[step]++;
                    }
                    streamed.set(order[i]);
                    taken++;
                }
            }
            return streamed;
        }
    }
}
