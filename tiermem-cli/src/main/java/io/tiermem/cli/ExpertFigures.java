package io.tiermem.cli;

import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Chart.Axis;
import io.tiermem.cli.report.Chart.Series;
import io.tiermem.cli.report.Chart.Style;
import io.tiermem.cli.report.Page;
import io.tiermem.llama.internal.weights.ExpertCounts;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** How each layer's experts fared while the tokens after the first were made. */
record ExpertFigures(NavigableMap<Integer, ExpertCounts> byLayer) {
    static ExpertFigures between(Map<Integer, ExpertCounts> first, Map<Integer, ExpertCounts> last) {
        NavigableMap<Integer, ExpertCounts> byLayer = new TreeMap<>(last);
        byLayer.replaceAll((layer, counts) -> counts.minus(first.getOrDefault(layer, ExpertCounts.NONE)));
        byLayer.values().removeIf(counts -> counts.hits() + counts.misses() == 0);
        return new ExpertFigures(byLayer);
    }

    /** Returns null for a dense model, a baseline, or an answer of one token. */
    @Nullable
    Double hitRate() {
        return byLayer.values().stream()
                .reduce(ExpertCounts::plus)
                .map(ExpertCounts::hitRate)
                .orElse(null);
    }

    void addTo(Page page) {
        if (!byLayer.isEmpty()) {
            page.section("Experts by layer")
                    .note("Over the tokens after the first. Each matrix of a chosen expert is one hit or one miss.")
                    .chart(chart("Hit rate", "%", counts -> 100 * counts.hitRate()))
                    .chart(chart("Time stalled", "ms", counts -> counts.stalledNanos() / 1e6));
        }
    }

    private Chart chart(String label, String unit, Function<ExpertCounts, Double> value) {
        return new Chart(
                Axis.linear("Layer", ""),
                Axis.linear(label, unit),
                "layers",
                byLayer.keySet().stream().map(Integer::doubleValue).toList(),
                List.of(new Series(
                        label,
                        Style.POINTS,
                        1,
                        byLayer.values().stream().map(value).toList())));
    }
}
