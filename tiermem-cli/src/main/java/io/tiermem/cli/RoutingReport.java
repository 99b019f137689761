package io.tiermem.cli;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.api.Sizes;
import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Chart.Axis;
import io.tiermem.cli.report.Chart.Series;
import io.tiermem.cli.report.Page;
import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.planner.trace.RoutingReplay;
import io.tiermem.trace.Routing;
import java.util.List;
import java.util.Locale;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The result of {@code replay} for a routing trace, as a table, as JSON and as a page. */
record RoutingReport(Routing routing, long capacity, Eviction policy, RoutingReplay.Result result) {
    private static final double MIB = 1 << 20;

    private static String name(Eviction policy) {
        return policy.name().toLowerCase(Locale.ROOT);
    }

    Table table() {
        return new Table()
                .row("Read a token", Sizes.format(Math.round(result.bytesReadPerToken())))
                .row("Used a token", Sizes.format(result.bytesUsed() / result.tokens()))
                .row("Hit rate", String.format(Locale.ROOT, "%.4f", result.hitRate()))
                .row("Tokens", result.tokens() + ", after " + RoutingReplay.WARM_UP_TOKENS + " that warm the cache")
                .row("Capacity", Sizes.format(capacity))
                .row("Policy", name(policy));
    }

    ObjectNode json() {
        return JsonNodeFactory.instance
                .objectNode()
                .put("bytes_read_per_token", Math.round(result.bytesReadPerToken()))
                .put("bytes_used_per_token", result.bytesUsed() / result.tokens())
                .put("hit_rate", result.hitRate())
                .put("tokens", result.tokens())
                .put("capacity_bytes", capacity)
                .put("policy", name(policy));
    }

    Page page(String subject) {
        long least = RoutingReplay.leastCapacity(routing);
        List<Long> capacities = LongStream.of(capacity / 4, capacity / 2, capacity, capacity * 2, capacity * 4)
                .filter(size -> size >= least)
                .boxed()
                .toList();
        List<Series> curves = Stream.of(Eviction.values())
                .map(each -> ReplayPage.series(
                        each,
                        capacities.stream()
                                .map(size ->
                                        RoutingReplay.run(routing, size, each).bytesReadPerToken() / MIB)
                                .toList()))
                .toList();
        return new Page("replay", subject, false)
                .section("Result")
                .table(table().rows())
                .section("Reads by capacity")
                .note("Each point is a replay of the whole trace, from an empty cache.")
                .chart(new Chart(
                        Axis.log("Capacity", " MiB"),
                        Axis.linear("Read a token", " MiB"),
                        capacities.stream().map(size -> size / MIB).toList(),
                        curves));
    }
}
