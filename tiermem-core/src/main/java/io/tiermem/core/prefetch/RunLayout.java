package io.tiermem.core.prefetch;

import io.tiermem.core.page.Page;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.page.Run;
import io.tiermem.core.policy.LoopLayout;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * The layout of a plan in {@linkplain Run runs}. The pages of a run serve the same steps, so no lease holds part of one.
 * Only runs of one size stream, so that each can take over the handle of another; the shorter ones stay.
 *
 * @param inPages which pages stream, and through how many frames
 */
record RunLayout(List<Run> runs, LoopLayout inPages) {
    /** Runs are small enough for the window to hold this many, unless they are of the least size. */
    private static final int RUNS_IN_WINDOW = 4;

    /** Lays out a loop. Its steps hold the numbers of its pages. */
    static RunLayout of(List<Page> pages, int[][] steps, int frames, int mostInRun) {
        LoopLayout ofSingles = LoopLayout.of(steps, pages.size(), frames);
        if (mostInRun == 1) {
            return new RunLayout(List.of(), ofSingles);
        }
        boolean fits = pages.size() <= frames;
        int largest = fits
                ? mostInRun
                : Math.clamp(Integer.highestOneBit(ofSingles.window() / RUNS_IN_WINDOW), Run.LEAST_PAGES, mostInRun);
        for (int size = largest; size >= Run.LEAST_PAGES; size /= 2) {
            List<List<Integer>> cuts = cut(pages, steps, size);
            int fullSize = size;
            List<List<Integer>> full =
                    cuts.stream().filter(cut -> cut.size() == fullSize).toList();
            int framesForFull = frames - (pages.size() - full.size() * size);
            if (fits) {
                return new RunLayout(runs(pages, cuts), ofSingles);
            } else if (framesForFull >= Math.max(frames / 2, RUNS_IN_WINDOW * size)) {
                return new RunLayout(runs(pages, cuts), stream(full, size, steps, pages.size(), framesForFull));
            }
        }
        // Too much of the plan lies in short pieces, so each page goes by itself.
        return new RunLayout(runs(pages, cut(pages, steps, 1)), ofSingles);
    }

    /** Cuts the pages into lists of at most a size, each of adjacent pages that the same steps use. */
    private static List<List<Integer>> cut(List<Page> pages, int[][] steps, int size) {
        int[][] users = LoopLayout.users(steps, pages.size());
        Map<RegionState, Integer> regions = new HashMap<>();
        pages.forEach(page -> regions.putIfAbsent(page.region, regions.size()));
        List<Integer> byAddress = IntStream.range(0, pages.size())
                .boxed()
                .sorted(Comparator.<Integer>comparingInt(number -> regions.getOrDefault(pages.get(number).region, 0))
                        .thenComparingLong(number -> pages.get(number).index))
                .toList();
        List<List<Integer>> cuts = new ArrayList<>();
        int last = -1;
        for (int number : byAddress) {
            if (last < 0
                    || cuts.getLast().size() == size
                    || !pages.get(number).follows(pages.get(last))
                    || !Arrays.equals(users[number], users[last])) {
                cuts.add(new ArrayList<>());
            }
            cuts.getLast().add(number);
            last = number;
        }
        return cuts;
    }

    private static List<Run> runs(List<Page> pages, List<List<Integer>> cuts) {
        return cuts.stream()
                .map(cut -> new Run(cut.stream().map(pages::get).toList()))
                .toList();
    }

    /** Lays out the runs of full size as if each were one page. */
    private static LoopLayout stream(List<List<Integer>> full, int size, int[][] steps, int pages, int frames) {
        int[] runStartingAt = new int[pages];
        Arrays.fill(runStartingAt, -1);
        for (int run = 0; run < full.size(); run++) {
            runStartingAt[full.get(run).getFirst()] = run;
        }
        int[][] stepsInRuns = Arrays.stream(steps)
                .map(step -> Arrays.stream(step)
                        .map(page -> runStartingAt[page])
                        .filter(run -> run >= 0)
                        .toArray())
                .toArray(int[][]::new);
        LoopLayout inRuns = LoopLayout.of(stepsInRuns, full.size(), frames / size, size);
        var streamed = new BitSet();
        inRuns.streamed().stream().forEach(run -> full.get(run).forEach(streamed::set));
        return new LoopLayout(streamed, inRuns.window() * size);
    }
}
