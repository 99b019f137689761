package io.tiermem.cli;

import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Chart.Axis;
import io.tiermem.cli.report.Chart.Series;
import io.tiermem.cli.report.Chart.Style;
import io.tiermem.cli.report.Page;
import io.tiermem.planner.trace.Replay;
import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.trace.Request;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The page of {@code replay}: one result, among those of other capacities and policies. */
record ReplayPage(List<Request> trace, long blocks, Eviction policy, Replay.Result result) {
    private static final int HALVINGS = 7;
    private static final int MOST_WINDOWS = 100;

    Page build(String name, Table summary) {
        var page = new Page("replay", name, false).section("Result").table(summary.rows());
        if (result.requestedBlocks() > 0) {
            page.section("Hit rate by capacity")
                    .note("Each point is a replay of the whole trace, from an empty cache.")
                    .chart(byCapacity());
            overTime(page);
        }
        return page;
    }

    /** Halves the capacity again and again, from one that holds the whole trace. */
    private Chart byCapacity() {
        long distinct = trace.stream()
                .flatMap(request -> request.ids().stream())
                .distinct()
                .count();
        List<Long> capacities = LongStream.concat(
                        LongStream.of(blocks),
                        LongStream.rangeClosed(0, HALVINGS).map(times -> Math.ceilDiv(distinct, 1L << times)))
                .distinct()
                .sorted()
                .boxed()
                .toList();
        return new Chart(
                Axis.log("Capacity, in blocks", ""),
                Axis.linear("Hit rate", "%"),
                capacities.stream().map(Long::doubleValue).toList(),
                Stream.of(Eviction.values())
                        .map(each -> curve(each, capacities))
                        .toList());
    }

    private Series curve(Eviction eviction, List<Long> capacities) {
        List<Double> rates = capacities.stream()
                .map(size -> size == blocks && eviction == policy ? result : Replay.run(trace, size, eviction))
                .map(each -> 100 * each.hitRate())
                .toList();
        return series(eviction, rates);
    }

    /** Returns a policy's curve, which has the same name and colour in every report. */
    static Series series(Eviction eviction, List<Double> values) {
        return switch (eviction) {
            case DEFAULT -> new Series("Default", Style.POINTS, 1, values);
            case LRU -> new Series("LRU", Style.POINTS, 2, values);
            case OPTIMAL -> new Series("Optimal", Style.POINTS, 3, values);
        };
    }

    /** A cache evicts only when it is full, so it holds as many of the blocks seen as fit. */
    private void overTime(Page page) {
        int window = Math.ceilDiv(trace.size(), MOST_WINDOWS);
        List<Double> served = new ArrayList<>();
        List<Double> rates = new ArrayList<>();
        List<Double> held = new ArrayList<>();
        Set<Long> seen = new HashSet<>();
        for (int from = 0; from < trace.size(); from += window) {
            int to = Math.min(from + window, trace.size());
            long requested = 0;
            long hits = 0;
            for (int i = from; i < to; i++) {
                seen.addAll(trace.get(i).ids());
                requested += trace.get(i).ids().size();
                hits += result.hits().get(i);
            }
            served.add((double) to);
            rates.add(100.0 * hits / requested);
            held.add((double) Math.min(blocks, seen.size()));
        }
        Axis requests = Axis.linear("Requests served", "");
        page.section("Hit rate and occupancy over the trace")
                .note("With " + blocks + " blocks. Each point covers " + window
                        + (window == 1 ? " request." : " requests."))
                .chart(new Chart(
                        requests,
                        Axis.linear("Hit rate", "%"),
                        "trace",
                        served,
                        List.of(new Series("Hit rate", Style.LINE, 1, rates))))
                .chart(new Chart(
                        requests,
                        Axis.linear("Blocks", ""),
                        "trace",
                        served,
                        List.of(new Series("Cached", Style.LINE, 0, held))));
    }
}
