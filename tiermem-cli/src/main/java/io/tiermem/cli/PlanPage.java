package io.tiermem.cli;

import io.tiermem.api.Tier;
import io.tiermem.cli.PlanReport.Configuration;
import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Chart.Axis;
import io.tiermem.cli.report.Chart.Series;
import io.tiermem.cli.report.Chart.Style;
import io.tiermem.cli.report.Page;
import io.tiermem.planner.Estimate;
import io.tiermem.planner.Planner;
import io.tiermem.planner.Reuse;
import io.tiermem.planner.Units;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The page of {@code plan}. */
record PlanPage(PlanReport report) {
    private static final int CAPACITIES = 9;

    /** {@code model} is null for one that was given by its size. */
    Page build(@Nullable String model) {
        Planner first = report.configurations().getFirst().planner();
        String size = Units.size((double) first.model().bytes());
        var page = new Page("plan", model == null ? "A model of " + size : model + ", " + size, true)
                .section("Result")
                .table(report.headline().rows())
                .note(report.parameters());
        byBatch(page);
        for (int i = 0; i < report.configurations().size(); i++) {
            timeline(page, i);
        }
        if (!(first.workload().reuse() instanceof Reuse.Given)) {
            byCapacity(page, first);
        }
        page.section("Assumptions").list(report.assumptions());
        for (int i = 0; i < report.configurations().size(); i++) {
            Configuration each = report.configurations().get(i);
            page.note(name(i))
                    .list(Stream.concat(Stream.ofNullable(each.sweep().problem()), each.assumptions().stream())
                            .toList());
        }
        return page;
    }

    /** Configurations may differ in speeds or prices alone, which their names leave out. */
    private String name(int index) {
        String name = report.configurations().get(index).planner().hardware().name();
        return report.configurations().size() == 1 ? name : name + " (#" + (index + 1) + ")";
    }

    /** A single batch size makes no curve, so the page then adds those of a sweep. */
    private void byBatch(Page page) {
        List<Integer> more = report.batches().size() > 1
                ? List.of()
                : Planner.DOUBLING.stream()
                        .filter(batch -> !report.batches().contains(batch))
                        .toList();
        List<List<Estimate>> curves = report.configurations().stream()
                .map(each -> Stream.concat(
                                each.sweep().estimates().stream(), each.planner().sweep(more).estimates().stream())
                        .toList())
                .toList();
        page.section("Cost by batch size")
                .note("A line ends where its batches no longer fit.")
                .chart(chart(curves, Axis.log("Per million tokens", "$"), Estimate::costPerMillionTokens))
                .section("Speed by batch size")
                .chart(chart(curves, Axis.log("Tokens a second", ""), Estimate::tokensPerSecond));
    }

    private Chart chart(List<List<Estimate>> curves, Axis y, ToDoubleFunction<Estimate> figure) {
        List<Double> batches = curves.stream()
                .flatMap(List::stream)
                .map(estimate -> (double) estimate.batch())
                .distinct()
                .sorted()
                .toList();
        List<Series> series = new ArrayList<>();
        for (List<Estimate> curve : curves) {
            List<Double> values = batches.stream()
                    .map(batch -> curve.stream()
                            .filter(estimate -> estimate.batch() == batch)
                            .mapToDouble(figure)
                            .findFirst()
                            .orElse(Double.NaN))
                    .toList();
            series.add(new Series(name(series.size()), Style.POINTS, series.size(), values));
        }
        return new Chart(Axis.log("Batch size", ""), y, batches, series);
    }

    private void timeline(Page page, int index) {
        Planner planner = report.configurations().get(index).planner();
        report.configurations().get(index).at(report.batches().getFirst()).ifPresent(estimate -> {
            Map<Tier, Long> capacities = new EnumMap<>(Tier.class);
            estimate.placement().forEach(placed -> capacities.put(placed.tier(), placed.capacity()));
            new TimelineCharts(
                            report.configurations().size() == 1 ? "" : name(index),
                            planner.timeline(estimate),
                            capacities,
                            planner.hardware().gpus(),
                            TimelineCharts.Unit.GB)
                    .addTo(page, "Steady decoding at batch " + estimate.batch() + ", layer by layer.");
        });
    }

    /** Halves the room again and again, from all that the largest configuration has. */
    private void byCapacity(Page page, Planner planner) {
        double largest = report.configurations().stream()
                .mapToDouble(each -> Stream.of(Tier.values())
                        .mapToDouble(each.planner().hardware()::capacity)
                        .sum())
                .max()
                .orElseThrow();
        List<Double> bytes = DoubleStream.iterate(largest, room -> room / 2)
                .limit(CAPACITIES)
                .sorted()
                .boxed()
                .toList();
        double perToken = planner.cachedBytesPerToken();
        page.section("Hit rate by capacity")
                .note("The share of the trace's prompts that a prefix cache of each size serves.")
                .chart(new Chart(
                        Axis.log("Room for KV", "GB"),
                        Axis.linear("Hit rate", "%"),
                        bytes.stream().map(room -> room / 1e9).toList(),
                        List.of(new Series(
                                "Hit rate",
                                Style.POINTS,
                                1,
                                bytes.stream()
                                        .map(room ->
                                                100 * planner.workload().reuse().hitRate(room / perToken, true))
                                        .toList()))));
    }
}
