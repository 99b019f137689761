package io.tiermem.cli;

import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Chart.Axis;
import io.tiermem.cli.report.Chart.Series;
import io.tiermem.cli.report.Chart.Style;
import io.tiermem.cli.report.Page;
import io.tiermem.planner.Timeline;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** The page of {@code generate}. A baseline has no tiers to show. */
final class GeneratePage {
    private GeneratePage() {}

    static Page of(String model, String prompt, GenerateReport report, Timeline timeline) {
        Stats stats = report.meter().stats();
        var page = new Page("generate", model, stats != null && stats.emulated());
        page.section("Result").table(report.toTable().rows());
        if (stats != null) {
            Map<Tier, Long> budgets = new EnumMap<>(Tier.class);
            GenerateReport.tiersOf(stats).forEach(tier -> budgets.put(tier, stats.budget(tier)));
            new TimelineCharts("", timeline, budgets, 1, TimelineCharts.Unit.MIB)
                    .addTo(page, "From the loaded model to the last token.");
        }
        report.experts().addTo(page);
        List<Double> seconds = report.meter().laterTokenSeconds();
        if (seconds.size() > 1) {
            page.section("Time of each token after the first")
                    .chart(new Chart(
                            Axis.linear("Token", ""),
                            Axis.linear("Time", "ms"),
                            IntStream.range(0, seconds.size())
                                    .mapToObj(i -> i + 2.0)
                                    .toList(),
                            List.of(new Series(
                                    "Time",
                                    Style.LINE,
                                    1,
                                    seconds.stream().map(each -> each * 1e3).toList()))));
        }
        return page.section("Prompt").quote(prompt).section("Answer").quote(report.text());
    }
}
