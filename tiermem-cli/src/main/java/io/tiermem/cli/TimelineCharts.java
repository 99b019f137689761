package io.tiermem.cli;

import io.tiermem.api.Tier;
import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Chart.Axis;
import io.tiermem.cli.report.Chart.Series;
import io.tiermem.cli.report.Chart.Style;
import io.tiermem.cli.report.Page;
import io.tiermem.planner.Timeline;
import io.tiermem.planner.Units;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Draws what the tiers held and moved.
 *
 * @param name tells the timelines of one page apart; empty if there is only one
 * @param budgets of the tiers to show, or 0 for one that has none
 * @param copies how many GPUs do what the timeline's one does
 * @param unit that of the page's other sizes
 */
record TimelineCharts(String name, Timeline timeline, Map<Tier, Long> budgets, int copies, Unit unit) {
    enum Unit {
        MIB("MiB", 1 << 20),
        GB("GB", 1e9);

        private final String label;
        private final double bytes;

        Unit(String label, double bytes) {
            this.label = label;
            this.bytes = bytes;
        }
    }

    /** A budget further than this above all that is held would flatten the chart, and is left out. */
    private static final double FARTHEST_BUDGET = 2;

    private static final Axis TIME = Axis.linear("Time", "s");

    void addTo(Page page, String what) {
        String suffix = name.isEmpty() ? "" : ": " + name;
        List<Double> seconds = timeline.seconds();
        List<Double> stalled = timeline.stalledSeconds();
        List<Double> busy = IntStream.range(0, seconds.size())
                .mapToObj(i -> seconds.get(i) - stalled.get(i))
                .toList();
        page.section("Transfers beside compute" + suffix)
                .note(what + " Red marks where the engine waited for pages. Drag to zoom; double-click to go back.")
                .chart(chart(
                        Axis.linear("Engine", "%"),
                        List.of(
                                new Series("Computing", Style.BUSY, 0, scaled(busy, 1)),
                                new Series("Stalled", Style.STALLED, 0, scaled(stalled, 1)))));
        List<Series> transfers = transfers(stalled);
        if (transfers.stream().anyMatch(series -> series.style() == Style.RATE)) {
            page.chart(chart(Axis.linear("Transfers", unit.label + "/s"), transfers));
        } else {
            page.note("Nothing moved between tiers.");
        }
        page.section("Occupancy of each tier" + suffix).chart(chart(Axis.linear("Held", unit.label), occupancy()));
    }

    private Chart chart(Axis y, List<Series> series) {
        return new Chart(TIME, y, "timeline " + name, timeline.seconds(), series);
    }

    private List<Series> transfers(List<Double> stalled) {
        List<Series> all = new ArrayList<>(List.of(new Series("Stalled", Style.SHADE, 0, scaled(stalled, 1))));
        for (Tier tier : budgets.keySet()) {
            List<Double> read = sizes(timeline.bytesRead(tier));
            if (read.getLast() > read.getFirst()) {
                all.add(new Series("From " + Units.name(tier), Style.RATE, colour(tier), read));
            }
        }
        return all;
    }

    private List<Series> occupancy() {
        List<Series> all = new ArrayList<>();
        for (Tier tier : budgets.keySet()) {
            String label = tier == Tier.NVME ? "Files on NVMe" : Units.name(tier);
            all.add(new Series(label, Style.LINE, colour(tier), sizes(timeline.used(tier))));
        }
        double most = all.stream()
                .mapToDouble(series -> Collections.max(series.values()))
                .max()
                .orElse(0);
        int samples = timeline.seconds().size();
        budgets.forEach((tier, bytes) -> {
            double budget = bytes / unit.bytes;
            if (budget > 0 && budget <= FARTHEST_BUDGET * most) {
                all.add(new Series(
                        Units.name(tier) + " budget", Style.LIMIT, colour(tier), Collections.nCopies(samples, budget)));
            }
        });
        return all;
    }

    private static int colour(Tier tier) {
        return switch (tier) {
            case HBM -> 0;
            case DRAM -> 1;
            case CXL -> 2;
            case NVME -> 3;
        };
    }

    private List<Double> sizes(List<Double> bytes) {
        return scaled(bytes, copies / unit.bytes);
    }

    /** Nine decimals are a nanosecond, and keep the page short. */
    private static List<Double> scaled(List<Double> values, double factor) {
        return values.stream()
                .map(value -> Math.rint(value * factor * 1e9) / 1e9)
                .toList();
    }
}
